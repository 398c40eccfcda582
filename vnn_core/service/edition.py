"""One release, loaded and warm. A request uses one edition from start to end."""

import io
from functools import partial

import numpy as np
from PIL import Image

from vnn_core.axes import Axis
from vnn_core.errors import VnnError
from vnn_core.searcher import Hit, Searcher
from vnn_core.service import uploads
from vnn_core.service.config import ServiceConfig
from vnn_core.service.downloads import Downloads
from vnn_core.service.pictures import Pictures
from vnn_core.service.shelf import Shelf
from vnn_core.service.workers import Workers
from vnn_core.store.releases import Release
from vnn_core.store.store import Store

Mask = np.ndarray | None


class Edition:
    def __init__(self, store: Store, release: Release, config: ServiceConfig) -> None:
        self.release, self.searcher = release, Searcher(store, release)
        self.view_count = self.searcher.model.spec.render.view_count
        self.can_search_photos = self.searcher.can_search_photos
        self.can_search_text = self.searcher.can_search_text
        self.shelf = Shelf(self.searcher.index)
        self.pictures = Pictures(store, release.recipe, self.searcher.index.items["key"])
        self.downloads = Downloads(store)
        self._workers = Workers(
            partial(uploads.warm_searcher, store, release), config.workers, config.upload_seconds
        )
        self._warm_up()

    def like_shape(self, row: int, k: int, allowed: Mask) -> list[Hit]:
        [vector] = self.searcher.index.vectors.vectors(np.array([row]))
        return self.searcher.hits(vector, k, allowed)

    def like_mesh(
        self, data: bytes, name: str, up: Axis | None, k: int, allowed: Mask
    ) -> list[Hit]:
        vector = self._workers.run(uploads.mesh_vector, data, name, up)
        return self.searcher.hits(vector, k, allowed)

    def like_photo(self, data: bytes, k: int, allowed: Mask) -> list[Hit]:
        bitmap = self._workers.run(uploads.bitmap, data)
        return self.searcher.photo_hits(bitmap, k, allowed)

    def like_text(self, words: str, k: int, allowed: Mask) -> list[Hit]:
        if not words.strip():
            raise VnnError("there are no words to search for")
        return self.searcher.text_hits(words, k, allowed)

    def _warm_up(self) -> None:
        self.like_shape(0, 1, None)
        if self.can_search_photos:
            picture = io.BytesIO()
            Image.radial_gradient("L").save(picture, "PNG")
            self.like_photo(picture.getvalue(), 1, None)
        if self.can_search_text:
            self.like_text("a chair", 1, None)
