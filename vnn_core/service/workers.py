"""Warm child processes for uploads, so that a crash or a hang costs only its own request."""

import multiprocessing
import signal
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from vnn_core.errors import Refused, VnnError
from vnn_core.service.lending import Borrowed, Errand

Result = TypeVar("Result")

WARM_UP_SECONDS = 86_400  # as good as no limit: a first run may download the encoder


class Workers:
    """Each process first runs `warm_up`. They end when this object is dropped.

    That and the tasks may reach `lent`, which stays in this process, as `Borrowed()`.
    """

    def __init__(
        self, warm_up: Callable[[], object], count: int, seconds: float, lent: object = None
    ) -> None:
        self._new, self._seconds = partial(_Worker, warm_up, lent), seconds
        self._idle = deque(self._new() for _ in range(count))
        self._free = threading.Semaphore(count)
        for worker in self._idle:
            worker.wait_until_ready()

    def run(self, task: Callable[..., Result], *arguments: Any) -> Result:
        """`task(*arguments)` in a worker. Refused if it ends it, or takes too long."""
        with self._free:
            worker = self._idle.pop()
            try:
                if not worker.process.is_alive():  # not this request's doing
                    worker = self._new()
                worker.wait_until_ready()
                return worker.run(partial(task, *arguments), self._seconds)
            finally:
                if worker.process.is_alive():
                    self._idle.append(worker)
                else:
                    self._idle.appendleft(self._new())  # last in line while it warms up


class _Worker:
    def __init__(self, warm_up: Callable[[], object], lent: object) -> None:
        context = multiprocessing.get_context("spawn")  # forking a process with threads is unsafe
        self._pipe, far_end = context.Pipe()
        self.process = context.Process(target=_work, args=(far_end,), daemon=True)
        self.process.start()
        far_end.close()
        self._stop = weakref.finalize(self, _end, self.process)
        self._lent, self._is_ready = lent, False
        self._send(warm_up)

    def wait_until_ready(self) -> None:
        if self._is_ready:
            return
        try:
            self._result(WARM_UP_SECONDS)
        except Refused as cause:
            self._stop()
            raise ChildProcessError(f"a worker could not start: {cause}") from None
        self._is_ready = True

    def run(self, task: Callable[[], Result], seconds: float) -> Result:
        self._send(task)
        return self._result(seconds)

    def _result(self, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        try:
            while isinstance(reply := self._receive(deadline, seconds), Errand):
                self._send(reply.run(self._lent))
        except BaseException:
            self._stop()  # it is in the middle of its task
            raise
        refusal, result = reply
        if refusal:
            raise Refused(refusal)
        return result

    def _send(self, message: object) -> None:
        with suppress(OSError):  # it has ended, as receiving will find
            self._pipe.send(message)

    def _receive(self, deadline: float, seconds: float) -> Any:
        try:
            if not self._pipe.poll(max(deadline - time.monotonic(), 0)):
                raise Refused(f"too slow: the file took over the limit of {seconds:g} seconds")
            return self._pipe.recv()
        except (EOFError, OSError):
            raise Refused("the file crashed its reader, or needed too much memory") from None


def _end(process: BaseProcess) -> None:
    process.kill()
    process.join()


def _work(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    Borrowed.server = pipe
    with suppress(EOFError, ConnectionError):  # the server has gone
        while True:
            pipe.send(_attempt(pipe.recv()))


def _attempt(task: Callable[[], object]) -> tuple[str | None, object]:
    try:
        return None, task()
    except VnnError as cause:
        return str(cause), None
