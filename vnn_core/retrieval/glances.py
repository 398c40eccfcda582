"""Which way up a query mesh is. Nothing says so in most files, so the catalog is asked."""

from collections.abc import Callable

import numpy as np

from vnn_core.axes import Axis
from vnn_core.models.model import Model
from vnn_core.models.statistics import general_vectors, unit
from vnn_core.poses.conventions import ANY, ANY_AXIS
from vnn_core.poses.stances import Stances
from vnn_core.retrieval.index import Index
from vnn_core.retrieval.vectors import VectorIndex

Encode = Callable[[np.ndarray, int], np.ndarray]

CANDIDATES = 100  # stored shapes that a pose is compared with


def mesh_vector(
    stances: Stances, up: Axis | None, encode: Encode, model: Model, index: Index
) -> np.ndarray:
    """The mesh's search vector. With no `up`, its likeliest poses get a glance of one view each.

    It then stands as the stored shape does that fits one of them best: in that pose, or in several.
    """
    mesh, recipe, views = stances.mesh, model.spec.render, model.spec.views
    if up:
        features = encode(stances.named(up).views(mesh, recipe, views), len(views))
        return model.describe(features[None])["search"][0]
    poses, odds = stances.candidates(1 + len(views) // 2)
    glances = encode(np.concatenate([p.views(mesh, recipe, views[:1]) for p in poses]), len(poses))
    rows, fits = _nearest(glances, model, index.vectors)
    best = int(np.argmax(fits + model.spec.ranking.pose_weight * odds))
    stance = poses[best]
    if index.items["up"][rows[best]].as_py() in (ANY, ANY_AXIS):
        stance = stances.named(ANY)
    fronts = np.array([pose.upright for pose in poses])
    seen = glances[(fronts == stance.quarters[0]).all((1, 2))]
    rest = views[len(seen) :]
    every = [*seen, *(encode(stance.views(mesh, recipe, rest), len(rest)) if rest else ())]
    return model.describe(np.array([every]))["search"][0]


def _nearest(glances: np.ndarray, model: Model, index: VectorIndex) -> tuple[list[int], np.ndarray]:
    """For each glance, the most similar stored shape and their likeness.

    One view of a shape on its side can be sure of a wrong class, so class scores are left out.
    """
    general = general_vectors(model.statistics, glances[:, None].astype(np.float32))
    width, whole = general.shape[1], index.vectors(np.array([0])).shape[1]
    nearest, fits = [], []
    found = index.nearest(np.pad(general, ((0, 0), (0, whole - width))), CANDIDATES)
    for (rows, _), glance in zip(found, general, strict=True):
        likeness = unit(index.vectors(rows)[:, :width]) @ glance  # each begins with its general one
        nearest.append(int(rows[likeness.argmax()]))
        fits.append(likeness.max())
    return nearest, np.array(fits)
