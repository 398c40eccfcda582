import numpy as np
import pytest
import trimesh

from tests.poses.test_stances import spun
from tests.rendering.shapes import joined, synthetic, turned
from vnn_core.axes import AXES
from vnn_core.meshes.mesh import checked_mesh
from vnn_core.meshes.reading import read_mesh
from vnn_core.poses.conventions import ANY, ANY_AXIS, Conventions, by_folder, convention_of
from vnn_core.poses.stances import Stances


def up_evidence(mesh):
    return Stances(mesh).evidence()


@pytest.fixture(scope="module")
def evidence_by_axis():
    shapes = [synthetic(label, seed) for label in ("chair", "table", "lamp") for seed in range(8)]
    return {up: np.array([up_evidence(turned(shape, "z", up)) for shape in shapes]) for up in AXES}


def estimate(meshes):
    return convention_of(np.array([up_evidence(mesh) for mesh in meshes]))


@pytest.mark.parametrize("up", AXES)
def test_follows_a_turned_catalog(up):
    shapes = [synthetic(label, seed) for label in ("chair", "table", "lamp") for seed in range(4)]
    assert estimate([turned(shape, "z", up) for shape in shapes]) == up


@pytest.mark.parametrize("up", ["z", "y"])
def test_one_chair_is_enough_for_a_usual_axis(up):
    assert estimate([turned(synthetic("chair"), "z", up)]) == up


def test_mixed_catalogs_are_recognised(evidence_by_axis):
    assert convention_of(np.vstack([evidence_by_axis[up] for up in "yz"])) == "y z"
    assert convention_of(np.vstack([*evidence_by_axis.values()])) == ANY_AXIS
    assert estimate([spun(synthetic("lamp", seed), seed) for seed in range(12)]) == ANY


def test_a_folder_of_another_convention_gets_its_own(evidence_by_axis):
    folders = {"a/old/": "z", "a/new/": "z", "b/": "z", "c/": "z", "a/bought/": "y"}
    ids = [f"{folder}{number}.obj" for folder in folders for number in range(24)]
    found = by_folder(ids, np.vstack([evidence_by_axis[up] for up in folders.values()]))
    conventions = Conventions("x", [(f"obj:{folder}", up) for folder, up in found.items()])
    assert {
        folder: conventions.of_file("obj", f"{folder}more.obj") for folder in folders
    } == folders
    assert conventions.of_file("stl", "a/bought/more.stl") == "x"


def test_one_odd_file_in_a_folder_of_its_own_proves_nothing(evidence_by_axis):
    evidence = np.vstack([evidence_by_axis["z"], evidence_by_axis["y"][:1]])
    assert by_folder([f"{number}/model.obj" for number in range(25)], evidence) == {"": "z"}


def test_mugs_do_not_stand_on_their_rims():
    assert estimate([synthetic("mug", seed) for seed in range(20)]) == "z"


def test_shapes_with_no_up_get_z():
    assert estimate([joined(trimesh.creation.box())]) == "z"
    assert estimate([joined(trimesh.creation.icosphere())] * 128) in ("z", "y")
    assert convention_of(np.tile([1 / 6] * 6 + [0], (128, 1))) == "z"


def test_flat_shape_gives_probabilities():
    evidence = up_evidence(
        checked_mesh(np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0]]), [[0, 1, 2]])
    )[:6]
    assert evidence.min() > 0
    assert evidence.sum() == pytest.approx(1)


def test_dense_mesh_is_sampled():
    table = synthetic("table")
    vertices, faces = table.vertices, table.faces
    while len(faces) < 40_000:
        vertices, faces = trimesh.remesh.subdivide(vertices, faces)
    assert np.abs(up_evidence(checked_mesh(vertices, faces)) - up_evidence(table)).max() < 0.1


@pytest.mark.parametrize(("name", "up"), [("modelnet10", "z"), ("psb-train", "y")])
def test_real_catalogs(real_data, name, up):
    files = np.random.default_rng(0).choice(sorted((real_data / name).rglob("*.off")), 128, False)
    meshes = [read_mesh(file.read_bytes(), file.name) for file in files]
    assert estimate(meshes) == up
    assert estimate([turned(mesh, up, "-x") for mesh in meshes]) == "-x"
