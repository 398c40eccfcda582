"""A table's Delta log. Reading it costs a request for each commit, so the last reading is kept."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, CommitProperties, RemoveAction

from vnn_core.location import FileEntry, Location
from vnn_core.store.parquet import DataFile
from vnn_core.store.schemas import TableSpec

NO_RETRIES = CommitProperties(max_commit_retries=0)  # a writer that loses a race must look again


class Listed(NamedTuple):
    """A committed file."""

    written: float
    name: str
    part: str | None
    size: int
    rows: int


class Snapshot(NamedTuple):
    version: int | None  # None before the table is made
    files: Sequence[Listed]  # oldest first
    commit: FileEntry | None  # tells this version from that of a table since made anew


NO_TABLE = Snapshot(None, (), None)


class Log:
    def __init__(self, folder: Location, spec: TableSpec) -> None:
        self.folder, self.spec, self._last = folder, spec, NO_TABLE

    def newest(self) -> Snapshot:
        snapshot = self._last
        if snapshot.version is None or self._commits_from(snapshot.version) != [snapshot.commit]:
            snapshot = self._last = self._read(self.open())
        return snapshot

    def extend(self, after: Snapshot, added: list[DataFile], removed: list[str]) -> bool:
        """Commit the next version, unless another writer has."""
        delta, version = self.open() or self._create(), after.version or 0
        if delta.version() != version:
            return False
        now, gone = int(time.time() * 1000), set(removed)
        parts = {file.name: file.part for file in after.files}
        actions: list[AddAction | RemoveAction] = [
            *(self._add_action(file, now) for file in added),
            *(
                RemoveAction(name, True, now, partition_values=self._partition(parts[name]))
                for name in removed
            ),
        ]
        try:
            delta.create_write_transaction(
                actions, "append", delta.schema(), self.spec.partition, commit_properties=NO_RETRIES
            )
        except CommitFailedError:
            return False
        files = [file for file in after.files if file.name not in gone]
        files += [Listed(now / 1000, file.name, file.part, file.size, file.rows) for file in added]
        self._last = self._snapshot(version + 1, files)
        return True

    def open(self) -> DeltaTable | None:
        with suppress(TableNotFoundError):
            return DeltaTable(self.folder.uri, storage_options=self.folder.delta_options)
        return None

    def _create(self) -> DeltaTable:
        try:
            return DeltaTable.create(
                self.folder.uri,
                self.spec.schema,
                partition_by=self.spec.partition,
                storage_options=self.folder.delta_options,
                commit_properties=NO_RETRIES,
            )
        except DeltaError:
            if delta := self.open():  # another writer created it first
                return delta
            raise

    def _commits_from(self, version: int) -> list[FileEntry]:
        files = (self.folder / "_delta_log").files_after(f"{version:020}")
        return [file for file in files if file.path.endswith(".json")]

    def _snapshot(self, version: int, files: list[Listed]) -> Snapshot:
        own = (file for file in self._commits_from(version) if file.path == f"{version:020}.json")
        return Snapshot(version, sorted(files), next(own, None))

    def _read(self, delta: DeltaTable | None) -> Snapshot:
        if delta is None:
            return NO_TABLE
        files = [
            Listed(
                action["modification_time"] / 1000,
                action["path"],
                action.get(f"partition.{self.spec.partition}"),
                action["size_bytes"],
                action["num_records"],
            )
            for action in pa.table(delta.get_add_actions(flatten=True)).to_pylist()
        ]
        return self._snapshot(delta.version(), files)

    def _add_action(self, file: DataFile, now: int) -> AddAction:
        stats = json.dumps({"numRecords": file.rows})
        return AddAction(file.name, file.size, self._partition(file.part), now, True, stats)

    def _partition(self, part: str | None) -> dict[str, str | None]:
        return {self.spec.partition: part} if self.spec.partition else {}
