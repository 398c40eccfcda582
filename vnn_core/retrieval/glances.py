"""A query mesh's vector. Most files do not say which way is up, so the catalog is asked."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from vnn_core.axes import Axis
from vnn_core.models.statistics import general_vectors, unit
from vnn_core.poses.conventions import ANY, ANY_AXIS

if TYPE_CHECKING:
    from vnn_core.models.config import ModelSpec
    from vnn_core.models.model import Model
    from vnn_core.poses.stances import Stances
    from vnn_core.retrieval.index import Index

CANDIDATES = 100  # stored shapes that a pose is compared with


class Describer:
    """What views need of a release. It has only methods, so that a server can lend it."""

    def __init__(
        self, encoder: Callable[[np.ndarray, int], np.ndarray], model: Model, index: Index
    ) -> None:
        self._encoder, self._model, self._index = encoder, model, index

    def spec(self) -> ModelSpec:
        return self._model.spec

    def features(self, views: np.ndarray) -> np.ndarray:
        return self._encoder(views, len(views))

    def vector(self, features: np.ndarray) -> np.ndarray:
        return self._model.describe(features[None])["search"][0]

    def choose(self, glances: np.ndarray, odds: np.ndarray) -> tuple[int, bool]:
        """The glance that fits a stored shape best, and whether that one stands in several poses.

        One view of a shape on its side can be sure of a wrong class, so class scores are left out.
        """
        index, weight = self._index.vectors, self._model.spec.ranking.pose_weight
        general = general_vectors(self._model.statistics, glances[:, None].astype(np.float32))
        width, whole = general.shape[1], index.vectors(np.array([0])).shape[1]
        nearest, fits = [], []
        found = index.nearest(np.pad(general, ((0, 0), (0, whole - width))), CANDIDATES)
        for (rows, _), glance in zip(found, general, strict=True):
            likeness = unit(index.vectors(rows)[:, :width]) @ glance  # a general one comes first
            nearest.append(int(rows[likeness.argmax()]))
            fits.append(likeness.max())
        best = int(np.argmax(fits + weight * odds))
        return best, self._index.items["up"][nearest[best]].as_py() in (ANY, ANY_AXIS)


def mesh_vector(stances: Stances, up: Axis | None, describer: Describer) -> np.ndarray:
    """The mesh's search vector. With no `up`, its likeliest poses get a glance of one view each.

    It then stands as the stored shape does that fits one of them best: in that pose, or in several.
    """
    mesh, spec, encode = stances.mesh, describer.spec(), describer.features
    recipe, views = spec.render, spec.views
    if up:
        return describer.vector(encode(stances.named(up).views(mesh, recipe, views)))
    poses, odds = stances.candidates(1 + len(views) // 2)
    glances = encode(np.concatenate([pose.views(mesh, recipe, views[:1]) for pose in poses]))
    best, is_free = describer.choose(glances, odds)
    stance = stances.named(ANY) if is_free else poses[best]
    fronts = np.array([pose.upright for pose in poses])
    seen = glances[(fronts == stance.quarters[0]).all((1, 2))]
    rest = views[len(seen) :]
    others = encode(stance.views(mesh, recipe, rest)) if rest else ()
    return describer.vector(np.array([*seen, *others]))
