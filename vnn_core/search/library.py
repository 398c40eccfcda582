"""One release, open for queries. Each part of it is loaded when a query first needs it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import cached_property, partial
from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from vnn_core.duplicates.verifier import Verifier
from vnn_core.migration import open_store
from vnn_core.models.model import Model
from vnn_core.photos.index import PhotoIndex
from vnn_core.retrieval.glances import Describer
from vnn_core.retrieval.index import Index
from vnn_core.search.colours import Palettes
from vnn_core.search.filters import Filters
from vnn_core.search.grouping import Models, kinship_of
from vnn_core.search.signal import Mask
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.keys import photo_encodings
from vnn_core.store.registry import load_model
from vnn_core.store.releases import Release, require_release
from vnn_core.store.store import Store
from vnn_core.store.table import Row

if TYPE_CHECKING:
    from vnn_core.geometry.probes import Probe
    from vnn_core.models.encoding import ViewEncoder
    from vnn_core.retrieval.texts import TextIndex


class Library:
    def __init__(
        self, store: Store | str | os.PathLike[str], release: Release | None = None
    ) -> None:
        self.store = store if isinstance(store, Store) else open_store(store)
        self.release = release or require_release(self.store)
        self.index = Index(self.store, self.release.index)
        self.encoding = threading.Lock()  # bounds the memory of the encoders, in a server
        self._shelf = StoreShelf(self.store.root)

    @cached_property
    def model(self) -> Model:
        return load_model(self.store, self.release.model)

    @cached_property
    def encoder(self) -> ViewEncoder:
        from vnn_core.models.encoding import ViewEncoder

        return ViewEncoder(self.model.spec.encoder, self.model.encoder_weights, shelf=self._shelf)

    @cached_property
    def describer(self) -> Describer:
        return Describer(self.encoder, self.model, self.index)

    @cached_property
    def photo_index(self) -> PhotoIndex:
        return PhotoIndex(self.index, self.model)

    @cached_property
    def photo_encoders(self) -> list[Callable[[np.ndarray], np.ndarray]]:
        from vnn_core.models.encoders import open_encoder

        spec, contents = self.model.spec, self.photo_index.contents
        return [
            self.encoder
            if encoder == spec.encoder
            else open_encoder(encoder, self.model, shelf=self._shelf)
            for _, encoder in photo_encodings(spec, contents.config, contents.siglip)
        ]

    @cached_property
    def word_encoder(self) -> Callable[[str], np.ndarray]:
        from vnn_core.models.siglip import SiglipWords

        return SiglipWords(self.photo_index.contents.siglip, self._shelf)

    @cached_property
    def texts(self) -> TextIndex:
        from vnn_core.retrieval.texts import TextIndex

        return TextIndex(self.store, self.index.manifest.texts, self.index.items)

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.store, self.index.items)

    @cached_property
    def palettes(self) -> Palettes:
        return Palettes(self.store, self.release.recipe)

    @cached_property
    def filters(self) -> Filters:
        return Filters(self.index.items)

    @cached_property
    def models(self) -> Models:
        return Models(self.index.items, partial(kinship_of, self.verifier))

    @property
    def is_file(self) -> np.ndarray:
        """A mask of the items that are whole files, and no parts."""
        return self.verifier.is_file

    @property
    def can_search_photos(self) -> bool:
        return self.index.manifest.photos is not None

    @property
    def multimodal(self) -> tuple[str, ...]:
        """The catalogs in which words also match what a shape looks like."""
        photos = self.index.manifest.photos
        return photos.multimodal if photos else ()

    def has(self, column: str) -> bool:
        """Whether any item has a value there. After an upgrade, none has `geometry` yet."""
        return self.index.items[column].null_count < len(self.index.items)

    def vector_of_match(self, probe: Probe) -> np.ndarray | None:
        """A stored match has the probe's shape, in the pose that the catalog gave it."""
        rows = list(self.verifier.matches(probe))
        return self.index.vectors.vectors(np.array(rows[:1]))[0] if rows else None

    def items(self, rows: np.ndarray | list[int]) -> list[Row]:
        return self.index.items.take(np.asarray(rows, np.int64)).to_pylist()

    def parts_of(self, row: int) -> list[int]:
        """The rows of a file's parts, which follow its own."""
        after = range(row + 1, len(self.is_file)) if self.is_file[row] else ()
        return list(takewhile(lambda at: not self.is_file[at], after))

    def files_in(self, allowed: Mask) -> np.ndarray:
        return self.is_file if allowed is None else self.is_file & allowed

    def catalogs_in(self, allowed: Mask) -> list[str]:
        spans = self._catalog_spans.items()
        return [name for name, span in spans if allowed is None or allowed[span].any()]

    @cached_property
    def _catalog_spans(self) -> dict[str, slice]:
        """The items lie catalog by catalog."""
        names, counts = pc.value_counts(self.index.items["catalog"]).flatten()
        ends = np.cumsum(counts).tolist()
        return dict(zip(names.to_pylist(), map(slice, [0, *ends], ends), strict=True))
