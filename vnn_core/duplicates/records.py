"""What the search for duplicates returns."""

from dataclasses import dataclass, field

from vnn_core.geometry.records import Fit, Relation


@dataclass(frozen=True)
class Member:
    """A file, as the first of its group. That one has no relation or fit itself."""

    id: str
    catalog: str
    label: str | None
    faces: int | None
    size_mm: list[float] | None
    size_assumed: bool
    dimensions: list[float] | None  # the same sides, in the file's own units
    relation: Relation | None = None
    fit: Fit | None = None
    scale: float = 1.0
    deviation_mm: float = 0.0
    deviation: float = 0.0  # in the first's root-mean-square radii
    note: str | None = None


@dataclass(frozen=True)
class Group:
    group: int
    members: list[Member]  # interchangeable; the one to keep is first
    keep: str  # its id
    why: str
    relatives: list[Member] = field(default_factory=list)  # never copies
