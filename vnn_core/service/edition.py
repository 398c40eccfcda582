"""One release, loaded and warm. A request uses one edition from start to end."""

import io
from dataclasses import replace
from functools import partial

import pyarrow as pa
from PIL import Image

from vnn_core.axes import Axis
from vnn_core.rendering.recipe import THUMBNAIL_VIEW
from vnn_core.search.examples import Example
from vnn_core.search.meanings import Photo
from vnn_core.searcher import Searcher
from vnn_core.service import replies, uploads
from vnn_core.service.config import ServiceConfig
from vnn_core.service.downloads import Downloads
from vnn_core.service.pictures import Pictures
from vnn_core.service.workers import Workers
from vnn_core.store.releases import Release
from vnn_core.store.store import Store


class Edition:
    def __init__(self, store: Store, release: Release, config: ServiceConfig) -> None:
        self.release, self.searcher = release, Searcher(store, release)
        self.view_count = self.searcher.model.spec.render.view_count
        self.catalogs = _summaries(self.searcher)
        self.pictures = Pictures(store, release.recipe, self.searcher.index.items["look"])
        self.downloads = Downloads(store)
        self._workers = Workers(
            partial(uploads.warm_searcher, store, release), config.workers, config.upload_seconds
        )
        self._warm_up()

    def read_mesh(self, data: bytes, name: str, up: Axis | None, unit: float | None) -> Example:
        return replace(self._workers.run(uploads.example, data, name, up, unit), path=name)

    def read_photo(self, data: bytes) -> Photo:
        return Photo(self.searcher, self._workers.run(uploads.bitmap, data))

    def picture_path(self, row: int, view: int = THUMBNAIL_VIEW) -> str:
        """The recipe is there for caches: with it, the path fixes the pixels."""
        look = self.searcher.index.items["look"][row].as_py()
        return f"/api/pictures/{look}/{view}?recipe={self.release.recipe}"

    def _warm_up(self) -> None:
        searcher = self.searcher
        searcher.answer(searcher.signal([Example.stored(searcher, 0)]), 1, None)
        uploads.warm_verifier(searcher)
        searcher.search_text("a chair", 1)
        if searcher.can_search_photos:
            picture = io.BytesIO()
            Image.radial_gradient("L").save(picture, "PNG")
            searcher.answer(self.read_photo(picture.getvalue()), 1, None)


def _summaries(searcher: Searcher) -> list[replies.CatalogSummary]:
    files = searcher.index.items.select(["catalog", "label"]).filter(pa.array(searcher.is_file))
    counts = files.group_by(["catalog", "label"]).aggregate([([], "count_all")])
    summaries = {
        name: replies.CatalogSummary(name=name, multimodal=name in searcher.multimodal)
        for name in searcher.index.catalogs
    }
    for count in counts.sort_by("label").to_pylist():
        summaries[count["catalog"]].shapes += count["count_all"]
        if count["label"]:
            summaries[count["catalog"]].labels[count["label"]] = count["count_all"]
    return list(summaries.values())
