from types import SimpleNamespace

import numpy as np

from vnn_core.axes import AXES
from vnn_core.models.config import ModelSpec
from vnn_core.models.statistics import unit
from vnn_core.retrieval.poses import CANDIDATES, query_vector
from vnn_core.retrieval.vectors import VectorIndex


def sure_of(label, general):
    return unit(np.hstack([0.2 * general, np.tile(np.eye(2)[label], (len(general), 1))]))


def test_a_pose_is_found_though_the_model_takes_it_for_another_class():
    looks = unit(np.random.default_rng(0).normal(size=(len(AXES) + 3 * CANDIDATES, 64)))
    poses, others, upright = looks[: len(AXES)], looks[len(AXES) :], 4
    others[:2] = unit(others[:2] + poses[:2])  # two wrong poses look somewhat like stored shapes
    index = VectorIndex.exact(np.vstack([sure_of(0, others), sure_of(1, poses[[upright]])]))

    def draw(axis, views):
        return np.tile(poses[AXES.index(axis)], (len(views), 1))

    def describe(features):
        return {"general": features.mean(1), "search": sure_of(0, features.mean(1))}

    model = SimpleNamespace(spec=ModelSpec(), describe=describe)
    found = query_vector(draw, None, lambda views: views, model, index)
    np.testing.assert_allclose(unit(found[:64]), poses[upright], atol=1e-5)
