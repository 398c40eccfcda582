"""Stored views as PNG files."""

import io
from functools import lru_cache

from PIL import Image

from vnn_core.service.shelf import NotFound
from vnn_core.store.arrays import read_views
from vnn_core.store.store import Store
from vnn_core.store.table import Row

SHAPES_KEPT = 4  # whoever turns a shape asks for all its views at once


class Pictures:
    def __init__(self, store: Store, recipe: str, keys: list[str]) -> None:
        located = store.views.locate(recipe)
        self._store = store
        self._refs = {key: located[key] for key in keys}
        self._views = lru_cache(SHAPES_KEPT)(lambda ref: read_views(store, [ref])[0])

    def png(self, key: str, view: int) -> bytes:
        if key not in self._refs or view >= len(views := self._views(self._refs[key])):
            raise NotFound("no such picture")
        picture = io.BytesIO()
        Image.fromarray(views[view]).save(picture, "PNG", compress_level=1)
        return picture.getvalue()

    def measures(self, key: str) -> Row:
        """What was noted about a mesh as it was drawn."""
        return self._store.views.take([self._refs[key]], ["dimensions", "faces"]).to_pylist()[0]
