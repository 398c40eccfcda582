"""Which way up a query mesh is. Nothing says so in most files, so the catalog is asked."""

from collections.abc import Callable, Sequence

import numpy as np

from vnn_core.axes import AXES, Axis
from vnn_core.models.model import Model
from vnn_core.models.statistics import unit
from vnn_core.retrieval.vectors import VectorIndex

Draw = Callable[[Axis, Sequence[int] | None], np.ndarray]  # some or all views of the mesh
Encode = Callable[[np.ndarray, int], np.ndarray]

GLANCE_STEP = 4  # a pose is first judged from every fourth view
CANDIDATES = 100  # stored shapes that a pose is compared with
CLOSE_CALL = 0.05  # a pose that fits nearly as well at a glance is also seen in full
COPY = 0.995  # a fit that no other pose can better


def query_vector(
    draw: Draw, up: Axis | None, encode: Encode, model: Model, index: VectorIndex
) -> np.ndarray:
    """The mesh's search vector; with no `up`, in the pose that the stored shapes fit best."""
    views = model.spec.views
    if up:
        return model.describe(encode(draw(up, views), len(views))[None])["search"][0]
    poses = np.stack([encode(draw(axis, views), len(views)) for axis in AXES])
    vectors, fits = _describe_and_fit(poses, model, index)
    return vectors[fits.argmax()]


def _describe_and_fit(
    poses: np.ndarray, model: Model, index: VectorIndex
) -> tuple[np.ndarray, np.ndarray]:
    """Each pose's search vector, and its likeness to the nearest stored shape.

    A shape that is on its side, or only glanced at, can be sure of a wrong class. So class scores
    are left out of the likeness, and out of one of the two searches for candidates.
    """
    spaces = model.describe(poses)
    search, general = spaces["search"], spaces["general"]
    width = general.shape[1]  # a search vector begins with the general one
    classless = np.pad(general, ((0, 0), (0, search.shape[1] - width)))
    found = index.nearest(np.vstack([search, classless]), CANDIDATES)
    fits = [
        (unit(index.vectors(rows)[:, :width]) @ pose).max()
        for (rows, _), pose in zip(found, [*general, *general], strict=True)
    ]
    return search, np.reshape(fits, (2, -1)).max(0)
