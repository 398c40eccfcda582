"""What a worker process does: it reads uploads, and lays one shape on another."""

import io
import posixpath
import unicodedata
from dataclasses import dataclass, replace
from types import SimpleNamespace

from PIL import Image
from threadpoolctl import threadpool_limits

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import Fetched, fetch
from vnn_core.catalogs.names import file_name, folder_of
from vnn_core.catalogs.readers import Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.duplicates.comparison import Comparison, Loaded, compare_loaded
from vnn_core.duplicates.picture import draw_views, legend
from vnn_core.duplicates.verifier import Verifier
from vnn_core.errors import Refused
from vnn_core.images import read_image
from vnn_core.meshes.formats import format_suffix
from vnn_core.poses.stances import Stances
from vnn_core.rendering.pictures import WORKING_SIDE
from vnn_core.rendering.recipe import THUMBNAIL_VIEW, RenderRecipe
from vnn_core.search.examples import Example
from vnn_core.search.library import Library
from vnn_core.service.lending import Borrowed
from vnn_core.store.releases import Release
from vnn_core.store.store import Store

_RED_TRIANGLE = b"v 0 0 0 1 0 0\nv 3 0 1 1 0 0\nv 0 2 2 1 0 0\nf 1 2 3\n"  # an OBJ file


@dataclass(frozen=True)
class Sent(Reader):
    """A model and the files that came with it. It can name nothing else on this machine."""

    name: str
    data: bytes
    sides: dict[str, bytes]  # by their paths, from wherever that of the model begins

    def fetched(self) -> Fetched:
        """Of the client's `name`, only the extension is used."""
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


def _plain(path: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(path)).casefold()


class Borrower(Library):
    """Its model is its own, and its index is the server's."""

    def __init__(self, store: Store, release: Release, has_colours: bool) -> None:
        super().__init__(store, release)
        server = Borrowed()
        verifier = SimpleNamespace(of_mesh=Verifier.of_mesh, matches=server.verifier.matches)
        vars(self).update(index=server.index, verifier=verifier, has={"colours": has_colours}.get)
        # This loads the model and the kernels. With an axis given, it borrows nothing.
        example(self, Sent("sample.obj", _RED_TRIANGLE, {}), "z", None)
        use_one_blas_thread()


def use_one_blas_thread() -> None:
    """A query's products are small, and idle BLAS threads spin on the cores that encoding needs."""
    threadpool_limits(1, "blas")


def example(library: Library, sent: Sent, up: Axis | None, unit: float | None) -> Example:
    return replace(Example.read(library, sent.fetched(), up, unit), path=sent.name)


def shown_example(
    library: Library, sent: Sent, up: Axis | None, unit: float | None
) -> tuple[Example, bytes]:
    """With a thumbnail."""
    read = Example.read(library, file := sent.fetched(), up, unit)
    stances = Stances(mesh := file.mesh())
    stance = stances.named(up) if up else stances.alone()
    [view] = stance.views(mesh, RenderRecipe(colour=True), [THUMBNAIL_VIEW])
    return replace(read, path=sent.name), _png(Image.fromarray(view))


def small_picture(_: Library, data: bytes) -> bytes:
    """The pixels that a search uses, so that the server runs no decoder on a stranger's bytes."""
    image = read_image(data)
    image.thumbnail((WORKING_SIDE, WORKING_SIDE))
    image.info.clear()
    return _png(image)


def differences(_: Library, a: Loaded, b: Loaded) -> tuple[Comparison, str, list[bytes]]:
    """The comparison, what its colours mean, and its pictures."""
    comparison, pieces = compare_loaded(a, b, drawn=True)
    assert pieces
    return comparison, legend(pieces, a.probe.radius_mm), list(map(_png, draw_views(pieces)))


def _png(image: Image.Image) -> bytes:
    picture = io.BytesIO()
    image.save(picture, "PNG", compress_level=1)
    return picture.getvalue()
