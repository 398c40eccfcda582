"""A shape as it is compared: its signature and its true size. What they alone can decide."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import isclose, log10
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vnn_core.geometry.records import NEAR_SCALE, Match, Verdict

if TYPE_CHECKING:
    from vnn_core.geometry.measuring import Measures
    from vnn_core.meshes.mesh import Mesh

ROUNDING = 2e-5  # between the moments of one mesh, saved twice
BURIED_PLAY = 0.4  # between those of a part in several bodies and of the same part fused
BOX_PLAY, OVERLAP = 0.005, 0.1  # the shares by which their sides and volumes may differ
METRE = 1000.0
UNITS = {10.0: "centimetres", 25.4: "inches", 304.8: "feet", METRE: "metres"}  # in millimetres


@dataclass(frozen=True, eq=False)
class Probe:
    geometry: str  # the mesh's digest
    moments: np.ndarray
    play: float
    hides: bool
    faces: int
    radius_mm: float  # the unit of its surface
    size_mm: list[float]
    size_assumed: bool
    unit_mm: float  # of its file
    volume_mm3: float | None = None
    packed: bytes | None = field(default=None, repr=False)  # its surface, unless a store has it

    @classmethod
    def of(cls, mesh: Mesh, unit: float | None = None, measures: Measures | None = None) -> Probe:
        """`unit` is in millimetres, and counts where the file declares none."""
        from vnn_core.geometry.measuring import measure

        measures, mm = measures or measure(mesh), mesh.unit or unit or mesh.fallback_unit
        return cls(
            mesh.digest,
            measures.moments,
            measures.play,
            measures.shape.hides,
            measures.faces,
            mm * measures.radius,
            [mm * side for side in measures.box],
            not (mesh.unit or unit),
            mm,
            measures.volume and measures.volume * mm * mm * mm,
            measures.surface["mesh"],
        )


class Probes(NamedTuple):
    """The fields of many probes, as arrays."""

    moments: np.ndarray
    play: np.ndarray
    hides: np.ndarray
    radius_mm: np.ndarray
    size_mm: np.ndarray
    size_assumed: np.ndarray
    unit_mm: np.ndarray
    volume_mm3: np.ndarray

    def take(self, rows: np.ndarray) -> Probes:
        return Probes(*(column[rows] for column in self))


def gap(first: Probe, second: Probe | Probes) -> np.ndarray:
    return np.linalg.norm(second.moments - first.moments, axis=-1)


def may_match(first: Probe, second: Probe | Probes) -> np.ndarray:
    """Whether the moments fit; or, where buried faces may have moved them, the box and volume."""
    apart = gap(first, second)
    fits = apart <= np.where(first.play * second.play > 0, first.play + second.play, ROUNDING)
    sides = np.divide(second.size_mm, np.maximum(first.size_mm, 1e-9 * first.size_mm[0]))
    growth = sides[..., 0].clip(1e-30, 1e30)
    volumes = np.asarray(second.volume_mm3, float) / growth**3 / (first.volume_mm3 or np.nan)
    same_box = np.ptp(sides, axis=-1) < BOX_PLAY * growth
    may_hide = (first.hides | second.hides) & (apart < BURIED_PLAY)
    return fits | (may_hide & same_box & (np.abs(volumes - 1) < OVERLAP))


def size_ratio(first: Probe, second: Probe | Probes) -> np.ndarray:
    """The second's radius over the first's if the two may be of one size, and else 0.

    Where only one file states its unit, the other may be in that unit too, since an export keeps
    the numbers; or in metres, since no two real parts differ a thousandfold.
    """
    radii = second.radius_mm / first.radius_mm
    lengths = np.asarray(second.size_mm)[..., 0] / first.size_mm[0]
    unsure = np.subtract(second.size_assumed, first.size_assumed, dtype=float)  # 1, 0 or -1
    ratio = np.zeros_like(radii)
    for factor in (METRE**unsure, (first.unit_mm / second.unit_mm) ** abs(unsure), 1):
        is_near = (abs(radii * factor - 1) < NEAR_SCALE) | (abs(lengths * factor - 1) < BOX_PLAY)
        ratio = np.where(is_near, radii * factor, ratio)
    return ratio


def differ_by_unit(first: Probe, second: Probe) -> bool:
    """Whether their sizes are one, but for a power of ten, or inches or feet."""
    ratio = second.size_mm[0] / first.size_mm[0]
    powers = (log10(ratio * k) for k in (1, 25.4, 1 / 25.4, 304.8, 1 / 304.8))
    return any(abs(power - round(power)) < BOX_PLAY for power in powers)


def same_triangles(ratio: float) -> Match:
    """The match of one geometry with itself."""
    return Match("same" if isclose(ratio, 1, rel_tol=ROUNDING) else "rescaled", "exact", 1.0, 0.0)


def verdict_of(match: Match, first: Probe, second: Probe) -> Verdict:
    """The second as the first, from the match of their surfaces at `size_ratio`."""
    stated = second.radius_mm / first.radius_mm
    ratio = float(size_ratio(first, second)) or stated
    scale, note = 1.0 if match.relation == "same" else ratio * match.scale, None
    if not isclose(ratio, stated):
        unit = _unit_of(max(ratio / stated, stated / ratio)) or "the other's unit"
        note = f"if the file that states no unit is in {unit}"
    elif (second if scale < 1 else first).size_assumed:
        unit = _unit_of(max(scale, 1 / scale)) or ""
        note = unit and f"of one size, if the smaller is in {unit}"
    deviation = match.deviation * first.radius_mm
    return Verdict(match.relation, scale, deviation, note or None, match.fit)


def _unit_of(factor: float) -> str | None:
    return next((name for mm, name in UNITS.items() if isclose(factor, mm, rel_tol=1e-3)), None)
