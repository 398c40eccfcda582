"""Which way up a query mesh is. Nothing says so in most files, so the catalog is asked."""

from collections.abc import Callable, Sequence

import numpy as np

from vnn_core.axes import AXES, Axis
from vnn_core.meshes.mesh import Mesh
from vnn_core.models.model import Model
from vnn_core.retrieval.vectors import VectorIndex

Encode = Callable[[Axis, Sequence[int] | None], np.ndarray]  # features of some or all views

GLANCE_STEP = 4  # a pose is first judged from every fourth view


def query_vector(
    mesh: Mesh, up: Axis | None, encode: Encode, model: Model, index: VectorIndex
) -> np.ndarray:
    """The mesh's search vector; with no `up`, in the pose that the stored shapes fit best."""

    def describe(features: np.ndarray) -> np.ndarray:
        return model.describe(features)["search"]

    if up:
        return describe(encode(up, None)[None])[0]
    views = np.arange(model.spec.render.view_count)
    glanced = views % GLANCE_STEP == 1
    glances = np.stack([encode(axis, views[glanced].tolist()) for axis in AXES])
    poses = np.repeat(glances, GLANCE_STEP, axis=1)
    best = int(np.argmax([scores[0] for _, scores in index.nearest(describe(poses), 1)]))
    poses[best, ~glanced] = encode(AXES[best], views[~glanced].tolist())
    return describe(poses[best, None])[0]
