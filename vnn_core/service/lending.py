"""A worker uses the server's model and index from afar, so that memory holds one copy of them."""

from collections.abc import Callable
from functools import reduce
from multiprocessing.connection import Connection
from operator import attrgetter, methodcaller
from typing import Any, ClassVar, NamedTuple

Step = Callable[[Any], Any]


class Errand(NamedTuple):
    """A call that a worker asks the server to make."""

    steps: tuple[Step, ...]

    def run(self, lent: object) -> Any:
        return reduce(lambda value, step: step(value), self.steps, lent)


class Borrowed:
    """What the server lends, or a part of it. Only calls have a value: the server makes them."""

    server: ClassVar[Connection]

    def __init__(self, *steps: Step) -> None:
        self._steps = steps

    def __getattr__(self, name: str) -> Any:
        return Borrowed(*self._steps, attrgetter(name))

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        self.server.send(Errand((*self._steps, methodcaller("__call__", *arguments, **named))))
        return self.server.recv()
