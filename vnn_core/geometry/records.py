"""What a comparison of two shapes gives, and what it is kept under."""

from typing import Literal, NamedTuple

# The partition of the cached tables. Raise it when a mesh or a pair would give another row.
METHOD = "6"
NEAR_SCALE = 0.03  # the share by which tessellation may change a radius
LEAST_PLAY, MOST_PLAY = 0.002, 0.03  # by which it may move a shape's moments

Relation = Literal["same", "mirrored", "rescaled", "simplified", "recoloured"]
Fit = Literal["file", "exact", "remeshed", "simplified"]


class Match(NamedTuple):
    """One surface as another, both with a root-mean-square radius of 1."""

    relation: Relation
    fit: Fit
    scale: float
    deviation: float  # the largest distance found


class Verdict(NamedTuple):
    """One part as another, at their true sizes."""

    match: Relation
    scale: float  # its size over the other's
    deviation_mm: float  # the largest distance found, at the other's size
    note: str | None = None  # what an assumed unit has to do with it
    fit: Fit = "exact"
