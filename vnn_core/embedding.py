"""From stored views to stored features and descriptors: the work of one actor."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vnn_core.models.model import Model
from vnn_core.store import arrays
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.keys import Encoding
from vnn_core.store.parquet import DataFile, RowRef
from vnn_core.store.registry import load_model
from vnn_core.store.store import Store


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
    descriptors: str | None  # the partition to describe the shapes into, if any


class Embedder:
    """Loads the encoder and the model once, when it first needs them."""

    def __init__(self, store: Store, job: Job, device: str, threads: int | None) -> None:
        self.store, self.device, self.threads = store, device, threads
        self.encoding, self.model_id, self.descriptors = job
        self.shelf = StoreShelf(store.root, writer=True)

    @cached_property
    def model(self) -> Model | None:
        return load_model(self.store, self.model_id) if self.model_id else None

    @cached_property
    def encoder(self) -> Callable[[np.ndarray], np.ndarray]:
        from vnn_core.models.encoders import open_encoder

        return open_encoder(
            self.encoding.encoder, self.model, self.threads, self.device, self.shelf
        )

    def keep_encoder(self) -> None:
        """Put the encoder's files in the store, so that no actor and no server asks the hub."""
        from vnn_core.models.encoders import keep_encoder

        keep_encoder(self.encoding.encoder, self.model, self.shelf, on_torch=self.device != "cpu")

    def __call__(self, chunk: Chunk) -> Written:
        store, written = self.store, Written(len(chunk.keys), [], [])
        if chunk.encode:
            features = np.concatenate(list(self._encode(chunk.refs)))
            part = self.encoding.partition
            rows = arrays.feature_rows(store, part, chunk.keys, features)
            written.features.extend(store.features.write_file(part, [rows]))
        else:
            features = arrays.read_features(store, chunk.refs)
        if self.descriptors and self.model and self.model_id:
            spaces = self.model.describe(features)
            rows = arrays.descriptor_rows(
                store, self.model_id, self.descriptors, chunk.keys, spaces
            )
            written.descriptors.extend(store.descriptors.write_file(self.descriptors, [rows]))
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
