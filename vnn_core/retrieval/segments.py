"""An index in segments that never change, so that a release writes only what is new in it."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vnn_core.retrieval.vectors import Matches, VectorIndex
from vnn_core.store import parquet
from vnn_core.store.columns import Column, places
from vnn_core.store.manifests import Blob, Segment, Space
from vnn_core.store.store import Store

NAME_COLUMNS = ["catalog", "id", "key"]
LEAST_IN_USE = 0.75  # of a segment's vectors, or it is built again
SIZE_RATIO = 2  # between segments, so that there are few and each vector is rewritten seldom


def update_space(
    store: Store,
    known: Iterable[Space],
    key: str,
    items: pa.Table,
    vectors_of: Callable[[pa.Table], np.ndarray],
) -> Space:
    """A space of these items. It keeps the whole segments of a known space of the same key."""
    old = next((space.segments for space in known if space.key == key), ())
    old = tuple(s for s in old if s.names.is_whole(store) and s.vectors.is_whole(store))
    kept = [
        (segment, rows[rows >= 0])
        for segment, rows in zip(old, _item_rows(store, old, items), strict=True)
        if np.mean(rows >= 0) >= LEAST_IN_USE
    ]
    fresh = np.ones(len(items), bool)
    for _, rows in kept:
        fresh[rows] = False
    while kept and len(kept[-1][1]) <= SIZE_RATIO * fresh.sum():
        fresh[kept.pop()[1]] = True
    segments = [segment for segment, _ in kept]
    if len(added := items.filter(fresh)):
        segments.append(write_segment(store, added, vectors_of(added)))
    return Space(key=key, segments=tuple(segments))


def write_segment(store: Store, items: pa.Table, vectors: np.ndarray) -> Segment:
    return Segment(
        names=Blob.write(store, "names.parquet", parquet.to_bytes(items.select(NAME_COLUMNS))),
        vectors=Blob.write(store, "vectors.faiss", VectorIndex.build(vectors).to_bytes()),
    )


class SegmentedIndex(VectorIndex):
    """Its rows are those of the items. An item that the space lacks is never found."""

    def __init__(self, store: Store, space: Space, items: pa.Table) -> None:
        self._parts = [VectorIndex.from_bytes(s.vectors.read(store)) for s in space.segments]
        self._rows = _item_rows(store, space.segments, items)
        self._in_use = [None if rows.min() >= 0 else rows >= 0 for rows in self._rows]
        self._part_of, self._place_of = np.full((2, len(items)), -1)
        for part, rows in enumerate(self._rows):
            used = np.flatnonzero(rows >= 0)
            self._part_of[rows[used]], self._place_of[rows[used]] = part, used

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        owners, vectors = self._part_of[rows], np.empty((len(rows), self._parts[0].width), "f4")
        for part in np.unique(owners):
            mine = owners == part
            vectors[mine] = self._parts[part].vectors(self._place_of[rows[mine]])
        return vectors

    def nearest(
        self, queries: np.ndarray, k: int, allowed: np.ndarray | None = None
    ) -> list[Matches]:
        by_part = []
        for part, rows, in_use in zip(self._parts, self._rows, self._in_use, strict=True):
            mask = in_use if allowed is None else allowed[rows] & (rows >= 0)
            by_part.append([(rows[at], scores) for at, scores in part.nearest(queries, k, mask)])
        results = []
        for found in zip(*by_part, strict=True):
            rows, scores = map(np.concatenate, zip(*found, strict=True))
            best = np.lexsort((rows, -scores))[:k]
            results.append((rows[best], scores[best]))
        return results


def _item_rows(store: Store, segments: Sequence[Segment], items: pa.Table) -> list[np.ndarray]:
    """For each vector of each segment, its row among the items, or -1 if it has left them."""
    if not segments:
        return []
    files = (pq.ParquetFile(pa.BufferReader(segment.names.read(store))) for segment in segments)
    names = [file.read(NAME_COLUMNS) for file in files]
    rows = places(_joined(pa.concat_tables(names)), _joined(items))
    return np.split(rows, np.cumsum([len(own) for own in names[:-1]], dtype=int))


def _joined(rows: pa.Table) -> Column:
    return pc.binary_join_element_wise(*rows.select(NAME_COLUMNS).columns, "\0")
