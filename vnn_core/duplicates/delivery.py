"""Whether each file of a delivery is new, or already held: the work of one task, and its result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from vnn_core.catalogs.loading import fetch
from vnn_core.catalogs.names import format_of
from vnn_core.catalogs.readers import Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.units import MILLIMETRES
from vnn_core.duplicates.keeping import is_recoloured
from vnn_core.duplicates.listing import shortened, terminal_width
from vnn_core.duplicates.sizes import scale_text, size_cells
from vnn_core.duplicates.verifier import Verifier
from vnn_core.errors import Refused
from vnn_core.geometry.probes import Probe
from vnn_core.geometry.records import Relation
from vnn_core.store.spreadsheets import to_csv
from vnn_core.store.table import Row

if TYPE_CHECKING:
    from vnn_core.ingest import Guard

COLUMNS = ["catalog", "id", "part", "path", "format", "colours"]


@dataclass(frozen=True)
class Checked:
    """One file. A new one may still have a relative, which `match` then names."""

    catalog: str
    id: str
    status: Literal["new", "held", "unchecked"]
    match: Relation | None = None
    held_catalog: str | None = None
    held_id: str | None = None
    held_part: str | None = None
    scale: float | None = None  # of the held one over this
    deviation_mm: float | None = None
    size_mm: list[float] | None = None
    note: str | None = None

    @property
    def remark(self) -> str:
        if not self.match:
            return self.note or ""
        held = f"{self.held_catalog}:{self.held_id}"
        held = f"{self.held_part} in {held}" if self.held_part else held
        relation = f"{self.match} {scale_text(self.scale)}".rstrip()
        lead = "as" if self.match == "same" else f"{relation}:"
        return f"{lead} {held}" + (f" ({self.note})" if self.note else "")


class Checks(list[Checked]):
    def __str__(self) -> str:
        room, lines = max(terminal_width() - 13, 20), []
        for file in self:
            lines.append(f"{file.status:<9}  {shortened(file.id, room)}")
            lines += [" " * 13 + shortened(file.remark, room)] if file.remark else []
        counts = Counter(file.status for file in self)
        summary = f"{counts['new']:,} new, {counts['held']:,} already held"
        unchecked = f", {counts['unchecked']:,} not checked" if counts["unchecked"] else ""
        return "\n".join([*lines, summary + unchecked])

    def to_csv(self) -> bytes:
        names = [name for name in Checked.__dataclass_fields__ if name != "size_mm"]
        rows = ([*(getattr(f, name) for name in names), *size_cells(f.size_mm)] for f in self)
        return to_csv([*names, "length_mm", "width_mm", "height_mm"], rows)


class CheckJob(NamedTuple):
    catalog: str
    verifier: Verifier
    others: np.ndarray  # a mask of the items to check against
    unit: str | None = None


def check_rows(rows: Sequence[int], job: CheckJob) -> list[Checked]:
    """Files that the store has."""
    files = job.verifier.items.select(COLUMNS).take(rows).to_pylist()
    return [
        _check(job.verifier.of_row(row), file, job) for row, file in zip(rows, files, strict=True)
    ]


def check_files(
    records: Iterable[ShapeRecord], reader: Reader, job: CheckJob, guard: Guard
) -> list[Checked]:
    """Files that it has not, and that it does not take in."""
    checked = []
    for record in records:
        path, unit = record.paths[0], record.unit or job.unit
        try:
            with guard():
                if record.is_views:
                    raise Refused("pictures, not a mesh")
                mesh = fetch(record, reader).mesh()
                file = {"id": record.id, "path": path, "format": format_of(path)}
                colours = {"colours": mesh.appearance and mesh.appearance.digest}
                probe = Probe.of(mesh, MILLIMETRES[unit] if unit else None)
                checked.append(_check(probe, file | colours, job))
        except Refused as cause:
            checked.append(Checked(job.catalog, record.id, "unchecked", note=str(cause)))
    return checked


def _check(probe: Probe | None, file: Row, job: CheckJob) -> Checked:
    if not probe:
        return Checked(job.catalog, file["id"], "unchecked", note="the store has no surface of it")
    if not (matches := job.verifier.matches(probe, job.others)):
        return Checked(job.catalog, file["id"], "new", size_mm=probe.size_mm)
    items = job.verifier.items.select(COLUMNS).take(list(matches)).to_pylist()
    held, verdict = min(
        zip(items, matches.values(), strict=True),
        key=lambda m: (m[1].match != "same", is_recoloured(file, m[0]), m[0]["part"] is not None),
    )
    match = "recoloured" if verdict.match == "same" and is_recoloured(file, held) else verdict.match
    return Checked(
        *(job.catalog, file["id"]),
        "held" if match == "same" else "new",
        match,
        *(held["catalog"], held["id"], held["part"]),
        verdict.scale,
        verdict.deviation_mm,
        probe.size_mm,
        verdict.note,
    )
