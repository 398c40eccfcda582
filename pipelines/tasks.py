"""Ray tasks over batches of files. A file that crashes or hangs a worker costs only itself."""

import faulthandler
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from vnn.pipelines.cluster import connect
from vnn_core.catalogs.readers import Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import Source

BATCH_FILES = 256
BATCH_BYTES = 64 << 20
TASKS_PER_CPU = 2  # in flight: one running, one ready

Result = TypeVar("Result")


class Task(NamedTuple):
    records: Sequence[ShapeRecord]
    reader: Reader
    is_retry: bool = False


def seconds_per_file() -> float:
    return float(os.environ.get("VNN_FILE_SECONDS", 300))


def map_files(
    work: Callable[..., Result], records: Sequence[ShapeRecord], source: Source, job: object
) -> Iterator[Result | ShapeRecord]:
    """Yield `work(records, reader, job, guard)` for each batch, as batches finish.

    The files of a batch that loses its worker are tried again one by one. A file that loses its
    worker then, too, is yielded itself.
    """
    import ray
    from ray.exceptions import NodeDiedError, OutOfMemoryError, WorkerCrashedError

    batches = _batches(records, source, connect().cpus)
    remote, shared_job = ray.remote(max_retries=0)(work), ray.put(job)
    guard = partial(_time_limit, seconds_per_file())
    fresh = (Task(batches[index], reader) for index, reader in source.readers(batches))
    retries: deque[Task] = deque()
    running: dict[Any, Task] = {}
    while True:
        room = TASKS_PER_CPU * connect().cpus - len(running)
        while room > 0 and (task := retries.popleft() if retries else next(fresh, None)):
            running[remote.remote(task.records, task.reader, shared_job, guard)] = task
            room -= 1
        if not running:
            return
        [done], _ = ray.wait(list(running))
        task = running.pop(done)
        try:
            yield ray.get(done)
        except (WorkerCrashedError, OutOfMemoryError, NodeDiedError):
            if task.is_retry:
                yield task.records[0]
            else:
                retries.extend(Task([record], task.reader, True) for record in task.records)


def _batches(records: Sequence[ShapeRecord], source: Source, cpus: int) -> list[list[ShapeRecord]]:
    most_files = min(BATCH_FILES, -(-len(records) // (4 * cpus)))
    batches: list[list[ShapeRecord]] = []
    size = 0
    for record in records:
        if not batches or len(batches[-1]) >= most_files or size >= BATCH_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(record)
        size += sum(map(source.size, record.paths))
    return batches


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """End the process if the block takes too long. This works inside native code too."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=sys.__stderr__ or 2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
