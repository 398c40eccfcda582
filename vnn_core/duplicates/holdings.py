"""The signatures and surfaces that a store keeps of some items."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from vnn_core.catalogs.names import format_of
from vnn_core.geometry.probes import Probe, Probes
from vnn_core.meshes.formats import MESH_SUFFIXES
from vnn_core.store.columns import among, places
from vnn_core.store.parquet import RowRef
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store

if TYPE_CHECKING:
    from vnn_core.geometry.surface import Surface

SURFACES_KEPT = 32
SMALL_SURFACE = 1 << 20  # bytes; a larger one is not kept ready, since its tree is far larger


class Holdings:
    """Arrays with a row for each item. One that has no signature has NaN moments."""

    def __init__(self, store: Store, items: pa.Table, method: str) -> None:
        self.store, self.items, self.method = store, items, method
        names = ["key", "moments", "faces", "length", "play", "hides"]
        rows = store.signatures.read(method, names).combine_chunks()
        self.places = places(items["geometry"].fill_null(""), rows["key"])
        moments = np.vstack([_flat(rows["moments"], 16), np.full((1, 16), np.nan, np.float32)])
        self.faces, lengths, play, hides = (
            np.append(rows[name].to_numpy(), True)[self.places] for name in names[2:]
        )
        sizes = _flat(items["size_mm"].fill_null([np.nan] * 3), 3)
        self.probes = Probes(
            moments[self.places],
            play,
            hides,
            sizes[:, 0] / lengths,
            sizes,
            items["size_assumed"].fill_null(True).to_numpy(),
            items["unit_mm"].fill_null(1.0).to_numpy(),
            items["volume_mm3"].to_numpy(),
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_refs": self._refs}  # so that no task lists the table

    def probe(self, row: int) -> Probe | None:
        if self.places[row] < 0:
            return None
        moments, *others = (column[row] for column in self.probes)
        fields = dict(zip(Probes._fields[1:], (value.tolist() for value in others), strict=True))
        fields["volume_mm3"] = self.items["volume_mm3"][row].as_py()
        geometry = self.items["geometry"][row].as_py()
        return Probe(geometry, moments, faces=int(self.faces[row]), **fields)

    def surface(self, probe: Probe) -> Surface:
        return self.surfaces(probe)[0]

    def surfaces(self, *probes: Probe) -> list[Surface]:
        stored = [probe for probe in probes if not probe.packed]
        try:
            read = stored_surfaces(self.store, map(self.ref, stored))
        except FileNotFoundError:  # a vacuum has moved the rows
            self.__dict__.pop("_refs", None)
            read = stored_surfaces(self.store, map(self.ref, stored))
        return [_unpacked(one.packed) if one.packed else read(self.ref(one)) for one in probes]

    def ref(self, probe: Probe) -> RowRef:
        if probe.geometry not in self._refs:
            [self._refs[probe.geometry]] = self.store.surfaces.refs(self.method, [probe.geometry])
        return self._refs[probe.geometry]

    @cached_property
    def _refs(self) -> dict[str, RowRef]:
        return self.store.surfaces.locate(self.method)


def mesh_files(store: Store) -> pa.Table:
    """The current items that are whole files, but for ready-made views."""
    files = readable_shapes(store)
    return files.filter(
        among(files["format"], {format_of(f"a{suffix}") for suffix in MESH_SUFFIXES})
    )


def stored_surfaces(store: Store, refs: Iterable[RowRef]) -> Callable[[RowRef], Surface]:
    """Reads them side by side, and unpacks each when it is asked for."""
    distinct = list(set(refs))
    meshes = store.surfaces.take(distinct, ["mesh"])["mesh"] if distinct else []
    packed = dict(zip(distinct, meshes, strict=True))
    return lambda ref: _unpacked(packed[ref].as_py())


def _unpacked(packed: bytes) -> Surface:
    return (_ready if len(packed) < SMALL_SURFACE else _ready.__wrapped__)(packed)


@lru_cache(SURFACES_KEPT)
def _ready(packed: bytes) -> Surface:
    from vnn_core.geometry.packing import unpack

    return unpack(packed)


def _flat(lists: pa.ChunkedArray, width: int) -> np.ndarray:
    return lists.combine_chunks().flatten().to_numpy().reshape(-1, width)
