"""Bring one catalog's rows in `shapes` up to date with a listing of its source."""

from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from vnn_core.axes import Axis
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import Source
from vnn_core.catalogs.splits import assign_splits, is_validation, label_problems
from vnn_core.errors import VnnError
from vnn_core.settings import fingerprint
from vnn_core.store.store import Store
from vnn_core.store.table import Row

# An update may drop a tenth of a catalog, or this many shapes, without being confirmed.
A_FEW_SHAPES = 5


class Outcome(NamedTuple):
    """What became of one file: the columns of its row that reading it decides."""

    status: str  # "ok"; "refused", until the file changes; or "failed", to be tried again
    paths: tuple[str, ...]  # every file that was read or looked for
    error: str | None = None
    key: str | None = None
    content_hash: str | None = None
    up: Axis | None = None


class ShapeUpdate:
    def __init__(
        self,
        store: Store,
        catalog: str,
        records: list[ShapeRecord],
        source: Source,
        recipe: str,
        confirmed: bool,
    ) -> None:
        self.store, self.catalog, self.source = store, catalog, source
        self.recipe, self.confirmed = recipe, confirmed
        self.records = {record.id: record for record in records}
        self._saved = store.shapes.read(catalog)
        self.rows = {row["id"]: row for row in self._saved.to_pylist()}
        self._readable_before = {row["id"] for row in self.readable()}
        self.removed = len(self.rows.keys() - self.records.keys())
        self.rows = {name: row for name, row in self.rows.items() if name in self.records}
        self.add({r.id: Outcome("refused", r.paths, r.error) for r in records if r.error})
        self._check_losses()

    def stale(self, rendered: Container[str]) -> list[ShapeRecord]:
        """The records that must be read: new, changed, failed before, or with no views yet."""
        return [r for r in self.records.values() if not r.error and self._is_stale(r, rendered)]

    def add(self, outcomes: Mapping[str, Outcome]) -> None:
        for name, outcome in outcomes.items():
            self.rows[name] = outcome._asdict() | {
                "id": name,
                "stamp": self._stamp(outcome.paths),
                "given_up": self.records[name].up,
                "recipe": self.recipe,
            }

    def readable(self) -> list[Row]:
        return [row for row in self.rows.values() if row["status"] == "ok"]

    def unreadable(self) -> list[Row]:
        return [row for row in self.rows.values() if row["status"] != "ok"]

    def save(self) -> None:
        """Commit the rows, with the listing's labels and order, unless nothing has changed."""
        self._check_losses()
        self.rows = {name: self.rows[name] for name in self.records if name in self.rows}
        for name, row in self.rows.items():
            record = self.records[name]
            row.update(catalog=self.catalog, label=record.label, sub_label=record.sub_label)
            row.update(split=record.split, uri=self.source.uri_of(record.paths[0]))
        readable = self.readable()
        splits = assign_splits(*_columns(readable, "content_hash", "split"))
        for row, split in zip(readable, splits, strict=True):
            held_out = split == "train" and is_validation(row["content_hash"])
            row.update(split=split, validation=held_out or split == "val")
        table = self.store.shapes.to_arrow(list(self.rows.values()))
        if not table.equals(self._saved):
            self.store.shapes.replace(self.catalog, table)
            self._saved = table

    def label_problems(self) -> list[str]:
        return label_problems(*_columns(self.readable(), "id", "content_hash", "label", "split"))

    def _is_stale(self, record: ShapeRecord, rendered: Container[str]) -> bool:
        row = self.rows.get(record.id)
        if row is None or row["status"] == "failed" or row["given_up"] != record.up:
            return True
        if tuple(row["paths"][: len(record.paths)]) != record.paths:
            return True
        if row["stamp"] != self._stamp(row["paths"]):
            return True
        return row["key"] not in rendered if row["status"] == "ok" else row["recipe"] != self.recipe

    def _stamp(self, paths: Iterable[str]) -> str:
        return fingerprint([self.source.stamp([path]) for path in paths])

    def _check_losses(self) -> None:
        before = len(self._readable_before)
        lost = len(self._readable_before - {row["id"] for row in self.readable()})
        if not self.confirmed and (lost > max(A_FEW_SHAPES, before / 10) or lost == before > 0):
            raise VnnError(
                f"{lost} of the {before} shapes of catalog {self.catalog!r} are gone or unreadable "
                f"in {self.source.uri}. If that is intended, run again with --confirm"
            )


def _columns(rows: list[Row], *names: str) -> list[list]:
    return [[row[name] for row in rows] for name in names]
