"""One Delta Lake table. Anyone may write a file; a commit makes it part of the table."""

import random
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.store import parquet
from vnn_core.store.columns import Column, Texts, among, texts
from vnn_core.store.key_lists import KeyLists, Locations
from vnn_core.store.log import Listed, Log
from vnn_core.store.parquet import DataFile, RowRef
from vnn_core.store.schemas import TableSpec

COMMIT_ATTEMPTS = 30

Row = dict[str, Any]
Files = dict[str, str | None]  # file name -> partition value, oldest first
Change = tuple[list[DataFile], list[str]]  # files to add, names to remove


@dataclass
class Table:
    folder: Location
    spec: TableSpec

    @cached_property
    def log(self) -> Log:
        return Log(self.folder, self.spec)

    @cached_property
    def key_lists(self) -> KeyLists:
        return KeyLists(self.folder)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.folder, self.spec)

    def version(self) -> int | None:
        return self.log.newest().version

    def listing(self) -> Sequence[Listed]:
        """The committed files, oldest first."""
        return self.log.newest().files

    def files(self, part: str | None = None) -> list[str]:
        """Their names: all, or one partition's."""
        return [file.name for file in self.listing() if part in (None, file.part)]

    def read(self, part: str | None = None, columns: Sequence[str] | None = None) -> pa.Table:
        return self.read_files(self.files(part), columns)

    def read_files(self, names: Sequence[str], columns: Sequence[str] | None = None) -> pa.Table:
        empty = self.spec.schema.empty_table().select(columns or self.spec.schema.names)
        return pa.concat_tables([empty, *self.read_each(names, columns)])

    def read_each(
        self, names: Sequence[str], columns: Sequence[str] | None = None
    ) -> list[pa.Table]:
        with ThreadPoolExecutor(parquet.READ_THREADS) as pool:
            return list(
                pool.map(lambda n: parquet.read_file(self.folder / n, self.spec, columns), names)
            )

    def rows(self, part: str | None = None) -> list[Row]:
        return self.read(part).to_pylist()

    def keys(self, part: str | None) -> Column:
        return self._keys_in(self.files(part))

    def lacking(self, part: str, rows: pa.Table) -> pa.Table:
        """The rows whose `key` a partition does not have."""
        return rows.filter(~among(rows["key"], self.keys(part)))

    def locate(self, part: str, keys: Texts | None = None) -> dict[str, RowRef]:
        """Where each key of a partition is: all of them, or those of `keys` that it has."""
        names = self.files(part)
        stored = self._keys_in(names)
        found = np.arange(len(stored)) if keys is None else np.flatnonzero(among(stored, keys))
        starts = np.cumsum([0, *map(len, stored.chunks)])
        files = np.searchsorted(starts, found, side="right") - 1
        refs = map(RowRef, [names[f] for f in files.tolist()], (found - starts[files]).tolist())
        return dict(zip(stored.take(found).to_pylist(), refs, strict=True))

    def locations(self, part: str) -> Locations:
        """`locate` for a whole partition, of which few keys will be asked for."""
        names = self.files(part)
        return Locations(names, self._keys_in(names))

    def refs(self, part: str, keys: Texts) -> list[RowRef]:
        """Where these keys are, in their order. All must be there."""
        located = self.locate(part, keys := texts(keys))
        try:
            return [located[key] for key in keys.to_pylist()]
        except KeyError:
            gap = f"{self.folder} lacks some shapes' rows: `vnn nightly` makes them"
            raise VnnError(gap) from None

    def take(self, refs: Sequence[RowRef], columns: Sequence[str] | None = None) -> pa.Table:
        return parquet.take_rows(self.folder, self.spec, refs, columns)

    def to_arrow(self, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
        return pa.Table.from_pylist(rows, self.spec.schema)

    def write_file(self, part: str | None, chunks: Iterable[pa.Table]) -> list[DataFile]:
        """Write one uncommitted file, or none if there is no row."""
        file = parquet.write_file(self.folder, self.spec, part, chunks)
        return [file] if file else []

    def write_rows(self, part: str | None, rows: Sequence[Mapping[str, Any]]) -> list[DataFile]:
        return self.write_file(part, [self.to_arrow(rows)])

    def append(self, files: Sequence[DataFile]) -> None:
        """Commit files. A row whose key its partition already has is left out."""
        if not files:
            return

        def change(present: Files) -> Change:
            new = [file for file in files if file.name not in present]
            return (self._without_known_keys(new, present) if self.spec.keyed else new), []

        self.commit(change)

    def replace(self, part: str, rows: pa.Table | Sequence[Mapping[str, Any]]) -> None:
        """Make a partition hold exactly these rows."""
        files = self.write_file(part, [rows if isinstance(rows, pa.Table) else self.to_arrow(rows)])

        def change(present: Files) -> Change:
            if any(file.name in present for file in files):
                return [], []
            return files, _in_part(present, part)

        self.commit(change)

    def drop(self, unwanted: Callable[[str], bool]) -> None:
        """Remove the partitions for which `unwanted` holds."""
        self.commit(lambda files: ([], [f for f, p in files.items() if p and unwanted(p)]))

    def supersede(self, edition: str) -> None:
        """Remove the other partitions of the same subject: see `keys.edition`."""
        subject = edition.partition("-")[0]
        self.drop(lambda part: part != edition and part.partition("-")[0] == subject)

    def commit(self, change: Callable[[Files], Change]) -> None:
        """Apply `change` to the newest version; if another writer got there first, ask it again.

        A commit whose reply was lost looks like such a race, so `change` may find its own files.
        """
        for attempt in range(COMMIT_ATTEMPTS):
            snapshot = self.log.newest()
            added, removed = change({file.name: file.part for file in snapshot.files})
            if not (added or removed) or self.log.extend(snapshot, added, removed):
                return
            time.sleep(random.uniform(0, 0.05 * (attempt + 1)))
        raise VnnError(f"{self.folder}: could not commit in {COMMIT_ATTEMPTS} attempts")

    def _without_known_keys(self, files: list[DataFile], present: Files) -> list[DataFile]:
        offered, known = texts([key for file in files for key in file.keys]), {}
        for part in {file.part for file in files}:
            stored = self._keys_in(_in_part(present, part))
            known[part] = set(stored.filter(among(stored, offered)).to_pylist())
        kept = []
        for file in files:
            fresh = [
                RowRef(file.name, i) for i, k in enumerate(file.keys) if k not in known[file.part]
            ]
            known[file.part].update(file.keys)
            if len(fresh) == file.rows:
                self.key_lists.note(file.name, file.keys)
                kept.append(file)
            elif fresh:
                chunks = (self.take(fresh[i : i + 64]) for i in range(0, len(fresh), 64))
                kept += self.write_file(file.part, chunks)
        return kept

    def _keys_in(self, names: list[str]) -> pa.ChunkedArray:
        """A chunk for each file."""
        return pa.chunked_array(self.key_lists.of(names), pa.string())


def _in_part(files: Files, part: str | None) -> list[str]:
    return [name for name, value in files.items() if part in (None, value)]
