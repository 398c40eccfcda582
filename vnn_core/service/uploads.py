"""What a worker process does with an upload."""

import io

import numpy as np
from threadpoolctl import threadpool_limits

from vnn_core import synthetic
from vnn_core.axes import Axis
from vnn_core.catalogs.loading import fetch
from vnn_core.catalogs.names import suffix
from vnn_core.catalogs.readers import Reader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.errors import Refused
from vnn_core.images import read_image
from vnn_core.searcher import Searcher
from vnn_core.store.releases import Release
from vnn_core.store.store import Store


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
    chair = synthetic.make_shape("chair", np.random.default_rng(0))
    mesh_vector(searcher, synthetic.off_bytes(*chair), "chair.off", None)
    use_one_blas_thread()
    return searcher


def use_one_blas_thread() -> None:
    """A query's products are small, and idle BLAS threads spin on the cores that encoding needs."""
    threadpool_limits(1, "blas")


def mesh_vector(searcher: Searcher, data: bytes, name: str, up: Axis | None) -> np.ndarray:
    """Of the client's `name`, only the extension is used."""
    path = f"upload{suffix(name)}"
    return searcher.mesh_vector(fetch(ShapeRecord(path, (path,)), _Alone(data)), up)


def bitmap(_: Searcher, data: bytes) -> bytes:
    """A photo's pixels as a BMP, so that the server runs no decoder on a stranger's bytes."""
    picture = io.BytesIO()
    read_image(data).save(picture, "BMP")
    return picture.getvalue()
