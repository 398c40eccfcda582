from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from vnn_core.models.presets import PRESETS
from vnn_core.models.statistics import unit
from vnn_core.poses.conventions import ANY
from vnn_core.retrieval.glances import CANDIDATES, Describer, mesh_vector
from vnn_core.retrieval.vectors import VectorIndex

LOOKS = unit(np.random.default_rng(0).normal(size=(4 + 3 * CANDIDATES, 64)))
POSES, OTHERS = LOOKS[:4], LOOKS[4:]  # the last pose stands for several


def sure_of(label, general):
    return unit(np.hstack([0.2 * general, np.tile(np.eye(2)[label], (len(general), 1))]))


def stance(number, front):
    return SimpleNamespace(
        quarters=np.full((4, 3, 3), front),
        upright=np.full((3, 3), front),
        views=lambda mesh, recipe, views: np.tile(POSES[number], (len(views), 1)),
    )


def ask(stored_up):
    """The query's general vector, and how many views it cost, if the third pose is stored."""
    others = np.vstack([unit(OTHERS[:2] + POSES[:2]), OTHERS[2:]])  # somewhat like the wrong poses
    index = SimpleNamespace(
        vectors=VectorIndex.exact(np.vstack([sure_of(0, others), sure_of(1, POSES[[2]])])),
        items=pa.table({"up": ["z"] * len(others) + [stored_up]}),
    )
    stances = SimpleNamespace(
        mesh=None,
        candidates=lambda count: ([stance(n, n) for n in range(count)], -np.arange(count)),
        named=lambda name: stance(3, 0),
    )
    model = SimpleNamespace(
        spec=PRESETS["default"].model_spec(),
        statistics={"centre": np.zeros(64), "projection": np.eye(64)},
        describe=lambda features: {"search": sure_of(0, features.mean(1))},
    )
    encoded = []

    def encode(views, per_shape):
        encoded.extend(views)
        return views

    return unit(mesh_vector(stances, None, Describer(encode, model, index))[:64]), len(encoded)


@pytest.mark.parametrize(("up", "expected"), [("z", POSES[2]), (ANY, POSES[0] + 3 * POSES[3])])
def test_a_pose_is_found_in_six_views_though_the_model_takes_it_for_another_class(up, expected):
    found, views = ask(up)
    np.testing.assert_allclose(found, unit(expected), atol=1e-5)
    assert views == 6
