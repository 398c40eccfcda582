import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy import ndimage

from tests.rendering.shapes import box, synthetic
from vnn_core.errors import Refused
from vnn_core.meshes.reading import read_mesh
from vnn_core.rendering import raster
from vnn_core.rendering.appearance import load_appearance
from vnn_core.rendering.cameras import DISTANCE, camera_frames
from vnn_core.rendering.framing import frame_view
from vnn_core.rendering.pyrender_backend import draw_surfaces
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.surfaces import surfaces_of
from vnn_core.rendering.triangles import pack_triangles
from vnn_core.rendering.views import draw_samples, render_views
from vnn_core.synthetic import CLASSES

needs_pyrender = pytest.mark.skipif(not find_spec("pyrender"), reason="pyrender is not installed")
COLOUR = RenderRecipe(backend="pyrender", colour=True, size=64)
RED, BLUE = (255, 0, 0), (0, 0, 255)
WALL = b"""mtllib paint/wall.mtl
v -1 0 -1\nv 1 0 -1\nv 1 0 1\nv -1 0 1
vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1
usemtl wall
f 1/1 2/2 3/3 4/4
"""


def red_over_blue():
    picture = io.BytesIO()
    Image.fromarray(np.uint8([[RED] * 16] * 8 + [[BLUE] * 16] * 8)).save(picture, "PNG")
    return picture.getvalue()


def reader_of(files):
    def read(name):
        if name not in files:
            raise Refused("missing")
        return files[name]

    return read


def front_view(data, name, files=()):
    appearance = load_appearance(data, name, reader_of(files))
    return render_views(read_mesh(data, name), COLOUR, "z", [0], appearance)[0]


def lit(colour):
    return pytest.approx(np.array(colour) * (0.3 + 0.6 * np.cos(np.pi / 6)), abs=2)


def assert_agrees_with_pyrender(mesh, view):
    triangles, camera = pack_triangles(mesh.vertices, mesh.faces), camera_frames("ring12")[view]
    framing = frame_view(triangles, camera)
    canvas, top, left = draw_samples(triangles, camera, framing, 224)
    keys = np.pad(canvas, [[2 * top] * 2, [2 * left] * 2], constant_values=raster.EMPTY)
    nearness = ((keys >> 8) - (raster.CENTRE_KEY >> 8)) / raster.NEARNESS_PER_RADIUS
    depth = DISTANCE**2 / (DISTANCE + nearness)
    [(_, expected)] = draw_surfaces(surfaces_of(mesh, None), [(camera, framing)], 448)

    # pyrender takes depth off a pixel's centre, so silhouettes may differ by one sample.
    ours, theirs, around = keys > raster.EMPTY, expected > 0, np.ones((3, 3))
    assert not (theirs & ~ndimage.binary_dilation(ours, around)).any()
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.9
    assert (ours & ~ndimage.binary_dilation(theirs, around)).sum() < 0.005 * ours.sum()
    errors = np.abs(depth - expected)[ours & theirs]
    assert np.median(errors) < 0.005
    assert (errors < 0.02).mean() > 0.93

    grey = render_views(mesh, RenderRecipe(backend="pyrender"), "z", [view]).astype(int)
    assert np.abs(grey - render_views(mesh, RenderRecipe(), "z", [view])).mean() < 1


@needs_pyrender
@pytest.mark.parametrize(("view", "label"), list(enumerate(CLASSES)))
def test_rasteriser_agrees_with_pyrender(view, label):
    assert_agrees_with_pyrender(synthetic(label), view)


@needs_pyrender
def test_rasteriser_agrees_with_pyrender_on_real_meshes(real_data):
    files = sorted((real_data / "originals").rglob("*.off"))[::6]
    assert files
    for number, file in enumerate(files):
        assert_agrees_with_pyrender(read_mesh(file.read_bytes(), file.name), number % 12)


@needs_pyrender
def test_any_thread_may_render():
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(front_view, [WALL] * 2, ["wall.obj"] * 2)
    assert first[32, 32] == lit((255, 255, 255))
    assert np.array_equal(first, second)


@needs_pyrender
def test_texture_is_the_right_way_up():
    files = {
        "paint/wall.mtl": b"newmtl wall\nmap_Kd maps\\a.png",
        "paint/maps/a.png": red_over_blue(),
    }
    view = front_view(WALL, "wall.obj", files)
    assert view[22, 32] == lit(RED)
    assert view[42, 32] == lit(BLUE)


@needs_pyrender
@pytest.mark.parametrize("texture", [{}, {"paint/a.png": b"not a picture"}])
def test_material_colour_stands_in_for_a_lost_texture(texture):
    files = {"paint/wall.mtl": b"newmtl wall\nKd 0 0 1\nmap_Kd a.png", **texture}
    assert front_view(WALL, "wall.obj", files)[32, 32] == lit(BLUE)


@needs_pyrender
@pytest.mark.parametrize("kind", ["ply", "obj", "glb"])
def test_vertex_colours(kind):
    cube = box((3, 3, 3), (500, 0, 0))
    cube.visual.vertex_colors = RED
    data = cube.export(file_type=kind)
    assert front_view(data.encode() if kind == "obj" else data, f"a.{kind}")[40, 32] == lit(RED)


@needs_pyrender
def test_scene_keeps_each_parts_place_and_material():
    scene = trimesh.Scene()
    picture = Image.new("RGB", (3, 3), BLUE)
    for x, paint in [(-1, {"baseColorFactor": RED}), (1, {"baseColorTexture": picture})]:
        cube, material = box((2, 2, 2)), trimesh.visual.material.PBRMaterial(**paint)
        cube.visual = trimesh.visual.TextureVisuals(uv=np.zeros((8, 2)), material=material)
        scene.add_geometry(cube, transform=trimesh.transformations.translation_matrix((x, 0, 0)))
    view = front_view(scene.export(file_type="glb"), "a.glb")
    assert view[38, 22] == lit(RED)
    assert view[38, 42] == lit(BLUE)


def test_colours_of_another_shape_are_not_used():
    appearance = load_appearance(
        WALL, "wall.obj", reader_of({"paint/wall.mtl": b"newmtl wall\nKd 0 0 1"})
    )
    assert surfaces_of(read_mesh(WALL, "wall.obj"), appearance)[0].colours.min() == 0
    holed = read_mesh(WALL.replace(b" 4/4", b""), "wall.obj")
    [plain] = surfaces_of(holed, appearance)
    assert (len(plain.corners), plain.colours.min()) == (1, 1)


def test_side_files_come_through_the_callback_alone(tmp_path, monkeypatch):
    (tmp_path / "paint").mkdir()
    (tmp_path / "paint/wall.mtl").write_text("newmtl wall\nKd 0 0 1")
    (tmp_path / "wall.obj").write_bytes(WALL)
    monkeypatch.chdir(tmp_path)
    assert load_appearance(WALL, "wall.obj", reader_of({})) == []


def test_broken_source_is_not_taken_for_a_missing_texture():
    def broken(name):
        raise ConnectionError(name)

    with pytest.raises(ConnectionError):
        load_appearance(WALL, "wall.obj", broken)


def test_missing_extra_is_named():
    code = """import sys; sys.modules["pyrender"] = None
from vnn_core.rendering.pyrender_backend import draw_surfaces
draw_surfaces([], [], 64)"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "VnnError" in result.stderr
    assert ".[pyrender]" in result.stderr.splitlines()[-1]
