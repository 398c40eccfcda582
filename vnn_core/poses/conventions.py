"""Which axes are up in a group of files, from how a sample of their shapes would stand."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.axes import AXES, Axis

# The axes that may be up: one; "y z", where programs of both kinds saved the files; any of the
# file's six; or any direction at all.
Convention = str
ANY_AXIS, ANY = "any axis", "any"
# As log odds. Nearly every program saves +Z or +Y up, so the others need more shapes to show them.
EXPECTED = dict.fromkeys(AXES, -2.5) | {"z": 0, "y": -0.2, "y z": -1.5, ANY_AXIS: -2, ANY: -4}
SAMPLE = 96  # files of each format that are read for it
AWRY = 6  # added for ANY if no shape lies along its file's axes. Upright scans can outweigh it.
STRAYS = 0.2  # the share of a group that lies some other way, or that the cues misjudge
WITNESSES = 32  # a family of similar shapes misleads alike, so more count for no more than these
LOYALTY = 6  # the log odds that a folder is as its parent is


@dataclass(frozen=True)
class Conventions:
    """A catalog's. The names in `groups` are "format:folder", each after those that hold it."""

    usual: Convention = "z"
    groups: Sequence[tuple[str, Convention]] = ()

    def of_files(self, formats: pa.Array, ids: pa.Array) -> pa.Array:
        found = pa.repeat(self.usual, len(ids))
        for group, convention in self.groups:
            format, _, folder = group.partition(":")
            inside = pc.and_(pc.equal(formats, format), pc.starts_with(ids, folder))
            found = pc.if_else(inside.fill_null(False), convention, found)
        return found

    def of_file(self, format: str, name: str) -> Convention:
        return self.of_files(pa.array([format]), pa.array([name]))[0].as_py()


def axes_of(convention: Convention) -> list[Axis]:
    return [axis for axis in AXES if {axis, ANY} & {*convention.split()}]


def in_words(convention: Convention) -> str:
    return "shape by shape" if convention in (ANY, ANY_AXIS) else convention.replace(" ", " or ")


def convention_of(evidence: np.ndarray, parent: Convention | None = None) -> Convention:
    """The likeliest one, given a row of `Stances.evidence` for each of some shapes."""

    def log_odds(convention: Convention) -> float:
        fits = evidence[:, [AXES.index(axis) for axis in axes_of(convention)]].mean(1)
        support = np.log((1 - STRAYS) * fits + STRAYS / len(AXES)).mean()
        expected = EXPECTED[convention] + LOYALTY * (convention == parent)
        expected += AWRY * evidence[:, len(AXES)].mean() * (convention == ANY)
        return float(expected + min(len(evidence), WITNESSES) * support)

    return max(EXPECTED, key=log_odds)


def by_folder(
    ids: Sequence[str], evidence: np.ndarray, folder: str = "", parent: Convention | None = None
) -> dict[str, Convention]:
    """The convention of all these files, under "", and of each folder that departs from it."""
    own, inside = convention_of(evidence, parent), defaultdict(list)
    if parent and own not in ("y", "z"):  # on its few files, a folder proves nothing rarer
        own = parent
    found = {} if own == parent else {folder: own}
    for row, name in enumerate(ids):
        child, slash, _ = name.removeprefix(folder).partition("/")
        if slash:
            inside[f"{folder}{child}/"].append(row)
    for child, rows in inside.items() if own not in (ANY, ANY_AXIS) else ():
        found |= by_folder([ids[row] for row in rows], evidence[rows], child, own)
    return found
