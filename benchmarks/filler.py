"""Made-up measures and descriptors for the files of `made_up`, beside a few real shapes."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from benchmarks import made_up
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.geometry.measuring import measure
from vnn_core.geometry.records import METHOD
from vnn_core.ingest import Rendered, RenderJob
from vnn_core.meshes.reading import read_mesh
from vnn_core.models.statistics import GENERAL_SIZE, unit
from vnn_core.policy import lineage
from vnn_core.store.registry import StoredModel, update_model
from vnn_core.store.samples import sample_of
from vnn_core.store.shape_rows import readable_items
from vnn_core.store.store import Store

ROWS_PER_FILE = 2048
SPREAD = 0.1  # of made-up moments about a real shape's


def skipping_reading(store: Store) -> AbstractContextManager[object]:
    """In it, a job writes rows for a file without opening it.

    Each has a size of its own, a signature near a real shape's, and that shape's pictures.
    """
    signatures = store.signatures.read(METHOD).to_pylist()
    looks, rng = readable_items(store)["look"].to_pylist(), np.random.default_rng(0)
    surface = measure(read_mesh(made_up.mesh_of(0), "tetrahedron.off")).surface

    def skip(
        work: object, records: Sequence[ShapeRecord], source: object, job: RenderJob
    ) -> Iterator[Rendered]:
        for batch in made_up.skip_drawing(work, records, source, job):
            outcomes, signed, surfaces = {}, [], []
            for name, outcome in batch.outcomes.items():
                key = {"key": str(outcome.content_hash)[:32], "method": METHOD}
                real = signatures[rng.integers(len(signatures))]
                sides = 10 ** rng.uniform(0, 3) * np.sort(rng.uniform(0.05, 1, 3))[::-1]
                signed.append(real | key | {"moments": rng.normal(real["moments"], SPREAD)})
                surfaces.append(key | surface)
                facts = {"geometry": key["key"], "look": looks[rng.integers(len(looks))]}
                facts |= {"size_mm": sides.tolist(), "volume_mm3": rng.random() * sides.prod()}
                facts |= {"triangles": 4, "unit_mm": 1.0, "unit_declared": False}
                outcomes[name] = outcome._replace(facts=facts | {"left_out": [], "parts": []})
            yield batch._replace(
                outcomes=outcomes,
                signatures=job.store.signatures.write_rows(METHOD, signed),
                surfaces=job.store.surfaces.write_rows(METHOD, surfaces),
            )

    return patch("vnn.pipelines.steps.ingest.map_files", skip)


def vectors_of(rows: pa.Table, seed: int = 0) -> np.ndarray:
    """Noise about a centre for each class. The i-th axis has variance 1/i."""
    centres = np.random.default_rng(seed).standard_normal((made_up.CLASSES, GENERAL_SIZE), "f4")
    vectors = np.random.default_rng().standard_normal((len(rows), GENERAL_SIZE), np.float32)
    numbers = np.array([made_up.number_of(name) for name in rows["id"].to_pylist()])
    vectors += centres[numbers % made_up.CLASSES]
    vectors *= np.arange(1, GENERAL_SIZE + 1, dtype=np.float32) ** -0.5
    return unit(vectors)


def make_up_descriptors(store: Store) -> StoredModel:
    """For the shapes that lack one. The model then passes for having been fitted to them all."""
    model, shapes, table = lineage.current_model(store), readable_items(store), store.descriptors
    assert model
    lacking, files = table.lacking(model.descriptors, shapes), []
    for start in range(0, len(lacking), ROWS_PER_FILE):
        rows = lacking[start : start + ROWS_PER_FILE]
        vectors = pa.FixedSizeListArray.from_arrays(vectors_of(rows).ravel(), GENERAL_SIZE)
        columns = {field.name: pa.nulls(len(rows), field.type) for field in table.spec.schema}
        columns |= {"key": rows["key"], "general": vectors}
        files += table.write_file(model.descriptors, [pa.table(columns, table.spec.schema)])
    table.append(files)
    table.key_lists.save()
    update_model(store, model.id, sample=sample_of(shapes["key"]))
    return model
