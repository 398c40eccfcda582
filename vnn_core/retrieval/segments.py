"""An index in segments that never change, so that a release writes only what is new in it."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vnn_core.retrieval.vectors import Matches, VectorIndex
from vnn_core.store import parquet
from vnn_core.store.columns import Column, places
from vnn_core.store.manifests import Blob, Segment, Space, TextSegment
from vnn_core.store.store import Store

LEAST_IN_USE = 0.75  # of a segment's entries, or it is built again
SIZE_RATIO = 2  # between segments, so that there are few and each entry is rewritten seldom

AnySegment = TypeVar("AnySegment", Segment, TextSegment)


def update_space(
    store: Store,
    known: Iterable[Space],
    key: str,
    items: pa.Table,
    vectors_of: Callable[[pa.Table], np.ndarray],
) -> Space:
    """A space of these items. It keeps the whole segments of a known space of the same key."""
    old = next((space.segments for space in known if space.key == key), ())
    segments, fresh = worth_keeping(store, old, _names(items))
    if len(added := items.filter(fresh)):
        segments.append(write_segment(store, added, vectors_of(added)))
    return Space(key=key, segments=tuple(segments))


def write_segment(store: Store, items: pa.Table, vectors: np.ndarray) -> Segment:
    return Segment(
        names=write_names(store, _names(items)),
        vectors=Blob.write(store, "vectors.faiss", VectorIndex.build(vectors).to_bytes()),
    )


def write_names(store: Store, names: pa.Table) -> Blob:
    return Blob.write(store, "names.parquet", parquet.to_bytes(names))


def worth_keeping(
    store: Store, old: Sequence[AnySegment], names: pa.Table
) -> tuple[list[AnySegment], np.ndarray]:
    """The segments that stay as they are, and a mask of the names that need a new one."""
    old = [segment for segment in old if all(blob.is_whole(store) for blob in segment.blobs)]
    kept = [
        (segment, rows[rows >= 0])
        for segment, rows in zip(old, item_rows(store, old, names), strict=True)
        if np.mean(rows >= 0) >= LEAST_IN_USE
    ]
    fresh = np.ones(len(names), bool)
    for _, rows in kept:
        fresh[rows] = False
    while kept and len(kept[-1][1]) <= SIZE_RATIO * fresh.sum():
        fresh[kept.pop()[1]] = True
    return [segment for segment, _ in kept], fresh


def item_rows(store: Store, segments: Sequence[AnySegment], names: pa.Table) -> list[np.ndarray]:
    """For each entry of each segment, its row among the names, or -1 if it has left them."""
    if not segments:
        return []
    files = (pq.ParquetFile(pa.BufferReader(segment.names.read(store))) for segment in segments)
    held = [_columns(file.read(names.column_names), names.column_names) for file in files]
    rows = places(_joined(pa.concat_tables(held)), _joined(names))
    return np.split(rows, np.cumsum([len(own) for own in held[:-1]], dtype=int))


def whereabouts(rows: Sequence[np.ndarray], count: int) -> np.ndarray:
    """The inverse of `item_rows`: each of `count` items' segment and place in it, or -1."""
    found = np.full((2, count), -1, np.int32)
    for segment, own in enumerate(rows):
        used = np.flatnonzero(own >= 0)
        found[0, own[used]], found[1, own[used]] = segment, used
    return found


class SegmentedIndex(VectorIndex):
    """Its rows are those of the items. An item that the space lacks is never found."""

    def __init__(self, store: Store, space: Space, items: pa.Table) -> None:
        self._parts = [VectorIndex.from_bytes(s.vectors.read(store)) for s in space.segments]
        self._rows = item_rows(store, space.segments, _names(items))
        self._in_use = [None if rows.min() >= 0 else rows >= 0 for rows in self._rows]
        self._part_of, self._place_of = whereabouts(self._rows, len(items))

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


def _names(items: pa.Table) -> pa.Table:
    """A shape in other colours gets new vectors. Without any, its `look` is its `key`."""
    names = _columns(items, ["catalog", "id", "part"])
    return names.append_column("key", pc.coalesce(*_columns(items, ["look", "key"]).columns))


def _columns(rows: pa.Table, names: list[str]) -> pa.Table:
    """Null where the rows lack one, as those of format 1 lack `part`."""
    nulls = pa.nulls(len(rows), pa.string())
    return pa.table({name: rows[name] if name in rows.column_names else nulls for name in names})


def _joined(rows: pa.Table) -> Column:
    return pc.binary_join_element_wise(*rows.columns, "\0", null_handling="replace")
