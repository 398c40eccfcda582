"""Single queries against one release. No Ray; and no model until a file or words are the query."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypedDict

import numpy as np
import pyarrow.compute as pc

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import Fetched, fetch_file
from vnn_core.catalogs.names import is_image
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.migration import open_store
from vnn_core.models.model import Model
from vnn_core.photos.index import PhotoIndex, not_multimodal
from vnn_core.retrieval.index import Index
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.keys import photo_encodings
from vnn_core.store.registry import load_model
from vnn_core.store.releases import Release, require_release
from vnn_core.store.store import Store

if TYPE_CHECKING:
    from vnn_core.models.encoding import ViewEncoder


class Hit(TypedDict):
    id: str
    catalog: str
    label: str | None
    score: float


class Searcher:
    """Answers from a given release, or the one that was current when it was made."""

    def __init__(
        self, store: Store | str | os.PathLike[str], release: Release | None = None
    ) -> None:
        self.store = store if isinstance(store, Store) else open_store(store)
        self.release = release or require_release(self.store)
        self.index = Index(self.store, self.release.index)
        self._shelf = StoreShelf(self.store.root)
        self._encoding = threading.Lock()  # bounds the memory of the encoders, in a server

    @cached_property
    def model(self) -> Model:
        return load_model(self.store, self.release.model)

    @cached_property
    def encoder(self) -> ViewEncoder:
        from vnn_core.models.encoding import ViewEncoder

        return ViewEncoder(self.model.spec.encoder, self.model.encoder_weights, shelf=self._shelf)

    @cached_property
    def photo_index(self) -> PhotoIndex:
        return PhotoIndex(self.index, self.model)

    @property
    def can_search_photos(self) -> bool:
        return self.index.manifest.photos is not None

    @property
    def can_search_text(self) -> bool:
        return "meanings" in self.index.manifest.spaces

    def search(
        self,
        query: str | os.PathLike[str],
        k: int = 10,
        catalog: str | None = None,
        label: str | None = None,
        up: Axis | None = None,
    ) -> list[Hit]:
        """The `k` shapes most like a mesh or photo or, if there is no such file, a stored id."""
        query, allowed = os.fspath(query), self.index.mask(catalog, label)
        if Location.parse(query).is_file():
            if is_image(query):
                return self.photo_hits(fetch_file(query).data, k, allowed)
            vector = self.mesh_vector(fetch_file(query), up)
        else:
            vector = self.index.vectors.vectors(np.array([self.find(query, catalog)]))[0]
        return self.hits(vector, k, allowed)

    def search_text(
        self, words: str, k: int = 10, catalog: str | None = None, label: str | None = None
    ) -> list[Hit]:
        """The `k` shapes that a few English words describe best."""
        return self.text_hits(words, k, self.index.mask(catalog, label))

    def find(self, query: str, catalog: str | None = None) -> int:
        """The index row of `ID` or `CATALOG:ID`. Where several catalogs have it, `catalog`'s."""
        owners = self._owners(query)
        named, _, rest = query.partition(":")
        if not owners and named in self.index.catalogs:
            owners, catalog = {c: row for c, row in self._owners(rest).items() if c == named}, named
        if not owners:
            raise VnnError("no such file, and no shape with this id")
        if catalog is not None and catalog in owners:
            return owners[catalog]
        if len(owners) > 1:
            choices = " or ".join(f"{name}:{query}" for name in owners)
            raise VnnError(f"several catalogs have this id: ask for {choices}")
        return next(iter(owners.values()))

    def mesh_vector(self, fetched: Fetched, up: Axis | None = None) -> np.ndarray:
        """A mesh's search vector. With no `up`, in the pose that the stored shapes fit best."""
        from vnn_core.ingest import draw
        from vnn_core.retrieval.poses import query_vector

        drawing = partial(draw, fetched, fetched.mesh(), self.model.spec.render)
        return query_vector(drawing, up, self.encoder, self.model, self.index.vectors)

    def hits(self, vector: np.ndarray, k: int, allowed: np.ndarray | None = None) -> list[Hit]:
        ranking = self.model.spec.ranking
        [(rows, scores)] = self.index.vectors.ranked(vector[None], _checked(k), ranking, allowed)
        return self._hits(rows, scores)

    def photo_hits(self, data: bytes, k: int, allowed: np.ndarray | None = None) -> list[Hit]:
        """For the bytes of a picture, in the catalogs that can be searched by photo."""
        from vnn_core.rendering.pictures import read_picture

        index, picture = self.photo_index, read_picture(data)[None]
        with self._encoding:
            features = [encode(picture)[0] for encode in self._photo_encoders]
        return self._hits(*index.by_photo(features, _checked(k), allowed))

    def text_hits(self, words: str, k: int, allowed: np.ndarray | None = None) -> list[Hit]:
        """For a few words, in the multimodal catalogs."""
        if not self.can_search_text:
            raise not_multimodal()
        with self._encoding:
            vector = self._words(words)
        return self._hits(*self.photo_index.by_words(vector, _checked(k), allowed))

    @cached_property
    def _photo_encoders(self) -> list[Callable[[np.ndarray], np.ndarray]]:
        from vnn_core.models.encoders import open_encoder

        spec = self.model.spec
        return [
            self.encoder
            if encoder == spec.encoder
            else open_encoder(encoder, self.model, shelf=self._shelf)
            for _, encoder in photo_encodings(spec, self.photo_index.contents.config)
        ]

    @cached_property
    def _words(self) -> Callable[[str], np.ndarray]:
        from vnn_core.models.siglip import SiglipWords

        return SiglipWords(self._shelf)

    def _hits(self, rows: np.ndarray, scores: np.ndarray) -> list[Hit]:
        items = self.index.items.select(["id", "catalog", "label"]).take(rows).to_pylist()
        return [
            Hit(id=item["id"], catalog=item["catalog"], label=item["label"], score=round(score, 6))
            for item, score in zip(items, scores.tolist(), strict=True)
        ]

    def _owners(self, shape_id: str) -> dict[str, int]:
        items = self.index.items
        rows = pc.indices_nonzero(pc.equal(items["id"], shape_id)).to_pylist()
        return {items["catalog"][row].as_py(): row for row in rows}


def _checked(k: int) -> int:
    if k < 1:
        raise VnnError("k must be at least 1")
    return k
