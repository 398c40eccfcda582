"""Ray Data actors that write the features and descriptors which the store lacks."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vnn.pipelines.cluster import connect
from vnn.pipelines.commits import committing
from vnn.pipelines.runs import current_run, progress
from vnn_core.models.config import ModelSpec
from vnn_core.models.model import Model
from vnn_core.photos.config import PICTURES
from vnn_core.store import arrays
from vnn_core.store.keys import Encoding, views_partition
from vnn_core.store.parquet import DataFile, RowRef
from vnn_core.store.registry import load_model
from vnn_core.store.store import Store

VIEWS_PER_FILE = {"cpu": 1536, "cuda": 24576}  # some seconds of an actor's work
SIGLIP_COST = 8  # in views of the default encoder
DESCRIPTORS_PER_FILE = 2048


class Chunk(NamedTuple):
    """One call's work. `refs` point into `views` if it must encode, else into `features`."""

    encode: bool
    keys: list[str]
    refs: list[RowRef]


class Written(NamedTuple):
    shapes: int
    features: list[DataFile]
    descriptors: list[DataFile]


class Job(NamedTuple):
    encoding: Encoding
    model_id: str | None  # holds the encoder's weights, if those were tuned
    describe: bool


class Embedder:
    """Loads the encoder and the model once, when it first needs them."""

    def __init__(self, store: Store, job: Job, device: str) -> None:
        self.store, self.device = store, device
        self.encoding, self.model_id, self.describe = job

    @cached_property
    def model(self) -> Model | None:
        return load_model(self.store, self.model_id) if self.model_id else None

    @cached_property
    def encoder(self) -> Callable[[np.ndarray], np.ndarray]:
        from vnn_core.photos.encoders import open_encoder

        return open_encoder(self.encoding.encoder, self.model, threads=1, device=self.device)

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, list[str]]:
        encode, keys, refs = json.loads(batch["item"][0])
        written = self._embed(Chunk(encode, keys, [RowRef(*ref) for ref in refs]))
        return {"written": [json.dumps(written)]}

    def _embed(self, chunk: Chunk) -> Written:
        store, written = self.store, Written(len(chunk.keys), [], [])
        if chunk.encode:
            features = np.concatenate(list(self._encode(chunk.refs)))
            part = self.encoding.partition
            rows = arrays.feature_rows(store, part, chunk.keys, features)
            written.features.extend(store.features.write_file(part, [rows]))
        else:
            features = arrays.read_features(store, chunk.refs)
        if self.describe and self.model and self.model_id:
            spaces = self.model.describe(features)
            rows = arrays.descriptor_rows(store, self.model_id, chunk.keys, spaces)
            written.descriptors.extend(store.descriptors.write_file(self.model_id, [rows]))
        return written

    def _encode(self, refs: list[RowRef]) -> Iterator[np.ndarray]:
        from vnn_core.models.encoding import VIEWS_AT_ONCE

        step = max(1, VIEWS_AT_ONCE[self.device] // len(self.encoding.views))
        for start in range(0, len(refs), step):
            views = arrays.read_views(self.store, refs[start : start + step])[
                :, self.encoding.views
            ]
            features = self.encoder(views.reshape(-1, *views.shape[2:]))
            yield features.reshape(*views.shape[:2], -1)


def embed_keys(keys: Sequence[str], spec: ModelSpec, model_id: str | None = None) -> None:
    """Give these rendered shapes features and, with a model, descriptors."""
    _fill(keys, Job(Encoding(spec.render, spec.encoder), model_id, describe=bool(model_id)))


def encode_keys(keys: Sequence[str], encoding: Encoding, model_id: str) -> None:
    """Give these stored photos or shapes one kind of features, for a model's photo search."""
    _fill(keys, Job(encoding, model_id, describe=False))


def _fill(keys: Sequence[str], job: Job) -> None:
    run = current_run()
    store = run.store
    run.counts.update(encoded=0)
    features = store.features.locate(job.encoding.partition)
    done = store.descriptors.locate(job.model_id) if job.describe and job.model_id else features
    missing = set(keys) - done.keys()
    if not missing:
        return
    views = store.views.locate(views_partition(job.encoding.recipe))
    to_encode = {key: views[key] for key in missing if key not in features}
    to_describe = {key: features[key] for key in missing if key in features}

    def commit(results: list[Written]) -> None:
        store.features.append([file for result in results for file in result.features])
        store.descriptors.append([file for result in results for file in result.descriptors])

    phase = "encode" if to_encode else "describe"
    unit = "photo" if job.encoding.recipe == PICTURES else "shape"
    with run.phase(phase), progress(phase, len(missing), unit) as bar:
        for written in committing(_run_actors(to_encode, to_describe, job), commit):
            bar.update(written.shapes)
            run.counts["encoded"] += sum(file.rows for file in written.features)
            run.counts["described"] += sum(file.rows for file in written.descriptors)


def _run_actors(
    to_encode: dict[str, RowRef], to_describe: dict[str, RowRef], job: Job
) -> Iterator[Written]:
    capacity = connect()
    import ray.data

    from vnn.pipelines.datasets import quiet_ray_data

    quiet_ray_data()
    device = "cuda" if capacity.gpus and to_encode else "cpu"
    slots = capacity.gpus if device == "cuda" else capacity.cpus
    cost = len(job.encoding.views) * (1 if job.encoding.encoder else SIGLIP_COST)
    most = max(1, VIEWS_PER_FILE[device] // cost)
    even = max(4, -(-len(to_encode) // (4 * slots)))
    chunks = [
        *_chunks(True, to_encode, min(most, even)),
        *_chunks(False, to_describe, DESCRIPTORS_PER_FILE),
    ]
    # Actors fetch their own rows, so no reading task competes with them for a CPU.
    dataset = ray.data.from_items(list(map(json.dumps, chunks)), override_num_blocks=len(chunks))
    results = dataset.map_batches(
        Embedder,
        fn_constructor_args=(current_run().store, job, device),
        compute=ray.data.ActorPoolStrategy(
            size=min(slots, len(chunks)), max_tasks_in_flight_per_actor=1
        ),
        num_cpus=1,
        num_gpus=int(device == "cuda"),
    )
    for row in results.iter_rows():
        shapes, *tables = json.loads(row["written"])
        yield Written(shapes, *([DataFile(*file) for file in files] for files in tables))


def _chunks(encode: bool, refs: dict[str, RowRef], size: int) -> Iterator[Chunk]:
    keys = sorted(refs, key=refs.__getitem__)
    for start in range(0, len(keys), size):
        chunk = keys[start : start + size]
        yield Chunk(encode, chunk, [refs[key] for key in chunk])
