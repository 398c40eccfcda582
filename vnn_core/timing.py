"""Seconds per phase."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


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
