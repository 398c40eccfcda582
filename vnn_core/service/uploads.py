"""What a worker process does with an upload."""

import io

from threadpoolctl import threadpool_limits

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import fetch
from vnn_core.catalogs.readers import Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.errors import Refused
from vnn_core.geometry.matching import overlay
from vnn_core.images import read_image
from vnn_core.meshes.formats import format_suffix
from vnn_core.meshes.reading import read_mesh
from vnn_core.search.examples import Example
from vnn_core.searcher import Searcher
from vnn_core.store.releases import Release
from vnn_core.store.store import Store

_RED_TRIANGLE = b"v 0 0 0 1 0 0\nv 3 0 1 1 0 0\nv 0 2 2 1 0 0\nf 1 2 3\n"  # an OBJ file


class _Alone(Reader):
    """One file with nothing beside it, so that it can name nothing on this machine."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def read(self, path: str) -> bytes:
        return self._data

    def side_path(self, path: str, name: str) -> str:
        raise Refused("an upload is a single file; export it as GLB")


def warm_searcher(store: Store, release: Release) -> Searcher:
    """A searcher that has answered once, so its model is loaded and its kernels are compiled."""
    searcher = Searcher(store, release)
    example(searcher, _RED_TRIANGLE, "sample.obj", "z", None)
    warm_verifier(searcher)
    use_one_blas_thread()
    return searcher


def warm_verifier(searcher: Searcher) -> None:
    """Lay a mesh on itself, which compiles the kernels that check geometry."""
    probe = searcher.verifier.of_mesh(read_mesh(_RED_TRIANGLE, "sample.obj"))
    surface = searcher.verifier.held.surface(probe)
    overlay(surface, surface, 1)


def use_one_blas_thread() -> None:
    """A query's products are small, and idle BLAS threads spin on the cores that encoding needs."""
    threadpool_limits(1, "blas")


def example(
    searcher: Searcher, data: bytes, name: str, up: Axis | None, unit: float | None
) -> Example:
    """Of the client's `name`, only the extension is used."""
    path = f"upload{format_suffix(name)}"
    return Example.read(searcher, fetch(ShapeRecord(path, (path,)), _Alone(data)), up, unit)


def bitmap(_: Searcher, data: bytes) -> bytes:
    """A photo's pixels as a BMP, so that the server runs no decoder on a stranger's bytes."""
    picture = io.BytesIO()
    read_image(data).save(picture, "BMP")
    return picture.getvalue()
