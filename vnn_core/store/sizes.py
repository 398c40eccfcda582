"""Stored sizes under another unit. That is arithmetic, so no file is read for it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.meshes.formats import fallback_unit
from vnn_core.store.columns import Column, places, with_columns


def units_of(rows: pa.Table, given: Column) -> dict[str, Column]:
    """The file's own unit, else the one given, else its format's. A row without a size has none."""
    declared, formats = rows["unit_declared"], pc.unique(rows["format"])
    usual = pa.array([fallback_unit(f".{name}") for name in formats.to_pylist()], pa.float64())
    assumed = pc.coalesce(given, usual.take(places(rows["format"], formats)))
    # A size from format 1 has no `geometry`, and was measured along the file's axes.
    certain = pc.and_(pc.or_(declared, given.is_valid()), rows["geometry"].is_valid())
    return {
        "unit_mm": pc.if_else(declared, rows["unit_mm"], assumed),
        "size_assumed": pc.invert(certain),
    }


def rescaled(rows: pa.Table, unit_mm: Column) -> pa.Table:
    """The rows of `shapes`, with their own sizes and their parts' as this unit makes them."""
    ratios = np.asarray(pc.divide(unit_mm, rows["unit_mm"]).fill_null(1.0))
    if (ratios == 1).all():
        return rows
    lists = rows["parts"].combine_chunks()
    parts = _times(pa.Table.from_struct_array(lists.flatten()), ratios.repeat(_lengths(lists)))
    structs = parts.to_struct_array().combine_chunks()
    return with_columns(_times(rows, ratios), parts=_like(lists, structs))


def _times(rows: pa.Table, ratios: np.ndarray) -> pa.Table:
    sizes = rows["size_mm"].combine_chunks()
    sides = pc.multiply(sizes.flatten(), ratios.repeat(_lengths(sizes)))
    volumes = pc.multiply(rows["volume_mm3"], ratios**3)
    return with_columns(rows, size_mm=_like(sizes, sides), volume_mm3=volumes)


def _lengths(lists: pa.ListArray) -> np.ndarray:
    return np.asarray(lists.value_lengths().fill_null(0))


def _like(lists: pa.ListArray, values: pa.Array) -> pa.ListArray:
    offsets = np.cumsum([0, *_lengths(lists)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, values, lists.type, mask=lists.is_null())
