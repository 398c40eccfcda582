"""What a worker process does: it reads uploads, and lays one shape on another.

It holds nothing of a release. The encoder, the model and the index are the server's.
"""

import io
import posixpath
import unicodedata
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from PIL import Image
from threadpoolctl import threadpool_limits

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import Fetched, fetch
from vnn_core.catalogs.names import file_name, folder_of, format_of, is_litter, is_zip
from vnn_core.catalogs.readers import CarriedReader, Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.zips import INSIDE, ZipReader
from vnn_core.duplicates.comparison import Comparison, Loaded, compare_loaded
from vnn_core.duplicates.picture import draw_views, legend
from vnn_core.errors import Refused
from vnn_core.images import read_image
from vnn_core.meshes.formats import MESH_SUFFIXES, format_suffix
from vnn_core.rendering.pictures import WORKING_SIDE
from vnn_core.retrieval.terms import model_name
from vnn_core.search.examples import Example
from vnn_core.service.lending import Borrowed

if TYPE_CHECKING:
    from vnn_core.search.library import Library


@dataclass(frozen=True)
class Sent(Reader):
    """A model and the files that came with it. It can name nothing else on this machine."""

    name: str
    data: bytes
    sides: dict[str, bytes]  # by their paths, from wherever that of the model begins

    def fetched(self) -> Fetched:
        """Of the client's `name`, only the extension is used."""
        if is_zip(self.name):
            return _only_model_in(self.data)
        path = f"upload{format_suffix(self.name)}"
        return fetch(ShapeRecord(path, (path,)), self)

    def read(self, path: str) -> bytes:
        return self.sides[path[1:]] if path.startswith("/") else self.data

    def side_path(self, path: str, name: str) -> str:
        """Files that are chosen one by one lose their folders, so a bare name is enough."""
        wanted = _plain(posixpath.join(folder_of(self.name), name.replace("\\", "/")))
        namesakes = [side for side in self.sides if file_name(_plain(side)) == file_name(wanted)]
        if not namesakes:
            raise Refused("an upload is a single file, unless its side files are sent with it")
        return "/" + min(namesakes, key=lambda side: _plain(side) != wanted)


def _only_model_in(archive: bytes) -> Fetched:
    """Downloads often hold one model in several formats, and any of them will do."""
    reader = ZipReader(CarriedReader({(name := "upload.zip"): archive}))
    _, members = reader.open(name)
    paths = [p for p in members if format_suffix(p) in MESH_SUFFIXES and not is_litter(p)]
    if not paths:
        raise Refused("this zip holds no model in a format that can be read")
    if (
        len({format_of(path) for path in paths}) < len(paths)
        or len(set(map(model_name, paths))) > 1
    ):
        raise Refused(f"this zip holds {len(paths)} models: unpack it, and choose one")
    path = name + INSIDE + min(paths)
    return fetch(ShapeRecord(path, (path,)), reader)


def _plain(path: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(path)).casefold()


# An OBJ file, to load the kernels with.
SAMPLE = Sent("sample.obj", b"v 0 0 0 1 0 0\nv 3 0 1 1 0 0\nv 0 2 2 1 0 0\nf 1 2 3\n", {})


def warm_up() -> None:
    shown_example(SAMPLE, "z", None)
    use_one_blas_thread()


def use_one_blas_thread() -> None:
    """A query's products are small, and idle BLAS threads spin on the cores that encoding needs."""
    threadpool_limits(1, "blas")


def example(sent: Sent, up: Axis | None, unit: float | None, shown: bool = False) -> Example:
    library = cast("Library", Borrowed())
    read = Example.read(library, sent.fetched(), up, unit, with_thumbnail=shown)
    return replace(read, path=sent.name)


def shown_example(sent: Sent, up: Axis | None, unit: float | None) -> tuple[Example, bytes]:
    """With its thumbnail as PNG."""
    read = example(sent, up, unit, shown=True)
    assert read.thumbnail is not None
    return replace(read, thumbnail=None), _png(Image.fromarray(read.thumbnail))


def small_picture(data: bytes) -> bytes:
    """The pixels that a search uses, so that the server runs no decoder on a stranger's bytes."""
    image = read_image(data)
    image.thumbnail((WORKING_SIDE, WORKING_SIDE))
    image.info.clear()
    return _png(image)


def differences(a: Loaded, b: Loaded) -> tuple[Comparison, str, list[bytes]]:
    """The comparison, what its colours mean, and its pictures."""
    comparison, pieces = compare_loaded(a, b, drawn=True)
    assert pieces
    return comparison, legend(pieces, a.probe.radius_mm), list(map(_png, draw_views(pieces)))


def _png(image: Image.Image) -> bytes:
    picture = io.BytesIO()
    image.save(picture, "PNG", compress_level=1)
    return picture.getvalue()
