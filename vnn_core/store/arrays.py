"""Arrays in and out of the tables that cache work."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from vnn_core.store.columns import Texts
from vnn_core.store.parquet import RowRef, visit_rows
from vnn_core.store.store import Store
from vnn_core.store.table import Table

ROWS_AT_ONCE = 4096


def read_views(
    store: Store, refs: Sequence[RowRef], views: Sequence[int] | None = None
) -> np.ndarray:
    """uint8, (shapes, views, height, width). All the views, or `views`.

    If any row is in colour there is a last axis of 3, along which a grey row is repeated.
    """
    return _stack(store.views, refs, "pixels", np.uint8, views)


def read_features(store: Store, refs: Sequence[RowRef]) -> np.ndarray:
    """float16, (shapes, views, width)."""
    return _stack(store.features, refs, "values", np.float16)


def features_of(store: Store, part: str, keys: Texts) -> np.ndarray:
    refs = store.features.refs(part, keys)
    chunks = (refs[start : start + ROWS_AT_ONCE] for start in range(0, len(refs), ROWS_AT_ONCE))
    return np.concatenate([read_features(store, chunk) for chunk in chunks])


def read_descriptors(store: Store, part: str, space: str, keys: Texts) -> np.ndarray:
    """float32, (shapes, width)."""
    refs = store.descriptors.refs(part, keys)
    by_file = sorted(range(len(refs)), key=refs.__getitem__)
    vectors = np.empty((0, 0), np.float32)
    for start in range(0, len(refs), ROWS_AT_ONCE):
        chunk = by_file[start : start + ROWS_AT_ONCE]
        column = store.descriptors.take([refs[i] for i in chunk], [space])[space]
        values = column.combine_chunks().flatten().to_numpy().reshape(len(chunk), -1)
        if not start:
            vectors = np.empty((len(refs), values.shape[1]), np.float32)
        vectors[chunk] = values
    return vectors


def feature_rows(store: Store, part: str, keys: Sequence[str], features: np.ndarray) -> pa.Table:
    return store.features.to_arrow(
        [
            {"key": key, "encoder": part, "shape": values.shape, "values": values.tobytes()}
            for key, values in zip(keys, features.astype(np.float16), strict=True)
        ]
    )


def descriptor_rows(
    store: Store, model: str, part: str, keys: Sequence[str], spaces: Mapping[str, np.ndarray]
) -> pa.Table:
    return store.descriptors.to_arrow(
        [
            {"key": key, "model": model, "edition": part}
            | {name: space[i] for name, space in spaces.items()}
            for i, key in enumerate(keys)
        ]
    )


def _stack(
    table: Table,
    refs: Sequence[RowRef],
    column: str,
    dtype: type,
    views: Sequence[int] | None = None,
) -> np.ndarray:
    """Each row's array is copied once, as it is unpacked, straight to its place."""
    stacks, axes = dict[int, np.ndarray](), np.zeros(len(refs), int)  # Grey rows have fewer axes.
    first = threading.Lock()

    def place(positions: np.ndarray, group: pa.RecordBatch, rows: np.ndarray) -> None:
        shapes, blobs = group.columns
        shape = shapes[0].as_py()  # A group has rows of one shape: one of `views` has one row.
        every = list(range(shape[0]))
        wanted = every if views is None else list(views)
        with first:
            if len(shape) not in stacks:
                stacks[len(shape)] = np.empty((len(refs), len(wanted), *shape[1:]), dtype)
        axes[positions] = len(shape)
        for position, row in zip(positions, rows, strict=True):
            array: np.ndarray = np.frombuffer(blobs[row].as_buffer(), dtype).reshape(shape)
            stacks[len(shape)][position] = array if wanted == every else array[wanted]

    visit_rows(table.folder, table.spec, refs, ["shape", column], place)
    stacked = stacks[max(stacks)] if stacks else np.empty(0, dtype)
    for position in np.flatnonzero(axes < stacked.ndim - 1):
        stacked[position] = stacks[axes[position]][position][..., None]
    return stacked
