"""Two parts, one laid on the other."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from vnn_core.catalogs.loading import fetch_file
from vnn_core.catalogs.units import MILLIMETRES, unit_named
from vnn_core.duplicates.holdings import Holdings
from vnn_core.duplicates.sizes import length_text, scale_text, size_text
from vnn_core.errors import Refused, UsageError, VnnError
from vnn_core.geometry.probes import Probe, may_match, size_ratio, verdict_of
from vnn_core.geometry.records import METHOD, Relation
from vnn_core.location import Location
from vnn_core.store.columns import equal
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store
from vnn_core.text import counted, one_line

if TYPE_CHECKING:
    from vnn_core.geometry.differences import Patches
    from vnn_core.geometry.surface import Surface

FAR_APART = 5  # sizes that differ by more may be in different units
VERDICTS = {
    "same": "same: the two are interchangeable",
    "mirrored": "mirrored: B is the mirror image of A",
    "rescaled": "rescaled: B is A at another size",
    "simplified": "simplified: one is a coarser mesh of the other",
    None: "different: B cannot stand in for A",
}


class Loaded(NamedTuple):
    name: str
    probe: Probe
    surface: Surface

    @property
    def side(self) -> Side:
        probe = self.probe
        return Side(self.name, probe.size_mm, probe.size_assumed, probe.volume_mm3, probe.faces)


@dataclass(frozen=True)
class Side:
    name: str
    size_mm: list[float]
    size_assumed: bool
    volume_mm3: float | None
    triangles: int

    def __str__(self) -> str:
        volume = f"{length_text(self.volume_mm3, 5)} mm³" if self.volume_mm3 else "not closed"
        size = size_text(self.size_mm, self.size_assumed)
        return f"{size}, {volume}, {counted(self.triangles, 'triangle[s]')}"


@dataclass(frozen=True)
class Comparison:
    match: Relation | None
    scale: float | None  # of B over A, if they match
    deviation_mm: float  # the largest distance between the two, as they are laid on each other
    note: str | None
    a: Side
    b: Side
    picture: str | None = None

    @property
    def verdict(self) -> str:
        verdict = ", ".join(filter(None, [VERDICTS[self.match], scale_text(self.scale)]))
        return verdict + (f" ({self.note})" if self.note else "")

    def __str__(self) -> str:
        lines = [self.verdict, f"largest deviation: {length_text(self.deviation_mm, 3)} mm"]
        for letter, side in (("A", self.a), ("B", self.b)):
            lines += [f"{letter}  {one_line(side.name)}", f"   {side}"]
        return "\n".join(lines + ([f"picture: {self.picture}"] if self.picture else []))


def compare_parts(
    a: str, b: str, out: str | None = None, unit: str | None = None, store: Store | None = None
) -> Comparison:
    """Each is a mesh file or, with a store, an `ID` or `CATALOG:ID`."""
    if out and not out.lower().endswith(".png"):
        raise UsageError(f"--out writes a picture, so its name must end in .png: {out}")
    mm = MILLIMETRES[unit_named(unit)] if unit else None
    first, second = (Loaded(name, *_load(name, mm, store)) for name in (a, b))
    result, pieces = compare_loaded(first, second, drawn=bool(out))
    if not (out and pieces):
        return result
    from vnn_core.duplicates.picture import draw_comparison

    Location.parse(out).write_bytes(draw_comparison(result, pieces, first.probe.radius_mm))
    return replace(result, picture=str(Location.parse(out)))


def compare_loaded(
    a: Loaded, b: Loaded, drawn: bool
) -> tuple[Comparison, tuple[Patches, Patches] | None]:
    """With the patches to draw, which a match is given only if it will be `drawn`."""
    from vnn_core.geometry.differences import best_fit, patches
    from vnn_core.geometry.matching import overlay

    sides = a.side, b.side
    first, second, surfaces = a.probe, b.probe, (a.surface, b.surface)
    ratio, stated = float(size_ratio(first, second)), second.radius_mm / first.radius_mm
    if found := overlay(*surfaces, ratio) if may_match(first, second) else None:
        match, scale, deviation, note, _ = verdict_of(found.match, first, second)
        result = Comparison(match, scale, deviation, note, *sides)
        return result, patches(*surfaces, found.pose) if drawn else None
    pieces = patches(*surfaces, best_fit(*surfaces, ratio or stated))
    deviation = first.radius_mm * max(piece.largest for piece in pieces)
    is_far = not ratio and not 1 / FAR_APART < stated < FAR_APART
    is_unsure = is_far and (first.size_assumed or second.size_assumed)
    note = "a unit was assumed: --unit gives it" if is_unsure else None
    return Comparison(None, None, deviation, note, *sides), pieces


def _load(name: str, unit: float | None, store: Store | None) -> tuple[Probe, Surface]:
    from vnn_core.geometry.packing import unpack

    if store and not Location.parse(name).is_file():
        return _stored(name, store)
    try:
        probe = Probe.of(fetch_file(name).mesh(), unit)
    except Refused as cause:
        raise cause.about(name) from None
    return probe, unpack(probe.packed or b"")


def _stored(name: str, store: Store) -> tuple[Probe, Surface]:
    files, (catalog, _, rest) = readable_shapes(store), name.partition(":")
    named = equal(files["catalog"], catalog) & equal(files["id"], rest)
    files = files.filter(named if named.any() else equal(files["id"], name))
    if not len(files):
        raise VnnError(f"{name}: no such file, and no shape with this id")
    if len(files) > 1:
        choices = " or ".join(f"{owner}:{name}" for owner in files["catalog"].to_pylist())
        raise VnnError(f"several catalogs have this id: ask for {choices}")
    held = Holdings(store, files, METHOD)
    if not (probe := held.probe(0)):
        raise VnnError(f"{name}: the store has no surface of it. `vnn nightly` measures meshes")
    return probe, held.surface(probe)
