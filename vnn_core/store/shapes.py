"""Bring one catalog's rows in `shapes` up to date with a listing of its source."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.axes import Axis
from vnn_core.catalogs.names import format_of
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import Source, relative
from vnn_core.catalogs.splits import assign_splits, is_validation, label_problems
from vnn_core.catalogs.units import MILLIMETRES
from vnn_core.errors import VnnError
from vnn_core.store.catalogs import Catalog
from vnn_core.store.columns import (
    Column,
    Texts,
    among,
    equal,
    places,
    take_or_null,
    texts,
    with_columns,
)
from vnn_core.store.held import Held
from vnn_core.store.keys import reading_version
from vnn_core.store.schemas import ATTRIBUTES
from vnn_core.store.shape_rows import CatalogRows, identities, in_order, readable
from vnn_core.store.sizes import rescaled, units_of
from vnn_core.store.store import Store
from vnn_core.store.table import Row
from vnn_core.text import agreeing, counted

# An update may drop a tenth of a catalog, or this many shapes, without being confirmed.
A_FEW_SHAPES = 5
# The columns that follow the listing without a file being read, and the others that they rest on.
DECIDED = [
    *("label", "sub_label", "split", "validation", "attributes", "given_up", "uri", "position"),
    *("unit_mm", "size_assumed"),
]
DECIDING = ["id", "status", "content_hash", "format", "unit_declared", "geometry"]


class Outcome(NamedTuple):
    """What became of one file: the columns of its row that reading it decides."""

    status: str  # "ok"; "refused", until the file changes; or "failed", to be tried again
    paths: tuple[str, ...]  # every file that was read or looked for
    error: str | None = None
    key: str | None = None
    content_hash: str | None = None
    up: Axis | None = None
    facts: Row | None = None  # further columns, of a mesh


class ShapeUpdate:
    """Gains can be committed as they come. Losses wait for `save`, which judges them together."""

    def __init__(
        self,
        store: Store,
        entry: Catalog,
        records: list[ShapeRecord],
        source: Source,
        recipe: str,
        confirmed: bool,
    ) -> None:
        self.store, self.entry, self.records, self.source = store, entry, records, source
        self.recipe, self.confirmed = recipe, confirmed
        self._table = CatalogRows(store.shapes, entry.catalog)
        self._before = before = self._table.rows
        ids = texts([record.id for record in records])
        self._rows_before = places(ids, before["id"])  # for each record
        units = [MILLIMETRES.get(record.unit or entry.unit or "") for record in records]
        self._listed = pa.table(
            {
                "id": ids,
                "label": texts([record.label for record in records]),
                "sub_label": texts([record.sub_label for record in records]),
                "split": texts([record.split for record in records]),
                "attributes": pa.array([record.attributes for record in records], ATTRIBUTES),
                "given_up": texts([record.up or entry.up for record in records]),
                "given_unit": pa.array(units, pa.float64()),
                "uri": texts([source.uri_of(record.paths[0]) for record in records]),
                "position": _positions(ids, self._previous(["position"])["position"]),
            }
        )
        self._gone = before["id"].filter(~among(before["id"], ids))
        self._unsaved = store.shapes.to_arrow([])  # newest first
        self.removed = len(self._gone)
        self.add({r.id: Outcome("refused", r.paths, r.error) for r in records if r.error})
        self._check_losses(before)

    def stale(self, held: Held, same_recipe: bool = False) -> list[ShapeRecord]:
        """The records that must be read: new, changed, failed before, read by another version of
        their reader, or with some rows lacking.

        With `same_recipe`, so must those that were last read for another recipe.
        """
        rows = self._previous(
            [
                *("status", "key", "look", "geometry", "parts"),
                *("format", "reader", "recipe", "given_up", "declared_up", "assumed_up"),
            ]
        )
        as_read = equal(rows["recipe"], self.recipe)
        drawn = equal(rows["status"], "ok") & held.covers(rows)
        assumed_up = self.entry.conventions.of_files(rows["format"], self._listed["id"])
        needs_none = np.asarray(pc.coalesce(rows["given_up"], rows["declared_up"]).is_valid())
        drawn &= equal(rows["assumed_up"], assumed_up) | needs_none
        current = drawn & (as_read | (not same_recipe)) | equal(rows["status"], "refused") & as_read
        current &= equal(rows["given_up"], self._listed["given_up"]) & self._unchanged
        formats = pc.unique(rows["format"])
        readers = texts([self._reader(name or "") for name in formats.to_pylist()])
        current &= equal(rows["reader"], readers.take(places(rows["format"], formats)))
        records = (self.records[at] for at in np.flatnonzero(~current))
        return [replace(r, up=r.up or self.entry.up) for r in records if not r.error]

    def add(self, outcomes: Mapping[str, Outcome]) -> None:
        def row_of(name: str, outcome: Outcome) -> Row:
            path = outcome.paths[0]
            return (
                outcome._asdict()
                | {"catalog": self.entry.catalog, "id": name, "look": outcome.key}
                | {"path": relative(path, self.source.location), "format": format_of(path)}
                | {
                    "stamp": self.source.stamp(outcome.paths),
                    "reader": self._reader(format_of(path)),
                }
                | {"recipe": self.recipe, **(outcome.facts or {})}
            )

        rows = self.store.shapes.to_arrow([row_of(*item) for item in outcomes.items()])
        assumed_up = self.entry.conventions.of_files(rows["format"], rows["id"])
        rows = with_columns(rows, assumed_up=assumed_up)
        self._unsaved = pa.concat_tables([rows, self._unsaved])

    def save_gains(self) -> None:
        """Commit the outcomes so far, but for those that take a readable shape away."""
        rows, lost = self._unsaved, self._lost(self._before, gone=[])
        waiting = among(rows["id"], lost)
        gains = rows.filter(~waiting)
        gains = _completed(gains, self._decided(gains))
        self._table.edit(lambda saved: (_differing(gains, saved), texts([])))
        self._unsaved = rows.filter(waiting)

    def save(self) -> None:
        """Commit all that differs from the listing: outcomes, removals, labels and order."""

        def edit(saved: pa.Table) -> tuple[pa.Table, Column]:
            self._check_losses(saved)
            rows = pa.concat_tables([self._unsaved, saved])
            newest = places(self._listed["id"], rows["id"])
            newest = newest[newest >= 0]
            # Few rows change, so only the columns that can tell which are gathered for all.
            decided = self._decided(narrow := rows.select([*DECIDING, *DECIDED]).take(newest))
            changed = (newest < len(self._unsaved)) | ~_same(decided, narrow)
            completed = _completed(rows.take(newest[changed]), decided.filter(changed))
            return _differing(completed, saved), self._gone

        self._table.edit(edit)
        self._unsaved, self._gone = self._unsaved[:0], self._gone[:0]

    @property
    def rows(self) -> pa.Table:
        """As last saved."""
        return self._table.rows

    def _previous(self, columns: list[str]) -> pa.Table:
        """Each record's row from before the update. That of a new one is all null."""
        return take_or_null(self._before.select(columns), self._rows_before)

    def _reader(self, format: str) -> str:
        return reading_version(format, bool(self.entry.parts))

    @cached_property
    def _unchanged(self) -> np.ndarray:
        """Whether each record's files, side files too, are those that its row was made from."""
        known, rows = self._rows_before >= 0, self._previous(["stamp", "paths"])
        pairs, stamp = zip(self.records, known.tolist(), strict=True), self.source.stamp
        stamps = texts([stamp(record.paths) if was else None for record, was in pairs])
        unchanged = known & equal(stamps, rows["stamp"])
        others = np.flatnonzero(known & ~unchanged)
        for at, row in zip(others, rows.take(others).to_pylist(), strict=True):
            own, read = self.records[at].paths, tuple(row["paths"])
            unchanged[at] = read[: len(own)] == own and row["stamp"] == stamp(read)
        return unchanged

    def _decided(self, rows: pa.Table) -> pa.Table:
        """For listed rows, the columns that the listing decides."""
        listed = self._listed.take(places(rows["id"], self._listed["id"]))
        splits = listed["split"].to_numpy(zero_copy_only=False).copy()
        validation, ok = np.full(len(rows), None), equal(rows["status"], "ok")
        hashes = identities(rows).filter(ok).to_numpy().tolist()
        splits[ok] = assigned = assign_splits(hashes, splits[ok].tolist())
        validation[ok] = [
            split == "val" or (split == "train" and is_validation(content_hash))
            for split, content_hash in zip(assigned, hashes, strict=True)
        ]
        columns = {name: listed[name] for name in listed.column_names}
        columns |= {"split": splits, "validation": validation}
        columns |= units_of(rows, listed["given_unit"])
        # A row says which axis it was read with, so only a new outcome takes the listing's.
        is_new = among(rows["id"], self._unsaved["id"])
        columns["given_up"] = pc.if_else(is_new, listed["given_up"], rows["given_up"])
        return pa.table(columns, pa.schema(map(self.store.shapes.spec.schema.field, DECIDED)))

    def _lost(self, saved: pa.Table, gone: Texts) -> Column:
        """The ids of the readable shapes that are gone, or have since proved unreadable."""
        unreadable = self._unsaved["id"].filter(~equal(self._unsaved["status"], "ok"))
        ids = readable(saved.select(["id", "status"]))["id"]
        return ids.filter(among(ids, unreadable) | among(ids, gone))

    def _check_losses(self, saved: pa.Table) -> None:
        before = int(equal(self._before["status"], "ok").sum())
        lost = len(self._lost(saved, self._gone))
        if not self.confirmed and (lost > max(A_FEW_SHAPES, before / 10) or lost >= before > 0):
            raise VnnError(
                f"{lost} of the {counted(before, 'shape[s]')} of catalog {self.entry.catalog!r} "
                f"{agreeing(lost, '[is|are]')} gone or unreadable in {self.source.uri}. "
                "If that is intended, run again with --confirm"
            )


