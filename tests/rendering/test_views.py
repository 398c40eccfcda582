import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy import ndimage
from scipy.spatial import Delaunay

from tests.rendering.shapes import box, joined, soup, synthetic
from vnn_core.axes import AXES
from vnn_core.meshes.mesh import checked_mesh
from vnn_core.meshes.reading import read_mesh
from vnn_core.rendering import raster
from vnn_core.rendering.cameras import TO_Z_UP, camera_frames
from vnn_core.rendering.outlines import EMPTY, SURFACE, bounds
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.triangles import pack_triangles
from vnn_core.rendering.views import render_views
from vnn_core.settings import fingerprint
from vnn_core.synthetic import CLASSES

RING = RenderRecipe()
SPHERE = RenderRecipe(rig="dodecahedron80")


def ring(mesh):
    return render_views(mesh, RING, "z")


@pytest.fixture(params=["chair", "gear", 1, 2])
def mesh(request):
    return synthetic(request.param) if request.param in CLASSES else soup(request.param)


def test_recipe_loads_no_renderer():
    code = "import sys, vnn_core.rendering.recipe; assert not {'numba', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_fingerprints_are_those_of_the_first_release():
    recipes = RenderRecipe(), RenderRecipe(backend="pyrender", colour=True)
    assert [fingerprint(recipe) for recipe in recipes] == ["35249f07d5a1a977", "dc318ea23ce124f8"]


@pytest.mark.parametrize("recipe", [RING, SPHERE, RenderRecipe(size=17), RenderRecipe(size=1024)])
def test_views_have_the_recipes_shape_and_can_be_picked(recipe):
    views = render_views(synthetic("mug"), recipe, "z")
    assert (views.shape, views.dtype) == (recipe.view_shape, np.uint8)
    assert np.array_equal(render_views(synthetic("mug"), recipe, "z", [7, 2]), views[[7, 2]])


def test_ring_starts_at_minus_y_and_reaches_plus_x_in_the_fourth_view():
    cos, sin = np.sqrt(3) / 2, 0.5
    assert np.allclose(camera_frames("ring12")[[0, 3], 2], [[0, -cos, sin], [cos, 0, sin]])


def test_80_views_are_four_rolls_at_each_corner_of_a_dodecahedron():
    corners = camera_frames("dodecahedron80")[::4, 2]
    assert (np.isclose(corners @ corners.T, np.sqrt(5) / 3, atol=1e-4).sum(axis=1) == 3).all()
    views = render_views(synthetic("chair"), SPHERE, "z").astype(int)
    for roll in range(1, 4):
        assert np.abs(views[roll::4] - np.rot90(views[::4], -roll, axes=(1, 2))).mean() < 0.1


def test_picture_is_neither_mirrored_nor_upside_down():
    tower_on_the_right = joined(box((4, 1, 1)), box((1, 1, 4), (1.5, 0, 2)))
    rows, columns = np.nonzero(ring(tower_on_the_right)[0] < 255)
    assert columns[rows < 70].min() > 112
    assert columns[rows > 160].min() < 70


def test_shading_is_mvcnns():
    view = ring(joined(box((1, 1, 1))))[0]
    top, front = 255 * (0.3 + 0.6 * np.sin(np.pi / 6)), 255 * (0.3 + 0.6 * np.cos(np.pi / 6))
    assert (view[60, 112], view[150, 112], view[0, 0]) == (round(top), round(front), 255)
    assert ((view > round(front)) & (view < 255)).any(), "edges are anti-aliased"


def crop_errors(mesh):
    """For each view, how far it is from filling the tighter of MVCNN's two limits, as a scale."""
    for view in ring(mesh):
        rows, columns = np.nonzero(view < 255)
        assert abs(rows.min() + rows.max() - 223) <= 2
        assert abs(columns.min() + columns.max() - 223) <= 2
        side = max(np.ptp(rows), np.ptp(columns)) / 224
        filled = ndimage.binary_fill_holes(view < 255)
        area = (filled.mean() + ndimage.binary_erosion(filled).mean()) / 2
        yield abs(max(side / 0.9, np.sqrt(area / 0.3)) - 1)


def test_crop_is_mvcnns():
    hoop = joined(trimesh.creation.torus(1, 0.004))
    assert max(crop_errors(hoop)) < 0.02
    errors = [error for label in CLASSES for error in crop_errors(synthetic(label))]
    assert np.quantile(errors, 0.95) < 0.02


def test_crop_is_mvcnns_on_real_meshes(real_data):
    files = sorted((real_data / "originals").rglob("*.off"))[::5]
    errors = [e for file in files for e in crop_errors(read_mesh(file.read_bytes(), file.name))]
    assert np.quantile(errors, 0.95) < 0.02


