"""A release's searchable shapes: their rows, and their vectors in the same order."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vnn_core.errors import VnnError
from vnn_core.retrieval.vectors import VectorIndex
from vnn_core.store.arrays import read_descriptors
from vnn_core.store.catalogs import Kind, read_catalogs
from vnn_core.store.parquet import write_plain
from vnn_core.store.store import Store

ITEM_COLUMNS = [
    "catalog",
    "id",
    "label",
    "sub_label",
    "split",
    "validation",
    "key",
    "content_hash",
    "up",
    "uri",
]
ITEMS, VECTORS = "items.parquet", "vectors.faiss"


def readable_shapes(store: Store, kind: Kind = "shapes") -> pa.Table:
    """Every shape, or else photo, that could be read, by catalog, in each catalog's own order."""
    rows = store.shapes.read(columns=[*ITEM_COLUMNS, "status"])
    rows = in_catalogs(rows.filter(pc.equal(rows["status"], "ok")), read_catalogs(store, kind))
    return rows.select(ITEM_COLUMNS).sort_by("catalog")


def in_catalogs(rows: pa.Table, names: Iterable[str]) -> pa.Table:
    return rows.filter(pc.is_in(rows["catalog"], pa.array(names, pa.string())))


def index_name(model: str, items: pa.Table) -> str:
    digest = hashlib.sha256(model.encode())
    for batch in items.combine_chunks().to_batches(max_chunksize=65536):
        digest.update(repr(batch.to_pydict()).encode())
    return digest.hexdigest()[:16]


class Index:
    def __init__(self, store: Store, name: str) -> None:
        self.folder = store.root / "indexes" / name

    @classmethod
    def build(cls, store: Store, name: str, model: str, items: pa.Table) -> Index:
        index = cls(store, name)
        vectors = read_descriptors(store, model, "search", items["key"].to_pylist())
        (index.folder / VECTORS).write_bytes(VectorIndex.build(vectors).to_bytes())
        write_plain(index.folder / ITEMS, items)
        return index

    def exists(self) -> bool:
        return all((self.folder / name).is_file() for name in (ITEMS, VECTORS))

    @cached_property
    def items(self) -> pa.Table:
        items = (self.folder / ITEMS).read_with(lambda file: pq.ParquetFile(file).read())
        return items.combine_chunks()

    @cached_property
    def vectors(self) -> VectorIndex:
        return VectorIndex.from_bytes((self.folder / VECTORS).read_bytes())

    @cached_property
    def catalogs(self) -> list[str]:
        return pc.unique(self.items["catalog"]).to_pylist()

    def mask(self, catalog: str | None = None, label: str | None = None) -> np.ndarray | None:
        """Which rows a filter allows; None for all."""
        if catalog is not None and catalog not in self.catalogs:
            raise VnnError(f"no catalog {catalog!r}; this store has: {', '.join(self.catalogs)}")
        masks = [
            pc.equal(self.items[column], value).fill_null(False).to_numpy()
            for column, value in (("catalog", catalog), ("label", label))
            if value is not None
        ]
        return np.logical_and.reduce(masks) if masks else None
