import numpy as np
import pytest
import trimesh

from tests.geometry.parts import circle, joined, plate, probe, screw, solid, turned, verdict
from vnn_core.geometry import packing
from vnn_core.geometry.measuring import measure
from vnn_core.meshes.mesh import checked_mesh

ANGLE_BAR = joined(
    solid(trimesh.creation.box([50, 5, 80]), [25, 2.5, 0]),
    solid(trimesh.creation.box([5, 45, 80]), [2.5, 27.5, 0]),
)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("mesh", "box"),
    [
        (screw(20), [25, 8.5, 8.5]),
        (screw(3, sides=13), [8.5, 8.5, 8]),
        (plate([(0, 0, 2.65)], outline=circle(0, 0, 5, 18), thickness=1), [10, 10, 1]),
        (plate([(0, 0, 2.5)], outline=circle(0, 0, 4.6188, 6), thickness=4), [9.2376, 8, 4]),
        (plate([(20, 10, 9), (35, 18, 6)]), [100, 60, 3]),
        (ANGLE_BAR, [80, 50, 50]),
        (solid(trimesh.creation.box([7, 7, 7])), [7, 7, 7]),
    ],
    ids=["screw", "stub", "washer", "nut", "lopsided plate", "angle bar", "cube"],
)
def test_the_box_is_the_drawings_in_any_pose(mesh, box, seed):
    assert probe(turned(mesh, seed)).size_mm == pytest.approx(box, rel=1e-3)


def test_only_a_closed_surface_has_a_volume():
    vertices, faces = cube = solid(trimesh.creation.box([2, 3, 4]))
    assert probe(turned(cube, 0)).volume_mm3 == pytest.approx(24)
    assert probe((vertices, np.vstack([faces, faces[:, ::-1]]))).volume_mm3 == pytest.approx(24)
    assert probe((vertices, faces[2:])).volume_mm3 is None
    assert probe(ANGLE_BAR).volume_mm3 == pytest.approx(80 * 5 * 95)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_a_lone_triangle_is_measured_at_any_scale(scale):
    triangle = scale * np.array([[0, 0, 0], [4, 0, 0], [0, 3, 0.0]]), np.array([[0, 1, 2]])
    assert np.isfinite(probe(triangle).moments).all()
    assert verdict(triangle, turned((triangle[0] / scale, triangle[1]), 0, scale)).match == "same"


def test_a_surface_comes_back_from_its_bytes():
    measures = measure(checked_mesh(*turned(screw(20), 0)))
    stored = packing.unpack(measures.surface["mesh"])
    assert (stored.faces == measures.shape.faces).all()
    assert stored.vertices @ stored.axes == pytest.approx(measures.shape.vertices, abs=1e-6)


def test_a_huge_mesh_is_kept_coarser_and_matches_only_its_own_triangles(monkeypatch):
    monkeypatch.setattr(packing, "MOST_FACES", 2000)
    ball = trimesh.creation.icosphere(4)
    egg = ball.vertices * [3, 2, 1], ball.faces
    dented = egg[0] * np.where(ball.vertices[:, :1] > 0.995, 0.99, 1), ball.faces
    assert len(packing.unpack(probe(egg).packed).faces) <= 2000
    assert probe(egg).size_mm == pytest.approx([6, 4, 2], rel=0.05)
    assert verdict(egg, turned(egg, 0)).match == "same"
    assert verdict(egg, dented) is None
