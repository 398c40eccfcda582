"""One release, loaded and warm. A request uses one edition from start to end."""

import io
from functools import lru_cache, partial

import pyarrow as pa
from PIL import Image

from vnn_core.axes import Axis
from vnn_core.duplicates.comparison import Comparison, Loaded
from vnn_core.errors import VnnError
from vnn_core.rendering.recipe import THUMBNAIL_VIEW
from vnn_core.search.arguments import NotFound
from vnn_core.search.examples import Example
from vnn_core.search.fields import FIELDS, Numbers
from vnn_core.search.meanings import Photo
from vnn_core.search.results import shape_of
from vnn_core.searcher import Clue, Searcher
from vnn_core.service import replies, uploads
from vnn_core.service.config import ServiceConfig
from vnn_core.service.downloads import Downloads
from vnn_core.service.kept import Upload
from vnn_core.service.pictures import Pictures
from vnn_core.service.uploads import Sent
from vnn_core.service.workers import Workers
from vnn_core.store.releases import Release
from vnn_core.store.store import Store

PHOTOS_READY = 16  # kept photos that need no encoding again


class Edition:
    def __init__(self, store: Store, release: Release, config: ServiceConfig) -> None:
        self.release, self.searcher = release, Searcher(store, release)
        self.view_count = self.searcher.model.spec.render.view_count
        self.catalogs = _summaries(self.searcher)
        self.pictures = Pictures(store, release.recipe, self.searcher.index.items["look"])
        self.downloads = Downloads(store)
        sample = self.searcher.index.items.slice(0, 1)
        self.measures = [name for name, of in FIELDS.items() if isinstance(of(sample), Numbers)]
        self._space = self.searcher.index.manifest.spaces["search"].key
        self._photo = lru_cache(PHOTOS_READY)(partial(Photo, self.searcher))
        self._workers = Workers(
            uploads.warm_up, config.workers, config.upload_seconds, self.searcher
        )
        self._warm_up()

    def example(self, sent: Sent, up: Axis | None, unit: float | None) -> Example:
        return self._workers.run(uploads.example, sent, up, unit)

    def read_photo(self, data: bytes) -> Photo:
        return Photo(self.searcher, self._workers.run(uploads.small_picture, data))

    def upload(self, sent: Sent, up: Axis | None, unit: float | None) -> Upload:
        example, thumbnail = self._workers.run(uploads.shown_example, sent, up, unit)
        return Upload(sent.name, thumbnail, example, self._space)

    def photo_upload(self, sent: Sent) -> Upload:
        picture = self._workers.run(uploads.small_picture, sent.data)
        self._photo(picture)  # a store that cannot search by it says so now
        return Upload(sent.name, picture)

    def clue(self, upload: Upload) -> Clue:
        if upload.example and upload.space != self._space:
            raise NotFound("the store has another model since this upload: choose the file again")
        return upload.example or self._photo(upload.picture)

    def loaded(self, shape: Upload | int) -> Loaded:
        """An upload or a stored row, ready to be compared."""
        verifier = self.searcher.verifier
        if isinstance(shape, Upload):
            name, probe = shape.name, shape.example.probe if shape.example else None
        else:
            [stored] = self.shapes([shape])
            name, probe = stored.part or stored.name, verifier.of_row(shape)
        if not probe:
            raise VnnError(f"{name} has no surface to compare")
        return Loaded(name, probe, verifier.held.surface(probe))

    def compare(self, a: Loaded, b: Loaded) -> tuple[Comparison, str, list[bytes]]:
        return self._workers.run(uploads.differences, a, b)

    def shapes(self, rows: list[int]) -> list[replies.Shape]:
        return [
            replies.Shape(**shape_of(item), thumbnail=self.picture_path(row))
            for row, item in zip(rows, self.searcher.items(rows), strict=True)
        ]

    def picture_path(self, row: int, view: int = THUMBNAIL_VIEW) -> str:
        """The recipe is there for caches: with it, the path fixes the pixels."""
        look = self.searcher.index.items["look"][row].as_py()
        return f"/api/pictures/{look}/{view}?recipe={self.release.recipe}"

    def _warm_up(self) -> None:
        searcher = self.searcher
        searcher.answer(searcher.signal([Example.stored(searcher, 0)]), 1, None)
        searcher.verifier.warm_up()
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
