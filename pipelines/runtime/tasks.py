"""Tasks: over any items, or over files, where one that kills a worker costs only itself."""

import faulthandler
import math
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from vnn.pipelines.runtime.cluster import is_quick
from vnn.pipelines.runtime.pools import NodeLost, WorkerLost, pool_for
from vnn_core.catalogs.names import format_of
from vnn_core.catalogs.readers import Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import Source

BATCH_FILES = 256
BATCH_BYTES = 64 << 20
TASK_SECONDS = 15  # then a task hands back its other files, so that its work can be committed
SECONDS_PER_FILE, SECONDS_PER_BYTE = 0.008, 3e-8  # roughly, on one core
SLOWER = {"step": 10, "iges": 10}  # they must be tessellated
SECONDS_HERE = 4  # of work that needs no isolation: other processes would start too late to help
NODE_LOSSES = 3  # that a batch survives whole: a lost node is rarely a file's fault

Result = TypeVar("Result")


class Task(NamedTuple):
    records: Sequence[ShapeRecord]
    reader: Reader
    nodes_lost: int = 0
    is_suspect: bool = False


def seconds_per_file() -> float:
    return float(os.environ.get("VNN_FILE_SECONDS", 300))


def map_blocks(
    work: Callable[..., Result], items: Any, *shared: object, most: int, cpu_seconds: float
) -> Iterator[Result]:
    """Yield `work(block, *shared)` for slices of up to `most` items, in order.

    `shared` is sent to a node once. `cpu_seconds` is a guess at the whole work.
    """
    if cpu_seconds < SECONDS_HERE and is_quick(cpu_seconds):
        yield from (work(items[at : at + most], *shared) for at in range(0, len(items), most))
        return
    pool = pool_for(cpu_seconds, retry=True)
    size = min(most, math.ceil(len(items) / pool.batches)) or 1
    constants = [pool.share(value) for value in (work, *shared)]
    running: deque[Any] = deque()
    for at in range(0, len(items), size):
        running.append(pool.submit(_call, items[at : at + size], *constants))
        if len(running) >= pool.depth:
            yield pool.result(pool.first_done([running.popleft()]))
    while running:
        yield pool.result(pool.first_done([running.popleft()]))


def map_files(
    work: Callable[..., Result], records: Sequence[ShapeRecord], source: Source, job: object
) -> Iterator[Result | ShapeRecord]:
    """Yield `work(records, reader, job, guard)` for each batch, as batches finish.

    `work` gets its records as an iterator, which ends early when time is up. The files of a batch
    that loses its worker are tried again one by one. A file that loses its worker then, too, is
    yielded itself.
    """
    sizes = [sum(map(source.size, record.paths)) for record in records]
    pool = pool_for(sum(map(_reading_seconds, records, sizes)))
    batches = _batches(records, sizes, min(BATCH_FILES, math.ceil(len(records) / pool.batches)))
    shared = pool.share(job), TASK_SECONDS, seconds_per_file()
    fresh = (Task(batches[index], reader) for index, reader in source.readers(batches))
    again: deque[Task] = deque()
    running: dict[Any, Task] = {}
    while True:
        room = pool.depth - len(running)
        while room > 0 and (task := again.popleft() if again else next(fresh, None)):
            running[pool.submit(_work_for_a_while, work, task.records, task.reader, *shared)] = task
            room -= 1
        if not running:
            return
        done = pool.first_done(running)
        task = running.pop(done)
        try:
            result, left = pool.result(done)
        except WorkerLost as error:
            if isinstance(error, NodeLost) and task.nodes_lost < NODE_LOSSES:
                again.append(task._replace(nodes_lost=task.nodes_lost + 1))
            elif task.is_suspect:
                yield task.records[0]
            else:
                again.extend(task._replace(records=[r], is_suspect=True) for r in task.records)
        else:
            rest = task.records[len(task.records) - left :]
            halves = rest[: left // 2], rest[left // 2 :]  # so slow files spread over new nodes
            again.extend(task._replace(records=half) for half in halves if half)
            yield result


def _call(block: object, work: Callable[..., Result], *shared: object) -> Result:
    return work(block, *shared)


def _work_for_a_while(
    work: Callable[..., Result],
    records: Sequence[ShapeRecord],
    reader: Reader,
    job: object,
    task_seconds: float,
    file_seconds: float,
) -> tuple[Result, int]:
    """The result, and how many records at the end of the batch it does not cover."""
    deadline, left = time.monotonic() + task_seconds, deque(records)

    def in_time() -> Iterator[ShapeRecord]:
        yield left.popleft()
        while left and time.monotonic() < deadline:
            yield left.popleft()

    return work(in_time(), reader, job, partial(_time_limit, file_seconds)), len(left)


def _reading_seconds(record: ShapeRecord, size: int) -> float:
    return SECONDS_PER_FILE + SECONDS_PER_BYTE * size * SLOWER.get(format_of(record.paths[0]), 1)


def _batches(
    records: Sequence[ShapeRecord], sizes: list[int], most_files: int
) -> list[list[ShapeRecord]]:
    batches: list[list[ShapeRecord]] = []
    size = 0
    for record, own in zip(records, sizes, strict=True):
        if not batches or len(batches[-1]) >= most_files or size >= BATCH_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(record)
        size += own
    return batches


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """End the process if the block takes too long. This works inside native code too."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=sys.__stderr__ or 2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
