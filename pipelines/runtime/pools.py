"""Where tasks run: on Ray, or in child processes if they would be done before Ray had started."""

import math
import time
from collections.abc import Callable, Collection
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from typing import Any, Protocol

from vnn.pipelines.runtime.cluster import (
    CPU_NODES,
    connect,
    is_connected,
    is_quick,
    live,
    on_exit,
    own_cpus,
    unmet,
    wait_seconds,
)
from vnn_core.errors import VnnError

BATCHES_PER_CPU = 4
TASKS_PER_CPU = 2  # in flight on Ray: one running, one ready
RECOUNT_SECONDS = 5  # between questions to Ray about the size of the cluster
RETRIES = 3
SECONDS_PER_CHILD = 1  # of work, which is about what it costs to start one

_idle: list[futures.Executor] = []  # children that a later step of the job can use


class WorkerLost(VnnError):
    """A task's process ended: it crashed, ran out of memory or was killed."""


class NodeLost(WorkerLost):
    """So did its whole machine."""


class Pool(Protocol):
    batches: int  # to cut work into at least, so that all the workers end together

    @property
    def depth(self) -> int:
        """How many tasks to keep in flight."""

    def share(self, value: object) -> Any:
        """What to pass for a value that many tasks get."""

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Any: ...

    def first_done(self, tasks: Collection[Any]) -> Any: ...

    def result(self, task: Any) -> Any:
        """Raises the task's own error, or `WorkerLost`."""


def pool_for(cpu_seconds: float, retry: bool = False) -> Pool:
    """With `retry`, Ray runs a task again that has lost its worker."""
    if not is_quick(cpu_seconds) or is_connected():
        return _Ray(retry)
    return _Children(min(own_cpus(), math.ceil(cpu_seconds / SECONDS_PER_CHILD) or 1))


class _Ray:
    """Tasks that wait for a CPU start nodes."""

    def __init__(self, retry: bool) -> None:
        self.batches = BATCHES_PER_CPU * connect().cpus
        import ray

        self._ray = ray
        self._cpus_in = cache(lambda _period: connect().most_cpus)
        self._remote = cache(ray.remote(max_retries=RETRIES * retry, label_selector=CPU_NODES))

    @property
    def depth(self) -> int:
        return TASKS_PER_CPU * self._cpus_in(time.monotonic() // RECOUNT_SECONDS)

    def share(self, value: object) -> Any:
        return self._ray.put(value)

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return self._remote(work).remote(*arguments)

    def first_done(self, tasks: Collection[Any]) -> Any:
        had_cpus = time.monotonic()
        while not (done := self._ray.wait(list(tasks), timeout=RECOUNT_SECONDS)[0]):
            if any(live("CPU")):
                had_cpus = time.monotonic()
            elif time.monotonic() - had_cpus > wait_seconds():
                raise unmet("CPU")
        return done[0]

    def result(self, task: Any) -> Any:
        errors = self._ray.exceptions
        try:
            return self._ray.get(task)
        except (errors.NodeDiedError, errors.ObjectLostError) as error:
            raise NodeLost(str(error)) from error
        except (errors.WorkerCrashedError, errors.OutOfMemoryError) as error:
            raise WorkerLost(str(error)) from error


class _Children:
    """Each child has one task at a time, so that a crash costs no other."""

    def __init__(self, count: int) -> None:
        self.depth, self.batches = count, BATCHES_PER_CPU * count if count > 1 else 1
        self._busy: dict[futures.Future, futures.Executor] = {}

    def share(self, value: object) -> object:
        return value

    def submit(self, work: Callable[..., Any], *arguments: Any) -> futures.Future:
        child = _idle.pop() if _idle else new_child()
        try:
            task = child.submit(work, *arguments)
        except BrokenProcessPool:  # it was killed while it was idle
            task = (child := new_child()).submit(work, *arguments)
        self._busy[task] = child
        return task

    def first_done(self, tasks: Collection[futures.Future]) -> futures.Future:
        return next(futures.as_completed(tasks))

    def result(self, task: futures.Future) -> Any:
        child = self._busy.pop(task)
        if isinstance(task.exception(), BrokenProcessPool):
            raise WorkerLost("a worker crashed, ran out of memory or was killed")
        _idle.append(child)
        return task.result()


def new_child() -> futures.Executor:
    """A process of one thread that ends with the job."""
    from vnn_core.processes import child_process

    child = child_process(threads=1)
    on_exit(lambda: child.shutdown(kill_workers=True))
    on_exit(_idle.clear)
    return child
