"""Commit workers' results as they come, so that a killed run loses little."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

COMMIT_SECONDS = 20

Result = TypeVar("Result")


def committing(
    results: Iterable[Result], commit: Callable[[list[Result]], None]
) -> Iterator[Result]:
    """Pass results through, and commit those so far every so often, at the end, and on an error."""
    waiting: list[Result] = []
    committed_at = time.monotonic()
    try:
        for result in results:
            waiting.append(result)
            if time.monotonic() - committed_at > COMMIT_SECONDS:
                ready, waiting = waiting, []
                commit(ready)
                committed_at = time.monotonic()
            yield result
    finally:
        if waiting:
            commit(waiting)
