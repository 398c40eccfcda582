"""Read a shape's files, in a worker or for a query."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from vnn_core.catalogs.names import LITTER, file_name, is_litter, spellings
from vnn_core.catalogs.readers import FolderReader, Missing, Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.errors import Refused
from vnn_core.location import Location
from vnn_core.meshes.reading import read_model, side_file_names
from vnn_core.meshes.side_files import SideFiles
from vnn_core.text import counted

if TYPE_CHECKING:
    from vnn_core.meshes.mesh import Mesh
    from vnn_core.meshes.model import Model, Part


@dataclass(frozen=True)
class Fetched:
    paths: tuple[str, ...]  # the mesh and then its buffers, or the views
    contents: tuple[bytes, ...] = field(repr=False)
    side_names: tuple[str, ...]  # what the mesh calls its buffers
    reader: Reader = field(repr=False)
    content_hash: str  # of `contents`
    isolated: bool = False  # no worker stands between a library's crash and the user

    @property
    def data(self) -> bytes:
        return self.contents[0]

    @property
    def name(self) -> str:
        return file_name(self.paths[0])

    def mesh(self) -> Mesh:
        """The whole of what the file shows."""
        return self._model.mesh

    def parts(self, every: bool = False) -> list[Part]:
        """The distinct components of an assembly, or with `every` of any file that has several."""
        return self._model.parts(every)

    @cached_property
    def _model(self) -> Model:
        return read_model(self.data, self.name, SideFiles(self.side_file), self.isolated)

    def views(self, view_shape: tuple[int, ...]) -> np.ndarray:
        """Ready-made views as uint8, resized to grey (V, H, W) or colour (V, H, W, 3)."""
        from vnn_core.images import decode_image, fit_image

        count, height, width = view_shape[:3]
        if len(self.contents) != count:
            raise Refused(f"{counted(len(self.contents), 'view[s]')}, but the model takes {count}")
        views = np.empty(view_shape, np.uint8)
        for view, path, data in zip(views, self.paths, self.contents, strict=True):
            try:
                image = fit_image(decode_image(data), width, height)
            except Refused as cause:
                raise cause.about(f"view {file_name(path)}") from None
            view[:] = image if view.ndim == 3 else image.convert("L")
        if (views == views[:, :1, :1]).all():  # one view may be blank: a sheet seen edge-on
            raise Refused("every view is blank")
        return views

    def side_file(self, name: str) -> bytes:
        """Read a further file that the mesh names, such as a texture."""
        if name in self.side_names:
            return self.contents[1 + self.side_names.index(name)]
        return _read_side_file(self.reader, self.paths[0], name)[1]


def fetch(record: ShapeRecord, reader: Reader) -> Fetched:
    """Refused if the shape's files are at fault. A broken store raises its own error."""
    if record.error:
        raise Refused(record.error)
    read = partial(_read_view, reader) if record.is_views else reader.read
    files = [(path, read(path)) for path in record.paths]
    path, data = files[0]
    side_names = () if record.is_views else tuple(side_file_names(data, file_name(path)))
    files += [_read_side_file(reader, path, name) for name in side_names]
    paths, contents = zip(*files, strict=True)
    return Fetched(paths, contents, side_names, reader, _content_hash(contents))


def fetch_file(path: str | os.PathLike[str]) -> Fetched:
    """One file on disk or S3, with side files from its own folder or below."""
    file = Location.parse(path)
    if is_litter(file.name):
        raise Refused(f"a {LITTER}, not a model")
    if not file.is_s3 and not file.entry():
        raise Refused("a folder, not a file") if os.path.isdir(file.path) else Missing()
    fetched = fetch(ShapeRecord(file.name, (file.name,)), FolderReader(file.parent))
    return replace(fetched, isolated=True)


def side_hash(contents: Iterable[bytes]) -> str:
    """Of the other files that were read after a shape's own, which `contents` starts with."""
    return _content_hash(tuple(dict.fromkeys(contents))[1:])


def _read_view(reader: Reader, path: str) -> bytes:
    try:
        return reader.read(path)
    except Refused as cause:
        raise cause.about(f"view {file_name(path)}") from None


def _read_side_file(reader: Reader, path: str, name: str) -> tuple[str, bytes]:
    try:
        for spelling in spellings(name):
            side_path = reader.side_path(path, spelling)
            with suppress(Missing):
                return side_path, reader.read(side_path)
    except Refused as cause:
        raise cause.about(f"side file {name!r} is not read") from None
    raise Refused(f"side file {name!r} is missing")


def _content_hash(contents: tuple[bytes, ...]) -> str:
    """SHA-256 of one file, or of several files' digests in order."""
    digests = [hashlib.sha256(content).digest() for content in contents]
    return digests[0].hex() if len(digests) == 1 else hashlib.sha256(b"".join(digests)).hexdigest()
