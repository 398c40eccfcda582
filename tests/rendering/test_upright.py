import numpy as np
import pytest
import trimesh

from tests.rendering.shapes import joined, synthetic, turned
from vnn_core.axes import AXES
from vnn_core.meshes.mesh import checked_mesh
from vnn_core.meshes.reading import read_mesh
from vnn_core.rendering.upright import MAX_FACES, choose_up, up_evidence


def estimate(meshes):
    return choose_up(np.array([up_evidence(mesh) for mesh in meshes]))


@pytest.mark.parametrize("up", AXES)
def test_follows_a_turned_catalog(up):
    shapes = [synthetic(label, seed) for label in ("chair", "table", "lamp") for seed in range(4)]
    assert estimate([turned(shape, "z", up) for shape in shapes]) == up


@pytest.mark.parametrize("up", ["z", "y"])
def test_one_chair_is_enough_for_a_usual_axis(up):
    assert estimate([turned(synthetic("chair"), "z", up)]) == up


def test_mugs_do_not_stand_on_their_rims():
    assert estimate([synthetic("mug", seed) for seed in range(20)]) == "z"


def test_shapes_with_no_up_get_z():
    assert estimate([joined(trimesh.creation.box())]) == "z"
    assert estimate([joined(trimesh.creation.icosphere())] * 128) in ("z", "y")
    assert choose_up(np.full((128, 6), 1 / 6)) == "z"


def test_flat_shape_gives_probabilities():
    evidence = up_evidence(checked_mesh(np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0]]), [[0, 1, 2]]))
    assert evidence.min() > 0
    assert evidence.sum() == pytest.approx(1)


def test_dense_mesh_is_sampled():
    table = synthetic("table")
    vertices, faces = table.vertices, table.faces
    while len(faces) < 2 * MAX_FACES:
        vertices, faces = trimesh.remesh.subdivide(vertices, faces)
    assert np.abs(up_evidence(checked_mesh(vertices, faces)) - up_evidence(table)).max() < 0.1


@pytest.mark.parametrize(("name", "up"), [("modelnet10", "z"), ("psb-train", "y")])
def test_real_catalogs(real_data, name, up):
    files = np.random.default_rng(0).choice(sorted((real_data / name).rglob("*.off")), 128, False)
    meshes = [read_mesh(file.read_bytes(), file.name) for file in files]
    assert estimate(meshes) == up
    assert estimate([turned(mesh, up, "-x") for mesh in meshes]) == "-x"
