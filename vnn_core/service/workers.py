"""Warm child processes for uploads, so that a crash or a hang costs only its own request."""

import multiprocessing
import signal
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Generic, TypeVar

from vnn_core.errors import Refused, VnnError
from vnn_core.service.lending import Borrowed, Errand

State = TypeVar("State")
Result = TypeVar("Result")


class Workers(Generic[State]):
    """Each process keeps what `prepare()` gives it. They end when this object is dropped.

    A task may reach `lent`, which stays in this process, as `Borrowed()`.
    """

    def __init__(
        self, prepare: Callable[[], State], count: int, seconds: float, lent: object = None
    ) -> None:
        self._new, self._seconds, self._lent = partial(_Worker, prepare), seconds, lent
        self._idle = deque(self._new() for _ in range(count))
        self._free = threading.Semaphore(count)
        for worker in self._idle:
            worker.wait_until_ready()

    def run(self, task: Callable[..., Result], *arguments: Any) -> Result:
        """`task(state, *arguments)` in a worker. Refused if it ends it, or takes too long."""
        with self._free:
            worker = self._idle.pop()
            try:
                if not worker.process.is_alive():  # not this request's doing
                    worker = self._new()
                worker.wait_until_ready()
                return worker.run(task, arguments, self._seconds, self._lent)
            finally:
                if worker.process.is_alive():
                    self._idle.append(worker)
                else:
                    self._idle.appendleft(self._new())  # last in line while it warms up


class _Worker:
    def __init__(self, prepare: Callable[[], object]) -> None:
        context = multiprocessing.get_context("spawn")  # forking a process with threads is unsafe
        self._pipe, far_end = context.Pipe()
        self.process = context.Process(target=_work, args=(far_end, prepare), daemon=True)
        self.process.start()
        far_end.close()
        self._ready = False
        self._stop = weakref.finalize(self, _end, self.process)

    def wait_until_ready(self) -> None:
        if self._ready:
            return
        try:
            cause = self._pipe.recv()
        except (EOFError, OSError):
            cause = "it crashed or ran out of memory"
        if cause:
            self._stop()
            raise ChildProcessError(f"the model could not be loaded: {cause}")
        self._ready = True

    def run(
        self, task: Callable[..., Result], arguments: tuple, seconds: float, lent: object
    ) -> Result:
        deadline = time.monotonic() + seconds
        try:
            reply = self._exchange((task, arguments), deadline, seconds)
            while isinstance(reply, Errand):
                reply = self._exchange(reply.run(lent), deadline, seconds)
        except BaseException:
            self._stop()  # it is in the middle of its task
            raise
        refusal, result = reply
        if refusal:
            raise Refused(refusal)
        return result

    def _exchange(self, message: object, deadline: float, seconds: float) -> Any:
        try:
            self._pipe.send(message)
            if not self._pipe.poll(max(deadline - time.monotonic(), 0)):
                raise Refused(f"too slow: the file took over the limit of {seconds:g} seconds")
            return self._pipe.recv()
        except (EOFError, OSError):
            raise Refused("the file crashed its reader, or needed too much memory") from None


def _end(process: BaseProcess) -> None:
    process.kill()
    process.join()


def _work(pipe: Connection, prepare: Callable[[], object]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    Borrowed.server = pipe
    try:
        state = prepare()
    except (VnnError, OSError) as cause:
        pipe.send(str(cause))
        return
    pipe.send(None)
    while True:
        try:
            pipe.send(_attempt(state, *pipe.recv()))
        except (EOFError, ConnectionError):  # the server has gone
            return


def _attempt(state: object, task: Callable[..., object], arguments: tuple) -> tuple[Any, Any]:
    try:
        return None, task(state, *arguments)
    except Refused as cause:
        return str(cause), None
