"""From stored views to stored features and descriptors: the work of one actor."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vnn_core.hardware import device_name, usable_device
from vnn_core.models.model import Model
from vnn_core.store import arrays
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.keys import Encoding
from vnn_core.store.parquet import DataFile, RowRef
from vnn_core.store.registry import load_model
from vnn_core.store.store import Store

STEPS_AT_ONCE = {"cpu": 2, "cuda": 8}  # one is encoded while the others are read or described


class Chunk(NamedTuple):
    """One call's work. `refs` point into `views` if it must encode, else into `features`."""

    encode: bool
    keys: list[str]
    refs: list[RowRef]


class Written(NamedTuple):
    shapes: int
    features: list[DataFile]
    descriptors: list[DataFile]
    device: str


class Job(NamedTuple):
    encoding: Encoding
    model_id: str | None  # holds the encoder's weights, if those were tuned
    descriptors: str | None  # the partition to describe the shapes into, if any


class Embedder:
    """Loads the encoder and the model once, when it first needs them. Calls may overlap."""

    def __init__(
        self, store: Store, job: Job, gpu: bool = False, threads: int | None = None
    ) -> None:
        self.store, self.threads = store, threads
        self.device, self._device_name = usable_device(gpu), device_name(gpu)
        self.encoding, self.model_id, self.descriptors = job
        self.shelf = StoreShelf(store.root, writer=True)
        self._steps = ThreadPoolExecutor(STEPS_AT_ONCE[self.device])
        self._on_device = threading.Lock()

    @cached_property
    def model(self) -> Model | None:
        return load_model(self.store, self.model_id) if self.model_id else None

    @cached_property
    def encoder(self) -> Callable[[np.ndarray, int], np.ndarray]:
        from vnn_core.models.encoders import open_encoder

        return open_encoder(
            self.encoding.encoder, self.model, self.threads, self.device, self.shelf
        )

    def keep_encoder(self, for_gpu: bool) -> None:
        """Put the encoder's files in the store, so that no actor and no server asks the hub."""
        from vnn_core.models.encoders import keep_encoder

        keep_encoder(self.encoding.encoder, self.model, self.shelf, on_torch=for_gpu)

    def __call__(self, chunk: Chunk) -> Written:
        store, written = self.store, Written(len(chunk.keys), [], [], self._device_name)
        steps = self._in_steps(chunk) if chunk.encode else [chunk]
        features, descriptors = zip(*self._steps.map(self._step, steps), strict=True)
        if chunk.encode:
            rows = pa.concat_tables(features)
            written.features.extend(store.features.write_file(self.encoding.partition, [rows]))
        if self.descriptors and self.model_id:
            rows = pa.concat_tables(descriptors)
            written.descriptors.extend(store.descriptors.write_file(self.descriptors, [rows]))
        return written

    def _in_steps(self, chunk: Chunk) -> list[Chunk]:
        from vnn_core.models.encoding import VIEWS_AT_ONCE

        size = max(1, VIEWS_AT_ONCE[self.device] // len(self.encoding.views))
        parts = [slice(start, start + size) for start in range(0, len(chunk.keys), size)]
        return [Chunk(True, chunk.keys[part], chunk.refs[part]) for part in parts]

    def _step(self, step: Chunk) -> tuple[pa.Table | None, pa.Table | None]:
        """Its new rows of features and of descriptors."""
        store, feature_rows, descriptor_rows = self.store, None, None
        if step.encode:
            features = self._encode(arrays.read_views(store, step.refs, self.encoding.views))
            feature_rows = arrays.feature_rows(store, self.encoding.partition, step.keys, features)
        else:
            features = arrays.read_features(store, step.refs)
        if self.descriptors and self.model and self.model_id:
            spaces = self.model.describe(features)
            descriptor_rows = arrays.descriptor_rows(
                store, self.model_id, self.descriptors, step.keys, spaces
            )
        return feature_rows, descriptor_rows

    def _encode(self, views: np.ndarray) -> np.ndarray:
        with self._on_device:
            features = self.encoder(views.reshape(-1, *views.shape[2:]), views.shape[1])
        return features.reshape(*views.shape[:2], -1)
