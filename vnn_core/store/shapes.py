"""Bring one catalog's rows in `shapes` up to date with a listing of its source."""

from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.axes import Axis
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import Source
from vnn_core.catalogs.splits import assign_splits, is_validation, label_problems
from vnn_core.errors import VnnError
from vnn_core.settings import fingerprint
from vnn_core.store.store import Store
from vnn_core.store.table import Change, Files, Row

# An update may drop a tenth of a catalog, or this many shapes, without being confirmed.
A_FEW_SHAPES = 5
ROWS_AT_ONCE = 4096  # as Python objects, which take ten times the memory of Arrow's rows


class Outcome(NamedTuple):
    """What became of one file: the columns of its row that reading it decides."""

    status: str  # "ok"; "refused", until the file changes; or "failed", to be tried again
    paths: tuple[str, ...]  # every file that was read or looked for
    error: str | None = None
    key: str | None = None
    content_hash: str | None = None
    up: Axis | None = None


class ShapeUpdate:
    """Changes are applied to the newest rows, so another job's work on the catalog is kept."""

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
        self._ids = pa.array(list(self.records), pa.string())
        self._files = store.shapes.files(catalog)
        self._saved = store.shapes.read_files(self._files)
        self._readable_before = _readable(self._saved, "id")["id"]
        self._gone = _without(self._saved["id"], self._ids)
        self._unsaved: list[pa.Table] = []  # newest first
        self.removed = len(self._gone)
        self.add({r.id: Outcome("refused", r.paths, r.error) for r in records if r.error})
        self._check_losses(self._changed_rows())

    def stale(self, rendered: Container[str]) -> list[ShapeRecord]:
        """The records that must be read: new, changed, failed before, or with no views yet."""
        current = {
            record.id
            for batch in self._saved.to_batches(ROWS_AT_ONCE)
            for row in batch.to_pylist()
            if (record := self.records.get(row["id"])) and self._is_current(record, row, rendered)
        }
        return [r for r in self.records.values() if not r.error and r.id not in current]

    def add(self, outcomes: Mapping[str, Outcome]) -> None:
        rows = [
            outcome._asdict()
            | {"catalog": self.catalog, "id": name, "stamp": self._stamp(outcome.paths)}
            | {"given_up": self.records[name].up, "recipe": self.recipe}
            for name, outcome in outcomes.items()
        ]
        self._unsaved.insert(0, self.store.shapes.to_arrow(rows))

    def save(self) -> None:
        """Commit the rows, with the listing's labels and order, unless nothing has changed."""
        table = self.store.shapes

        def change(present: Files) -> Change:
            names = [name for name, part in present.items() if part == self.catalog]
            if names != self._files:
                self._saved, self._files = table.read_files(names), names
            rows = self._changed_rows()
            self._check_losses(rows)
            if rows.equals(self._saved):
                return [], []
            self._saved, self._files = rows, []
            files = table.write_file(self.catalog, [rows])
            self._files = [file.name for file in files]
            return files, names

        table.commit(change)
        self._unsaved, self._gone = [], self._gone[:0]

    def readable(self) -> pa.Table:
        """As last saved, like `unreadable` and `label_problems`."""
        return _readable(self._saved, "id")

    def unreadable(self) -> list[Row]:
        return self._saved.filter(pc.not_equal(self._saved["status"], "ok")).to_pylist()

    def label_problems(self) -> list[str]:
        rows = _readable(self._saved, "id", "content_hash", "label", "split")
        hashes, counts = pc.value_counts(rows["content_hash"]).flatten()
        twins = rows.filter(pc.is_in(rows["content_hash"], hashes.filter(pc.greater(counts, 1))))
        return label_problems(*twins.to_pydict().values())

    def _changed_rows(self) -> pa.Table:
        """The listed shapes that have a row, then any that another job has added meanwhile."""
        rows = pa.concat_tables([*self._unsaved, self._saved])
        theirs = _without(_without(rows["id"], self._ids), self._gone)
        listed = rows.take(pc.index_in(self._ids, rows["id"]).drop_null())
        return pa.concat_tables(
            [self._labelled(listed), rows.take(pc.index_in(theirs, rows["id"]))]
        )

    def _labelled(self, rows: pa.Table) -> pa.Table:
        records = [self.records[name] for name in rows["id"].to_pylist()]
        splits: list[str | None] = [record.split for record in records]
        validation: list[bool | None] = [None] * len(records)
        readable = pc.indices_nonzero(pc.equal(rows["status"], "ok").combine_chunks()).to_numpy()
        hashes = rows["content_hash"].take(readable).to_pylist()
        assigned = assign_splits(hashes, [splits[row] for row in readable])
        for row, content_hash, split in zip(readable, hashes, assigned, strict=True):
            splits[row] = split
            validation[row] = split == "val" or (split == "train" and is_validation(content_hash))
        from_listing = {
            "label": (record.label for record in records),
            "sub_label": (record.sub_label for record in records),
            "uri": (self.source.uri_of(record.paths[0]) for record in records),
            "split": splits,
            "validation": validation,
        }
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        for name, values in from_listing.items():
            columns[name] = pa.array(values, columns[name].type)
        return pa.table(columns, rows.schema)

    def _is_current(self, record: ShapeRecord, row: Row, rendered: Container[str]) -> bool:
        if row["status"] == "failed" or row["given_up"] != record.up:
            return False
        if tuple(row["paths"][: len(record.paths)]) != record.paths:
            return False
        if row["stamp"] != self._stamp(row["paths"]):
            return False
        return row["key"] in rendered if row["status"] == "ok" else row["recipe"] == self.recipe

    def _stamp(self, paths: Iterable[str]) -> str:
        return fingerprint([self.source.stamp([path]) for path in paths])

    def _check_losses(self, rows: pa.Table) -> None:
        before = len(self._readable_before)
        lost = len(_without(self._readable_before, _readable(rows, "id")["id"]))
        if not self.confirmed and (lost > max(A_FEW_SHAPES, before / 10) or lost == before > 0):
            raise VnnError(
                f"{lost} of the {before} shapes of catalog {self.catalog!r} are gone or unreadable "
                f"in {self.source.uri}. If that is intended, run again with --confirm"
            )


def _readable(rows: pa.Table, *columns: str) -> pa.Table:
    return rows.select(columns).filter(pc.equal(rows["status"], "ok"))


def _without(ids: pa.ChunkedArray, others: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    return ids.filter(pc.invert(pc.is_in(ids, others)))
