"""Stored views as PNG files."""

import io
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np
from PIL import Image

from vnn_core.search.arguments import NotFound
from vnn_core.store.arrays import read_views
from vnn_core.store.columns import Column
from vnn_core.store.parquet import RowRef
from vnn_core.store.store import Store

SHAPES_KEPT = 4  # whoever turns a shape asks for all its views at once


class Pictures:
    """The views under each of `looks`, which are in colour where a shape has any."""

    def __init__(self, store: Store, recipe: str, looks: Column) -> None:
        self._store, self._locate = store, partial(store.views.locate, recipe, looks)
        self._refs = self._locate()
        self._views = lru_cache(SHAPES_KEPT)(self._read)

    def png(self, look: str, view: int) -> bytes:
        if view >= len(views := self._views(look)):
            raise NotFound("no such picture")
        picture = io.BytesIO()
        Image.fromarray(views[view]).save(picture, "PNG", compress_level=1)
        return picture.getvalue()

    def _read(self, look: str) -> np.ndarray:
        with suppress(FileNotFoundError):
            return read_views(self._store, [self._ref(look)])[0]
        self._refs = self._locate()  # a vacuum has merged the file into another
        return read_views(self._store, [self._ref(look)])[0]

    def _ref(self, look: str) -> RowRef:
        if look not in self._refs:
            raise NotFound("no such picture")
        return self._refs[look]