def unreadable(rows: pa.Table) -> list[str]:
    """A line for each file that could not be read. A manifest's id alone would not find it."""
    rows = rows.select(["catalog", "position", "id", "path", "status", "error"])
    return [
        f"{row['id']}: {row['error']}"
        if row["path"] in (None, row["id"])
        else f"{row['id']} ({row['path']}): {row['error']}"
        for row in in_order(rows.filter(~equal(rows["status"], "ok"))).to_pylist()
    ]


def conflicts(rows: pa.Table) -> list[str]:
    """A line for each set of identical files whose labels or splits differ."""
    rows = with_columns(rows, content_hash=identities(rows))
    rows = rows.select(["id", "content_hash", "label", "split", "catalog", "position"])
    hashes, counts = pc.value_counts(rows["content_hash"].drop_null()).flatten()
    twins = rows.filter(among(rows["content_hash"], hashes.filter(pc.greater(counts, 1))))
    return label_problems(*(column.to_pylist() for column in in_order(twins).columns[:4]))


def _positions(ids: Column, previous: Column) -> np.ndarray:
    """Numbers that sort the ids as they are listed. The old ones stay if they can."""
    old, steps = np.asarray(previous, float), np.arange(len(ids), dtype=float)
    known = np.flatnonzero(~np.isnan(old))
    if not len(known):
        return steps
    ends = old[known[0]] - known[0] - 1, old[known[-1]] + len(ids) - known[-1]
    kept = np.interp(steps, [-1, *known, len(ids)], [ends[0], *old[known], ends[1]])
    gaps = np.diff(kept)
    in_turn = (gaps > 0) | (gaps == 0) & np.asarray(pc.less(ids[:-1], ids[1:]), bool)
    return kept if in_turn.all() else steps


def _completed(rows: pa.Table, decided: pa.Table) -> pa.Table:
    return with_columns(rescaled(rows, decided["unit_mm"]), **{n: decided[n] for n in DECIDED})


def _same(rows: pa.Table, others: pa.Table) -> np.ndarray:
    return np.logical_and.reduce([equal(rows[name], others[name]) for name in rows.column_names])


def _differing(rows: pa.Table, saved: pa.Table) -> pa.Table:
    """The rows that are not saved as they are."""
    if not len(rows):
        return rows
    return rows.filter(~_same(rows, take_or_null(saved, places(rows["id"], saved["id"]))))
