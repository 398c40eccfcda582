"""Ray tasks: over any items, or over files, where one that kills a worker costs only itself."""

import faulthandler
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from vnn.pipelines.runtime.cluster import CPU_NODES, connect, live, unmet, wait_seconds
from vnn_core.catalogs.readers import Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import Source

BATCH_FILES = 256
BATCH_BYTES = 64 << 20
TASK_SECONDS = 15  # then a task hands back its other files, so that its work can be committed
TASKS_PER_CPU = 2  # in flight: one running, one ready
RECOUNT_SECONDS = 5  # between questions to Ray about the size of the cluster
NODE_LOSSES = 3  # that a batch survives whole: a lost node is rarely a file's fault

Result = TypeVar("Result")


class Task(NamedTuple):
    records: Sequence[ShapeRecord]
    reader: Reader
    nodes_lost: int = 0
    is_suspect: bool = False


def seconds_per_file() -> float:
    return float(os.environ.get("VNN_FILE_SECONDS", 300))


def map_tasks(
    work: Callable[..., Result], items: Iterable[Any], *shared: object
) -> Iterator[Result]:
    """Yield `work(item, *shared)` for each item, in order. `shared` is sent to a node once."""
    queue = _Queue()
    import ray

    remote = ray.remote(label_selector=CPU_NODES)(_call)
    constants = [ray.put(value) for value in (work, *shared)]
    running: deque[Any] = deque()
    for item in items:
        running.append(remote.remote(item, *constants))
        if len(running) >= queue.depth:
            yield ray.get(queue.first_done([running.popleft()]))
    while running:
        yield ray.get(queue.first_done([running.popleft()]))


def map_files(
    work: Callable[..., Result], records: Sequence[ShapeRecord], source: Source, job: object
) -> Iterator[Result | ShapeRecord]:
    """Yield `work(records, reader, job, guard)` for each batch, as batches finish.

    `work` gets its records as an iterator, which ends early when time is up. The files of a batch
    that loses its worker are tried again one by one. A file that loses its worker then, too, is
    yielded itself.
    """
    queue = _Queue()
    import ray
    from ray import exceptions

    node_lost = exceptions.NodeDiedError, exceptions.ObjectLostError
    batches = _batches(records, source, connect().cpus)
    remote = ray.remote(max_retries=0, label_selector=CPU_NODES)(_work_for_a_while)
    shared_job, limits = ray.put(job), (TASK_SECONDS, seconds_per_file())
    fresh = (Task(batches[index], reader) for index, reader in source.readers(batches))
    again: deque[Task] = deque()
    running: dict[Any, Task] = {}
    while True:
        room = queue.depth - len(running)
        while room > 0 and (task := again.popleft() if again else next(fresh, None)):
            running[remote.remote(work, task.records, task.reader, shared_job, *limits)] = task
            room -= 1
        if not running:
            return
        done = queue.first_done(list(running))
        task = running.pop(done)
        try:
            result, left = ray.get(done)
        except (exceptions.WorkerCrashedError, exceptions.OutOfMemoryError, *node_lost) as error:
            if isinstance(error, node_lost) and task.nodes_lost < NODE_LOSSES:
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


class _Queue:
    """How many tasks to keep in flight, and the wait for them. Those that wait start nodes."""

    def __init__(self) -> None:
        connect()
        self._cpus_in = cache(lambda _period: connect().most_cpus)

    @property
    def depth(self) -> int:
        return TASKS_PER_CPU * self._cpus_in(time.monotonic() // RECOUNT_SECONDS)

    def first_done(self, tasks: list[Any]) -> Any:
        import ray

        had_cpus = time.monotonic()
        while not (done := ray.wait(tasks, timeout=RECOUNT_SECONDS)[0]):
            if any(live("CPU")):
                had_cpus = time.monotonic()
            elif time.monotonic() - had_cpus > wait_seconds():
                raise unmet("CPU")
        return done[0]


def _call(item: object, work: Callable[..., Result], *shared: object) -> Result:
    return work(item, *shared)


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
