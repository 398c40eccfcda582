"""What a store already holds of the rows that reading a file writes."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.geometry.records import METHOD
from vnn_core.store.columns import Column, among, equal
from vnn_core.store.store import Store


class Held(NamedTuple):
    views: Column  # the keys of one partition
    geometries: Column  # those that have both a signature and a surface

    @classmethod
    def of(cls, store: Store, recipe: str) -> "Held":
        signed, surfaces = store.signatures.keys(METHOD), store.surfaces.keys(METHOD)
        both = signed if signed.equals(surfaces) else signed.filter(among(signed, surfaces))
        return cls(store.views.keys(recipe), both)

    def covers(self, rows: pa.Table) -> np.ndarray:
        """Whether nothing is lacking for each file, nor for one of its parts."""
        whole = self._has(*rows.select(["key", "look", "geometry"]).columns)
        parts = pa.Table.from_struct_array(pc.list_flatten(rows["parts"]))
        if len(parts):
            lacking = ~self._has(parts["key"], parts["look"], parts["geometry"])
            whole[np.asarray(pc.list_parent_indices(rows["parts"]))[lacking]] = False
        return whole

    def _has(self, keys: Column, looks: Column, geometries: Column) -> np.ndarray:
        has = among(keys, self.views)
        has &= among(geometries, self.geometries) | np.asarray(geometries.is_null())
        if (coloured := ~equal(looks, keys)).any():
            has[coloured] &= among(looks.filter(coloured), self.views)
        return has
