"""Where an encoder's files come from."""

from collections.abc import Callable
from typing import NamedTuple

from vnn_core.cache import cached
from vnn_core.models.apart import call_apart
from vnn_core.models.hub import default_revision

WEIGHTS = "weights"  # The part that torch loads. The others are for a CPU.


class NoGraph(Exception):
    """A network cannot be exported, so it runs on torch. Nothing remembers that."""


class Part(NamedTuple):
    """One file of an encoder: its weights, a graph or a tokenizer."""

    encoder: str
    name: str
    make: Callable[["Shelf"], bytes]
    from_hub: bool = True  # If not, the name alone says which weights it is made of.


class Shelf:
    """This machine's cache, and behind it the hub."""

    def revision(self, encoder: str) -> str:
        return default_revision(encoder)

    def path(self, part: Part) -> str:
        revision = self.revision(part.encoder) if part.from_hub else "own"
        return f"encoders/{part.encoder}/{revision}/{part.name}"

    def read(self, part: Part) -> bytes:
        return cached(self.path(part), lambda: call_apart(part.make, self))

    def keep(self, part: Part) -> None:
        """See that a later `read` will find it."""
        self.read(part)


MACHINE = Shelf()
