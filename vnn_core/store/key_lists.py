"""The keys in each file of a table. Files never change, so what is known of one holds for ever."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.store import parquet
from vnn_core.store.columns import Texts, texts
from vnn_core.store.parquet import RowRef

MANY_FILES = 64  # from here on, a summary is quicker to read than each file's footer
SUMMARIES = "_keys"  # Delta Lake leaves alone a folder whose name starts so


class KeySet:
    """Keys as one array, which Ray's workers share without a copy."""

    def __init__(self, keys: Texts = ()) -> None:
        self._sorted = np.sort(np.asarray(texts(keys)).astype(bytes))

    def __contains__(self, key: str) -> bool:
        at = np.searchsorted(self._sorted, key.encode())
        return bool(at < len(self._sorted) and self._sorted[at] == key.encode())


class Locations(Mapping[str, RowRef]):
    """Where each key of some files is. As arrays it is quick to make, and to send to a worker."""

    def __init__(self, files: Sequence[str], keys: pa.ChunkedArray) -> None:
        self._files, self._starts = list(files), np.cumsum([0, *map(len, keys.chunks)])
        self._keys = np.asarray(keys).astype(bytes)
        self._order = np.asarray(pc.sort_indices(keys), np.int64)

    def __getitem__(self, key: str) -> RowRef:
        after = np.searchsorted(self._keys, key.encode(), "right", self._order)
        if not after or self._keys[row := self._order[after - 1]] != key.encode():
            raise KeyError(key)
        file = np.searchsorted(self._starts, row, "right") - 1
        return RowRef(self._files[file], int(row - self._starts[file]))

    def __iter__(self) -> Iterator[str]:
        return map(bytes.decode, self._keys.tolist())

    def __len__(self) -> int:
        return len(self._keys)


class KeyLists:
    def __init__(self, table: Location) -> None:
        self._table, self._folder = table, table / SUMMARIES
        self._known: dict[str, pa.Array] = {}
        self._unsaved: set[str] = set()

    def of(self, names: Sequence[str]) -> list[pa.Array]:
        if sum(name not in self._known for name in names) >= MANY_FILES:
            self._read_summaries()
        unread = [name for name in names if name not in self._known]
        with ThreadPoolExecutor(parquet.READ_THREADS) as pool:
            lists = pool.map(parquet.read_keys, [self._table / name for name in unread])
            for name, keys in zip(unread, lists, strict=True):
                self.note(name, keys)
        return [self._known[name] for name in names]

    def note(self, name: str, keys: list[str]) -> None:
        self._known[name] = pa.array(keys, pa.string())
        self._unsaved.add(name)

    def save(self) -> None:
        """Spare later processes the footers that this one had to read, if those were many."""
        if len(self._unsaved) >= MANY_FILES:
            names, self._unsaved = sorted(self._unsaved), set()
            keys = pa.array([self._known[name] for name in names], pa.list_(pa.string()))
            summary = pa.table({"file": names, "keys": keys})
            (self._folder / f"{uuid.uuid4().hex}.parquet").write_bytes(parquet.to_bytes(summary))

    def save_only(self, names: Sequence[str]) -> None:
        """Replace all the summaries by one of these files."""
        self.of(names)
        old, self._unsaved = self._summaries(), set(names)
        self.save()
        for file in old:
            file.delete()

    def _summaries(self) -> list[Location]:
        with suppress(VnnError):  # there is no such folder
            return [self._folder / file.path for file in self._folder.walk()]
        return []

    def _read_summaries(self) -> None:
        for file in self._summaries():
            with suppress(OSError, pa.ArrowInvalid):  # gone or damaged: the footers say the same
                data = pa.BufferReader(file.read_bytes())
                rows = pq.ParquetFile(data, page_checksum_verification=True).read()
                lists = (keys.values for keys in rows["keys"])
                self._known.update(zip(rows["file"].to_pylist(), lists, strict=True))
