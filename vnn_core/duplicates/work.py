"""The work of one task: summarise files, keep their surfaces, or check pairs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vnn_core.catalogs.loading import fetch
from vnn_core.catalogs.readers import Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.duplicates.matching import compare
from vnn_core.duplicates.records import METHOD
from vnn_core.duplicates.signature import moments, sketch
from vnn_core.duplicates.surface import Surface
from vnn_core.errors import Refused
from vnn_core.ingest import Guard
from vnn_core.meshes.mesh import Mesh
from vnn_core.store.parquet import DataFile, RowRef
from vnn_core.store.store import Store
from vnn_core.store.table import Row, Table


class MeshJob(NamedTuple):
    table: Table
    row_of: Callable[[Mesh], Row]


def signature_row(mesh: Mesh) -> Row:
    surface = Surface.of(mesh)
    return {
        "moments": moments(surface),
        "sketch": sketch(surface).tobytes(),
        "faces": len(surface.faces),
        "dimensions": list(mesh.dimensions),
    }


def surface_row(mesh: Mesh) -> Row:
    surface = Surface.of(mesh)
    vertices, faces = surface.vertices.tobytes(), surface.faces.tobytes()
    return {"vertices": vertices, "triangles": faces, "size": surface.size}


def mesh_batch(
    records: Iterable[ShapeRecord], reader: Reader, job: MeshJob, guard: Guard
) -> list[DataFile]:
    """Write a row for each file that can still be read, under the hash of what it holds now."""

    def rows() -> Iterator[pa.Table]:
        for record in records:
            with guard(), suppress(Refused):
                fetched = fetch(record, reader)
                row = {"key": fetched.content_hash, "method": METHOD, **job.row_of(fetched.mesh())}
                yield job.table.to_arrow([row])

    return job.table.write_file(METHOD, rows())


def match_batch(pairs: Sequence[tuple[str, RowRef, RowRef]], store: Store) -> list[DataFile]:
    """Write a row for each pair's key. It has no relation if the two shapes differ."""

    @lru_cache(maxsize=2)
    def surface(ref: RowRef) -> Surface:
        [row] = store.surfaces.take([ref]).to_pylist()
        vertices = np.frombuffer(row["vertices"], np.float32).reshape(-1, 3)
        faces = np.frombuffer(row["triangles"], np.int32).reshape(-1, 3)
        return Surface(vertices, faces, row["size"])

    rows = []
    for key, first, second in pairs:
        match = compare(surface(first), surface(second))
        rows.append({"key": key, "method": METHOD} | (match._asdict() if match else {}))
    return store.matches.write_file(METHOD, [store.matches.to_arrow(rows)])
