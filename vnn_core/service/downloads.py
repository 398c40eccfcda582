"""A stored shape's own files, read again from its catalog's source."""

import io
import posixpath
import zipfile
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import pyarrow.compute as pc

from vnn_core.catalogs import names
from vnn_core.catalogs.loading import Fetched, fetch, side_hash
from vnn_core.catalogs.manifests import is_manifest
from vnn_core.catalogs.readers import FolderReader, ManifestReader, Missing
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import Source
from vnn_core.catalogs.zips import ZipReader
from vnn_core.errors import Refused, VnnError
from vnn_core.location import Location
from vnn_core.policy.sources import list_catalog
from vnn_core.search.arguments import NotFound
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.store import Store
from vnn_core.store.table import Row


class Download(NamedTuple):
    name: str
    data: bytes


class Downloads:
    def __init__(self, store: Store) -> None:
        self._store, self._catalogs = store, read_catalogs(store)
        self._listings: dict[str, tuple[Source, dict[str, ShapeRecord]]] = {}
        self._sides = cache(self._read_sides)

    def get(self, item: Row) -> Download:
        """The very bytes that were indexed; as a zip if the shape is several files."""
        paths, indexed = self._sides(item["catalog"]).get(item["id"], ([], None))
        try:
            fetched = self._fetch(item)
            files = _files(fetched, paths)
        except VnnError as cause:
            raise NotFound(f"the file cannot be read from its source: {cause}") from None
        if fetched.content_hash != item["content_hash"]:
            raise NotFound("the file has changed since it was indexed: run `vnn embed` again")
        if indexed and indexed != side_hash(files.values()):
            raise NotFound("a file that it names has changed or gone: run `vnn embed` again")
        if len(files) == 1:
            return Download(fetched.name, fetched.data)
        return Download(f"{names.stem(item['id'])}.zip", _zipped(files))

    def _fetch(self, item: Row) -> Fetched:
        if item["catalog"] not in self._catalogs:
            raise VnnError("its catalog has been removed")
        source, uri, path = (
            Location(self._catalogs[item["catalog"]].source),
            item["uri"],
            item["path"],
        )
        if not names.is_image(uri):
            with suppress(Missing):  # outside an archive, a mesh needs no listing of its source
                if is_manifest(source.name):
                    return fetch(ShapeRecord(uri, (uri,)), ZipReader(ManifestReader(source.parent)))
                if not uri.startswith(f"{source}!/"):
                    folder = source.parent if uri == source.uri else source
                    return fetch(ShapeRecord(path, (path,)), ZipReader(FolderReader(folder)))
        with suppress(VnnError):
            return self._fetch_listed(item)
        listing = list_catalog(self._store, self._catalogs[item["catalog"]])
        self._listings[item["catalog"]] = listing.source, {r.id: r for r in listing.records}
        return self._fetch_listed(item)

    def _fetch_listed(self, item: Row) -> Fetched:
        source, records = self._listings.get(item["catalog"], (None, {}))
        if source is None or item["id"] not in records:
            raise VnnError("it is no longer there")
        [(_, reader)] = source.readers([[records[item["id"]]]])
        return fetch(records[item["id"]], reader)

    def _read_sides(self, catalog: str) -> dict[str, tuple[list[str], str | None]]:
        rows = self._store.shapes.read(catalog, ["id", "paths", "side_hash"])
        rows = rows.filter(pc.greater(pc.list_value_length(rows["paths"]), 1))
        return {row["id"]: (row["paths"][1:], row["side_hash"]) for row in rows.to_pylist()}


def _files(fetched: Fetched, side_paths: list[str]) -> dict[str, bytes]:
    """With those that reading it asked for, so that the server parses no mesh."""
    files = dict(zip(fetched.paths, fetched.contents, strict=True))
    folder = posixpath.dirname(fetched.paths[0]) or "."
    for path in side_paths:
        if path not in files:
            with suppress(Refused):  # it was looked for in vain, or has gone
                files[path] = fetched.side_file(posixpath.relpath(path, folder))
    return files


def _zipped(files: dict[str, bytes]) -> bytes:
    folder, file = names.common_folder(map(names.folder_of, files)), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for path, data in files.items():
            archive.writestr(path.removeprefix(folder).lstrip("/"), data)
    return file.getvalue()
