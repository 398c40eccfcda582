"""Ray Data actors that write the features and descriptors which the store lacks."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from vnn.pipelines.cluster import connect, is_quick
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
FEWEST_ROUNDS = 3
SIGLIP_COST = 8  # in views of the default encoder
DESCRIPTORS_PER_FILE = 2048
SECONDS_PER_VIEW, SECONDS_PER_DESCRIPTOR = 0.025, 0.002  # roughly, on one core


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

    def __init__(self, store: Store, job: Job, device: str, threads: int | None) -> None:
        self.store, self.device, self.threads = store, device, threads
        self.encoding, self.model_id, self.describe = job

    @cached_property
    def model(self) -> Model | None:
        return load_model(self.store, self.model_id) if self.model_id else None

    @cached_property
    def encoder(self) -> Callable[[np.ndarray], np.ndarray]:
        from vnn_core.photos.encoders import open_encoder

        return open_encoder(self.encoding.encoder, self.model, self.threads, self.device)

    def __call__(self, chunk: Chunk) -> Written:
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
        for written in committing(_embed(to_encode, to_describe, job), commit):
            bar.update(written.shapes)
            run.counts["encoded"] += sum(file.rows for file in written.features)
            run.counts["described"] += sum(file.rows for file in written.descriptors)


def _embed(
    to_encode: dict[str, RowRef], to_describe: dict[str, RowRef], job: Job
) -> Iterator[Written]:
    store = current_run().store
    cost = len(job.encoding.views) * (1 if job.encoding.encoder else SIGLIP_COST)

    def chunks(device: str, slots: int) -> list[Chunk]:
        """Of equal size, in whole rounds, so that all the actors end together."""
        rounds = math.ceil(cost * len(to_encode) / VIEWS_PER_FILE[device] / slots)
        size = math.ceil(len(to_encode) / max(FEWEST_ROUNDS, rounds) / slots) or 1
        return [*_chunks(True, to_encode, size), *_chunks(False, to_describe, DESCRIPTORS_PER_FILE)]

    seconds = SECONDS_PER_VIEW * cost * len(to_encode) + SECONDS_PER_DESCRIPTOR * len(to_describe)
    if is_quick(seconds):
        return map(Embedder(store, job, "cpu", threads=None), chunks("cpu", 1))
    capacity = connect()
    from vnn.pipelines.datasets import map_on_actors

    device = "cuda" if capacity.gpus and to_encode else "cpu"
    slots = capacity.gpus if device == "cuda" else capacity.cpus
    embedder = partial(Embedder, store, job, device, threads=1)
    return map_on_actors(embedder, chunks(device, slots), slots, int(device == "cuda"))


def _chunks(encode: bool, refs: dict[str, RowRef], size: int) -> Iterator[Chunk]:
    keys = sorted(refs, key=refs.__getitem__)
    for start in range(0, len(keys), size):
        chunk = keys[start : start + size]
        yield Chunk(encode, chunk, [refs[key] for key in chunk])
