"""Seconds per phase, and work that repeats by the clock."""

import atexit
import gc
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress


class Stopwatch:
    """`with watch("read"):` adds the block's time to `seconds["read"]`, less any inner phase's."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._open: list[str] = []
        self._changed = 0.0

    @contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        self._charge()
        self._open.append(phase)
        try:
            yield
        finally:
            self._charge()
            self._open.pop()

    def add(self, seconds: Mapping[str, float]) -> None:
        for phase, value in seconds.items():
            self.seconds[phase] += value

    def _charge(self) -> None:
        """Add the time since the last change of phase to the innermost open one."""
        now = time.perf_counter()
        if self._open:
            self.seconds[self._open[-1]] += now - self._changed
        self._changed = now


@contextmanager
def collector_paused() -> Iterator[None]:
    """For a block that makes millions of lasting objects, which it would walk again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def collect_seldom() -> None:
    """For a process of our own. Its libraries' million objects take most of a second to walk."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


@contextmanager
def repeating(action: Callable[[], object], seconds: float) -> Iterator[None]:
    """Call `action` on another thread while the block runs. A storage error skips one turn."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            with suppress(OSError):
                action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
