"""What the search for duplicates returns, and the keys that it keeps its work under."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from vnn_core.meshes.formats import READER_VERSION
from vnn_core.store.store import Store

# The partition of the cached tables. Raise the number when a mesh or a pair would give another row.
METHOD = f"{READER_VERSION}.3"

Relation = Literal["same", "rescaled", "mirrored"]
Fit = Literal["file", "exact", "remeshed", "simplified"]


class Match(NamedTuple):
    """One shape as a copy of another."""

    relation: Relation
    fit: Fit
    scale: float
    deviation: float  # the largest distance found, in the other's root-mean-square radii
    dimensions: list[float]  # in its own units, along the other's axes


@dataclass(frozen=True)
class Member:
    """A shape, and its `Match` with the first of its group, which has no relation or fit itself."""

    id: str
    catalog: str
    label: str | None
    faces: int
    relation: Relation | None
    fit: Fit | None
    scale: float
    deviation: float
    dimensions: list[float]

    @property
    def size(self) -> str:
        return " x ".join(f"{length:.4g}" for length in self.dimensions)


@dataclass(frozen=True)
class Group:
    group: int
    members: list[Member]


def pair_key(first_hash: str, second_hash: str) -> str:
    return f"{first_hash}:{second_hash}"


def keys_in_use(store: Store, content_hashes: Iterable[str]) -> set[str]:
    """The keys in the tables of duplicates that concern these contents alone."""
    hashes = set(content_hashes)
    return hashes | {key for key in store.matches.locate(METHOD) if hashes >= set(key.split(":"))}
