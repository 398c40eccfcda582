import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.rendering.shapes import synthetic, turned
from vnn_core.axes import AXES
from vnn_core.meshes.mesh import checked_mesh
from vnn_core.poses.conventions import ANY
from vnn_core.poses.stances import Stances
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views
from vnn_core.synthetic import CLASSES

SMALL = RenderRecipe(size=48)


def spun(mesh, seed):
    return checked_mesh(Rotation.random(rng=seed).apply(np.array(mesh.vertices)), mesh.faces)


def difference(views, others):
    return np.abs(views.astype(int) - others).mean()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("label", ["chair", "airplane"])
def test_the_views_do_not_depend_on_how_a_shape_lies(label, seed):
    mesh = synthetic(label, seed)
    pairs = [(mesh, turned(mesh, "z", AXES[1 + seed])), (spun(mesh, seed), spun(mesh, seed + 9))]
    if label == "chair":  # An airplane's own axes lie a few degrees off those of its file.
        pairs.append((mesh, spun(mesh, seed)))
    for pair in pairs:
        assert difference(*(Stances(one).named(ANY).views(one, SMALL) for one in pair)) < 2
        assert difference(*(render_views(one, SMALL, "z") for one in pair)) > 4


def test_a_shape_follows_its_neighbours_unless_its_faces_show_that_it_was_turned():
    chair = synthetic("chair")
    assert Stances(chair).following("y").name == "y"
    assert Stances(spun(chair, 0)).following("y").name == ANY
    yawed = Rotation.from_euler("z", 25, degrees=True).apply(np.array(chair.vertices))
    assert Stances(checked_mesh(yawed, chair.faces)).following("z").name == "z"


def test_an_axis_is_drawn_as_it_is_given():
    mesh = spun(synthetic("chair"), 0)
    assert np.array_equal(
        Stances(mesh).named("y").views(mesh, SMALL), render_views(mesh, SMALL, "y")
    )


def test_poses_are_rotations_and_some_views_are_those_of_all():
    in_doubt = 0
    for label in CLASSES:
        mesh = spun(synthetic(label), 1)
        stance = Stances(mesh).named(ANY)
        in_doubt += not stance.is_whole
        assert np.linalg.det(stance.quarters) == pytest.approx(np.ones(4), abs=1e-4)
        some = [1, 4, 7, 10]
        assert np.array_equal(stance.views(mesh, SMALL, some), stance.views(mesh, SMALL)[some])
        assert stance.likeliest.is_whole
    assert 0 < in_doubt < len(CLASSES)


def test_of_two_conventions_only_those_axes_are_up():
    chair = turned(synthetic("chair"), "z", "x")
    tops = Stances(chair).named("y z").quarters[:, 2]
    assert {tuple(top) for top in tops} <= {(0, 1, 0), (0, 0, 1)}
