"""A stored shape's own file, read again from its catalog's source."""

import io
import zipfile
from contextlib import suppress
from typing import NamedTuple

from vnn_core.catalogs import names
from vnn_core.catalogs.loading import Fetched, fetch, fetch_file
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.scanning import scan
from vnn_core.catalogs.sources import Source
from vnn_core.errors import Refused, VnnError
from vnn_core.service.shelf import NotFound
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.store import Store
from vnn_core.store.table import Row


class Download(NamedTuple):
    name: str
    data: bytes


class Downloads:
    def __init__(self, store: Store) -> None:
        self._catalogs = read_catalogs(store)
        self._listings: dict[str, tuple[Source, dict[str, ShapeRecord]]] = {}

    def get(self, item: Row) -> Download:
        """The very bytes that were indexed; as a zip if the shape is several files."""
        try:
            fetched = self._fetch(item)
        except VnnError as cause:
            raise NotFound(f"the file cannot be read from its source: {cause}") from None
        if fetched.content_hash != item["content_hash"]:
            raise NotFound("the file has changed since it was indexed: run `vnn embed` again")
        if len(fetched.paths) == 1:
            return Download(fetched.name, fetched.data)
        return Download(f"{names.stem(item['id'])}.zip", _zipped(fetched))

    def _fetch(self, item: Row) -> Fetched:
        if not names.is_image(item["uri"]):
            with suppress(Refused):  # a loose mesh needs no listing of its source
                return fetch_file(item["uri"])
        if item["catalog"] not in self._catalogs:
            raise VnnError("its catalog has been removed")
        with suppress(VnnError):
            return self._fetch_listed(item)
        entry = self._catalogs[item["catalog"]]
        listing = scan(entry.source, entry.labels)
        self._listings[entry.catalog] = listing.source, {r.id: r for r in listing.records}
        return self._fetch_listed(item)

    def _fetch_listed(self, item: Row) -> Fetched:
        source, records = self._listings.get(item["catalog"], (None, {}))
        if source is None or item["id"] not in records:
            raise VnnError("it is no longer there")
        [(_, reader)] = source.readers([[records[item["id"]]]])
        return fetch(records[item["id"]], reader)


def _zipped(fetched: Fetched) -> bytes:
    folder, file = names.common_folder(map(names.folder_of, fetched.paths)), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for path, data in dict(zip(fetched.paths, fetched.contents, strict=True)).items():
            archive.writestr(path.removeprefix(folder).lstrip("/"), data)
    return file.getvalue()
