"""Sets of values as Arrow columns, so that a million rows need no Python object each."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Column: TypeAlias = pa.Array | pa.ChunkedArray
Texts: TypeAlias = Column | Iterable[str]


def texts(values: Texts) -> Column:
    return values if isinstance(values, Column) else pa.array(values, pa.string())


def among(values: Column, others: Texts) -> np.ndarray:
    """A mask of the values that are among the others."""
    return np.asarray(pc.is_in(values, texts(others)), bool)


def places(values: Column, others: Column) -> np.ndarray:
    """Where each value first stands among the others, or -1."""
    return np.asarray(pc.index_in(values, others).fill_null(-1), np.int64)


def equal(first: Column, second: Column | str) -> np.ndarray:
    """Row by row. A null equals a null, and nothing else."""
    if pa.types.is_nested(first.type):
        return _equal_within(first, second)
    nulls = pc.and_(pc.is_null(first), pc.is_null(second))
    return np.asarray(pc.coalesce(pc.equal(first, second), nulls), bool)


def _equal_within(first: Column, second: Column) -> np.ndarray:
    same = equal(first.is_null(), second.is_null())
    if pa.types.is_struct(first.type):
        fields = map(equal, first.flatten(), second.flatten())
        return np.logical_and.reduce([same, *fields])
    if pa.types.is_map(first.type):
        entries = pa.list_(pa.struct([first.type.key_field, first.type.item_field]))
        first, second = first.cast(entries), second.cast(entries)
    same &= equal(pc.list_value_length(first), pc.list_value_length(second))
    first, second = first.filter(same), second.filter(same)
    differing = ~equal(pc.list_flatten(first), pc.list_flatten(second))
    same[np.flatnonzero(same)[np.asarray(pc.list_parent_indices(first), int)[differing]]] = False
    return same


def take_or_null(rows: pa.Table, at: np.ndarray) -> pa.Table:
    """The rows at these `places`. That at -1 is all null."""
    return rows.take(pa.array(at, mask=at < 0))


def with_columns(rows: pa.Table, **values: object) -> pa.Table:
    """The rows, with other values in some of their columns."""
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | values, rows.schema)
