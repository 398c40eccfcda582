"""Arrays in and out of the tables that cache work."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from vnn_core.store.columns import Texts
from vnn_core.store.parquet import RowRef
from vnn_core.store.store import Store

ROWS_AT_ONCE = 4096


def read_views(store: Store, refs: Sequence[RowRef]) -> np.ndarray:
    """uint8, (shapes, views, height, width), with a last axis of 3 for colour."""
    return _stack(store.views.take(refs, ["shape", "pixels"]), np.uint8)


def read_features(store: Store, refs: Sequence[RowRef]) -> np.ndarray:
    """float16, (shapes, views, width)."""
    return _stack(store.features.take(refs, ["shape", "values"]), np.float16)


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


def _stack(rows: pa.Table, dtype: type) -> np.ndarray:
    shape = rows.column(0)[0].as_py()
    return np.stack([np.frombuffer(blob.as_buffer(), dtype) for blob in rows.column(1)]).reshape(
        -1, *shape
    )
