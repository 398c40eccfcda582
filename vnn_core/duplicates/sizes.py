"""Sizes, as they order look-alikes and as they are shown."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from vnn_core.duplicates.holdings import Holdings
    from vnn_core.geometry.probes import Probe

SIZE_WEIGHT, FAR_SIZE = 0.2, 0.7  # of a score, for the log of a ratio of sizes, up to twofold
THINNEST = 0.01  # of the longest side


def by_nearer_size(
    probe: Probe, held: Holdings, rows: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """An order of the rows, in which those of known size trade places and the others stay.

    An STL file counts as known, since that format is in millimetres by custom. A query that
    declares no unit is taken at its word among such files alone.
    """
    is_stl = held.items["format"].take(rows).to_numpy() == "stl"
    known = is_stl if probe.size_assumed else is_stl | ~held.probes.size_assumed[rows]
    known = np.flatnonzero(known & (held.places[rows] >= 0))
    sizes = np.vstack([probe.size_mm, held.probes.size_mm[rows[known]]])
    logs = np.log(sizes + THINNEST * sizes[:, :1])
    gaps = np.abs(logs[1:] - logs[0]).mean(1).clip(max=FAR_SIZE)
    order = np.arange(len(rows))
    order[known] = known[np.argsort(SIZE_WEIGHT * gaps - scores[known], kind="stable")]
    return order


def size_text(size_mm: Sequence[float], assumed: bool = False) -> str:
    return " x ".join(map(length_text, size_mm)) + (" mm (assumed)" if assumed else " mm")


def size_cells(size_mm: Sequence[float] | None) -> list[float | None]:
    return [float(length_text(side, 6)) for side in size_mm] if size_mm else [None] * 3


def scale_text(scale: float | None) -> str:
    """Nothing, if it would read as 1."""
    return f"x {length_text(scale)}" if scale and abs(scale - 1) > 5e-5 else ""


def length_text(length: float, digits: int = 4) -> str:
    if length >= 10**digits:
        return f"{length:,.0f}"
    return np.format_float_positional(round(length, 6), digits, fractional=False, trim="-")
