"""Bring one catalog's rows in `shapes` up to date with a listing of its source."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.axes import Axis
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import Source
from vnn_core.catalogs.splits import assign_splits, is_validation, label_problems
from vnn_core.errors import VnnError
from vnn_core.settings import fingerprint
from vnn_core.store.columns import Column, Texts, among, equal, places, texts, with_columns
from vnn_core.store.shape_rows import CatalogRows, in_order, readable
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
    """Gains can be committed as they come. Losses wait for `save`, which judges them together."""

    def __init__(
        self,
        store: Store,
        catalog: str,
        records: list[ShapeRecord],
        source: Source,
        recipe: str,
        confirmed: bool,
        up: Axis | None = None,
    ) -> None:
        self.store, self.catalog, self.records, self.source = store, catalog, records, source
        self.recipe, self.confirmed, self.up = recipe, confirmed, up
        self._table = CatalogRows(store.shapes, catalog)
        self._before = before = self._table.rows
        ids = texts([record.id for record in records])
        self._rows_before = places(ids, before["id"])  # for each record
        self._listed = pa.table(
            {
                "id": ids,
                "label": texts([record.label for record in records]),
                "sub_label": texts([record.sub_label for record in records]),
                "split": texts([record.split for record in records]),
                "given_up": texts([record.up or up for record in records]),
                "uri": texts([source.uri_of(record.paths[0]) for record in records]),
                "position": _positions(ids, self._previous(["position"])["position"]),
            }
        )
        self._gone = before["id"].filter(~among(before["id"], ids))
        self._unsaved = store.shapes.to_arrow([])  # newest first
        self.removed = len(self._gone)
        self.add({r.id: Outcome("refused", r.paths, r.error) for r in records if r.error})
        self._check_losses(before)

    def stale(
        self, rendered: Texts, assumed_up: Axis = "z", same_recipe: bool = False
    ) -> list[ShapeRecord]:
        """The records that must be read: new, changed, failed before, or with no views yet.

        With `same_recipe`, so must those that were last read for another recipe.
        """
        rows = self._previous(["status", "key", "recipe", "given_up", "assumed_up"])
        as_read = equal(rows["recipe"], self.recipe)
        drawn = equal(rows["status"], "ok") & among(rows["key"], rendered)
        drawn &= equal(rows["assumed_up"], assumed_up) | np.asarray(rows["given_up"].is_valid())
        current = drawn & (as_read | (not same_recipe)) | equal(rows["status"], "refused") & as_read
        current &= equal(rows["given_up"], self._listed["given_up"]) & self._unchanged
        records = (self.records[at] for at in np.flatnonzero(~current))
        return [replace(r, up=r.up or self.up) for r in records if not r.error]

    def add(self, outcomes: Mapping[str, Outcome], assumed_up: Axis = "z") -> None:
        rows = [
            outcome._asdict()
            | {"catalog": self.catalog, "id": name, "stamp": self._stamp(outcome.paths)}
            | {"assumed_up": assumed_up, "recipe": self.recipe}
            for name, outcome in outcomes.items()
        ]
        self._unsaved = pa.concat_tables([self.store.shapes.to_arrow(rows), self._unsaved])

    def save_gains(self) -> None:
        """Commit the outcomes so far, but for those that take a readable shape away."""
        rows, lost = self._unsaved, self._lost(self._before, gone=[])
        waiting = among(rows["id"], lost)
        gains = self._completed(rows.filter(~waiting))
        self._table.edit(lambda saved: (_differing(gains, saved), texts([])))
        self._unsaved = rows.filter(waiting)

    def save(self) -> None:
        """Commit all that differs from the listing: outcomes, removals, labels and order."""

        def edit(saved: pa.Table) -> tuple[pa.Table, Column]:
            self._check_losses(saved)
            rows = pa.concat_tables([self._unsaved, saved])
            newest = places(self._listed["id"], rows["id"])
            return _differing(self._completed(rows.take(newest[newest >= 0])), saved), self._gone

        self._table.edit(edit)
        self._unsaved, self._gone = self._unsaved[:0], self._gone[:0]

    def readable_count(self) -> int:
        """As last saved, like `unreadable` and `label_problems`."""
        return int(equal(self._table.rows["status"], "ok").sum())

    def unreadable(self) -> list[Row]:
        rows = self._table.rows
        return in_order(rows.filter(~equal(rows["status"], "ok"))).to_pylist()

    def label_problems(self) -> list[str]:
        return conflicts(self._table.rows)

    def _previous(self, columns: list[str]) -> pa.Table:
        """Each record's row from before the update. That of a new one is all null."""
        return self._before.select(columns).take(
            pa.array(self._rows_before, mask=self._rows_before < 0)
        )

    @cached_property
    def _unchanged(self) -> np.ndarray:
        """Whether each record's files, side files too, are those that its row was made from."""
        known, rows = self._rows_before >= 0, self._previous(["stamp", "paths"])
        pairs = zip(self.records, known.tolist(), strict=True)
        stamps = texts([self._stamp(record.paths) if was else None for record, was in pairs])
        unchanged = known & equal(stamps, rows["stamp"])
        others = np.flatnonzero(known & ~unchanged)
        for at, row in zip(others, rows.take(others).to_pylist(), strict=True):
            own, read = self.records[at].paths, tuple(row["paths"])
            unchanged[at] = read[: len(own)] == own and row["stamp"] == self._stamp(read)
        return unchanged

    def _completed(self, rows: pa.Table) -> pa.Table:
        """Listed rows, with the columns that the listing decides."""
        listed = self._listed.take(places(rows["id"], self._listed["id"]))
        splits = listed["split"].to_numpy(zero_copy_only=False).copy()
        validation, ok = np.full(len(rows), None), equal(rows["status"], "ok")
        hashes = rows["content_hash"].filter(ok).to_numpy().tolist()
        splits[ok] = assigned = assign_splits(hashes, splits[ok].tolist())
        validation[ok] = [
            split == "val" or (split == "train" and is_validation(content_hash))
            for split, content_hash in zip(assigned, hashes, strict=True)
        ]
        columns = {name: listed[name] for name in listed.column_names if name != "given_up"}
        # A row says which axis it was read with, so only a new outcome takes the listing's.
        is_new = among(rows["id"], self._unsaved["id"])
        columns["given_up"] = pc.if_else(is_new, listed["given_up"], rows["given_up"])
        return with_columns(rows, **columns | {"split": splits, "validation": validation})

    def _stamp(self, paths: Iterable[str]) -> str:
        return fingerprint([self.source.stamp([path]) for path in paths])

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
                f"{lost} of the {before} shapes of catalog {self.catalog!r} are gone or unreadable "
                f"in {self.source.uri}. If that is intended, run again with --confirm"
            )


def conflicts(rows: pa.Table) -> list[str]:
    """A line for each set of identical files whose labels or splits differ."""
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


def _differing(rows: pa.Table, saved: pa.Table) -> pa.Table:
    """The rows that are not saved as they are. Their `stamp` stands for their `paths`."""
    at = places(rows["id"], saved["id"])
    columns, same = [name for name in rows.column_names if name != "paths"], at >= 0
    for name in columns:
        same &= equal(rows[name], saved[name].take(pa.array(at, mask=at < 0)))
    return rows.filter(~same)
