"""Time contenders in turns, so that other load falls on all alike."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import psutil

Result = TypeVar("Result")
Clock = Callable[[], float]
Contenders = Mapping[str, Callable[[Any], object]]


def timed(work: Callable[[], Result], clock: Clock = time.process_time) -> tuple[Result, float]:
    start = clock()
    return work(), clock() - start


def busy_seconds() -> float:
    """CPU time of the whole machine."""
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system)


def take_turns(contenders: Contenders, turns: Sequence, clock: Clock) -> dict[str, float]:
    """Each contender's seconds for all the turns."""
    seconds = dict.fromkeys(contenders, 0.0)
    for turn in turns:
        for name, work in contenders.items():
            seconds[name] += timed(partial(work, turn), clock)[1]
    return seconds


def race(contenders: Contenders, turns: Sequence, unit: str) -> None:
    """Each turn is a sized piece of work. Prints rates, and times over the first contender's."""
    for name, spent in take_turns(contenders, turns[:1], time.perf_counter).items():
        print(f"{name:26}warmed up in {spent:.1f} s")
    seconds = take_turns(contenders, turns, time.perf_counter)
    count, ours = sum(map(len, turns)), next(iter(seconds.values()))
    for name, spent in seconds.items():
        print(f"{name:26}{count / spent:9.1f} {unit}/s{spent / ours:7.2f}x vnn's time")