def test_order_winding_doubles_and_welding_change_nothing(mesh):
    rng = np.random.default_rng(0)
    faces = rng.permuted(rng.permutation(np.vstack([mesh.faces, mesh.faces[::3]])), axis=1)
    unwelded = replace(
        mesh,
        vertices=mesh.vertices[faces.ravel()],
        faces=np.arange(faces.size, dtype=np.int32).reshape(-1, 3),
    )
    assert np.array_equal(ring(unwelded), ring(mesh))


def test_quarter_turn_shifts_the_ring(mesh):
    x, y, z = mesh.vertices.T
    quarter_turn = replace(mesh, vertices=np.stack([-y, x, z], axis=1))
    assert np.array_equal(ring(quarter_turn), np.roll(ring(mesh), 3, axis=0))


@pytest.mark.parametrize("up", AXES)
def test_up_axis_is_a_proper_rotation(up):
    rotation = np.array(TO_Z_UP[up], np.float32)
    assert np.linalg.det(rotation) == 1
    assert rotation[2, "xyz".index(up[-1])] == (-1 if "-" in up else 1)
    chair = synthetic("chair")
    lying = replace(chair, vertices=chair.vertices @ rotation)
    assert np.array_equal(render_views(lying, RING, up), ring(chair))


@pytest.mark.parametrize(("points", "stretch"), [(50, 1), (3000, 1), (3000, 300), (40_000, 1)])
def test_no_cracks_between_triangles(points, stretch):
    """Traces are set far back here, so that they can hide no crack."""
    inner = np.random.default_rng(points).uniform(-1, 1, (points, 2))
    plane = np.vstack([[[-1, -1], [-1, 1], [1, -1], [1, 1]], inner])
    faces = Delaunay(plane * [stretch, 1]).simplices
    wall = trimesh.Trimesh(np.insert(plane, 1, 0, axis=1), faces, process=False)
    mesh = joined(wall)
    triangles = pack_triangles(mesh.vertices, mesh.faces)
    for camera in camera_frames("dodecahedron80")[:32:3]:
        canvas = np.full((450, 448), EMPTY, np.int32)
        place = np.float32([[0, 190, 223.5]] * 2)
        raster.draw(triangles, camera, place, SURFACE, canvas)
        covered = canvas >= SURFACE
        assert covered.sum() > 20_000
        assert np.array_equal(covered, ndimage.binary_fill_holes(covered))


@pytest.mark.parametrize("pieces", [1, 3000])
def test_hairline_wire_is_unbroken(pieces):
    way = np.linspace([-1, -0.6, -0.3], [1, 0.6, 0.3], pieces + 1)
    vertices, at = np.vstack([way, way[1:] + np.array([0, 0, 1e-5])]), np.arange(pieces)
    for view in ring(checked_mesh(vertices, np.stack([at, at + 1, at + pieces + 1], axis=1))):
        assert ndimage.label(view < 245, np.ones((3, 3)))[1] == 1
        assert (view < 245).sum() >= 200


def test_plate_seen_edge_on_is_a_line():
    plate = checked_mesh(
        np.float32([[0, -1, -1], [0, 1, -1], [0, 1, 1], [0, -1, 1]]), [[0, 1, 2], [0, 2, 3]]
    )
    assert (ring(plate)[0].min(axis=1) < 200).sum() >= 200


def test_wire_shows_in_front_of_a_wall_and_not_behind_it():
    wall = box((2, 0.01, 2))
    wires = (
        trimesh.Trimesh([[0, y, -0.5], [0, y, 0.5], [1e-5, y + 1e-5, 0]], [[0, 1, 2]])
        for y in (0.1, -0.1)
    )
    behind, in_front = (ring(joined(wall, wire))[0] for wire in wires)
    assert np.ptp(behind[90:135, 90:135]) == 0
    assert (np.ptp(in_front[90:135, 90:135], axis=1) > 0).all()


def test_drawing_stays_inside_the_canvas():
    """The kernel checks no index, so give it a guarded canvas that the corners just fit."""
    for seed in range(20):
        mesh = soup(seed, count=2 + seed**2)
        triangles = pack_triangles(mesh.vertices, mesh.faces)
        for camera in camera_frames("dodecahedron80")[::7]:
            top, left, bottom, right = bounds(triangles, camera)
            place = [[top, 99.8 / (bottom - top), -0.4], [left, 99.8 / (right - left), -0.4]]
            guarded = np.full((300, 100), EMPTY, np.int32)
            raster.draw(triangles, camera, np.float32(place), 256, guarded[100:201])
            assert (guarded[:100] == EMPTY).all()
            assert (guarded[200:] == EMPTY).all()
            assert guarded.max() > SURFACE
