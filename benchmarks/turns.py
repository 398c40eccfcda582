"""Time contenders in turns, so that other load falls on all alike."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def race(contenders: Mapping[str, Callable[[Any], object]], turns: Sequence, unit: str) -> None:
    """Each turn is a sized piece of work. Prints rates, and times over the first contender's."""
    seconds = dict.fromkeys(contenders, 0.0)
    for name, work in contenders.items():
        start = time.perf_counter()
        work(turns[0])
        print(f"{name:26}warmed up in {time.perf_counter() - start:.1f} s")
    for turn in turns:
        for name, work in contenders.items():
            start = time.perf_counter()
            work(turn)
            seconds[name] += time.perf_counter() - start
    count, ours = sum(map(len, turns)), next(iter(seconds.values()))
    for name, spent in seconds.items():
        print(f"{name:26}{count / spent:9.1f} {unit}/s{spent / ours:7.2f}x vnn's time")
