"""Stored views as PNG files."""

import io
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import TypeVar

from PIL import Image

from vnn_core.service.shelf import NotFound
from vnn_core.store.arrays import read_views
from vnn_core.store.columns import Column
from vnn_core.store.parquet import RowRef
from vnn_core.store.store import Store
from vnn_core.store.table import Row

SHAPES_KEPT = 4  # whoever turns a shape asks for all its views at once

Result = TypeVar("Result")


class Pictures:
    def __init__(self, store: Store, recipe: str, keys: Column) -> None:
        self._store, self._locate = store, partial(store.views.locate, recipe, keys)
        self._refs = self._locate()
        self._views = lru_cache(SHAPES_KEPT)(partial(self._read, partial(read_views, store)))

    def png(self, key: str, view: int) -> bytes:
        if view >= len(views := self._views(key)[0]):
            raise NotFound("no such picture")
        picture = io.BytesIO()
        Image.fromarray(views[view]).save(picture, "PNG", compress_level=1)
        return picture.getvalue()

    def measures(self, key: str) -> Row:
        """What was noted about a mesh as it was drawn."""
        take = partial(self._store.views.take, columns=["dimensions", "faces"])
        return self._read(take, key).to_pylist()[0]

    def _read(self, read: Callable[[list[RowRef]], Result], key: str) -> Result:
        with suppress(FileNotFoundError):
            return read([self._ref(key)])
        self._refs = self._locate()  # a vacuum has merged the file into another
        return read([self._ref(key)])

    def _ref(self, key: str) -> RowRef:
        if key not in self._refs:
            raise NotFound("no such picture")
        return self._refs[key]
