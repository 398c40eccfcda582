from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from tests.rendering.shapes import box, joined, painted, papered, picture, soup, synthetic, wall
from vnn_core.catalogs.loading import fetch_file
from vnn_core.meshes.mesh import checked_mesh
from vnn_core.rendering.cameras import DISTANCE, camera_frames
from vnn_core.rendering.framing import frame_view
from vnn_core.rendering.lighting import AMBIENT, DIFFUSE, LIGHT
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.triangles import pack_triangles
from vnn_core.rendering.views import render_views

COLOUR = RenderRecipe(colour=True, size=64)
RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
FRONT_SHADE = AMBIENT + DIFFUSE * (LIGHT @ camera_frames("ring12")[0] @ [0, -1, 0])
WALL = b"""mtllib paint/wall.mtl
v -1 0 -1\nv 1 0 -1\nv 1 0 1\nv -1 0 1
vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1
usemtl wall
f 1/1 2/2 3/3 4/4
"""


def front(mesh):
    return render_views(mesh, COLOUR, "z", [0])[0].astype(int)


def inside(view):
    """Well within a wall's outline."""
    return view[19:45, 16:48]


def lit(colour):
    return pytest.approx(np.array(colour) * FRONT_SHADE, abs=2)


def test_texture_from_side_files_is_the_right_way_up(tmp_path):
    (tmp_path / "paint").mkdir()
    (tmp_path / "wall.obj").write_bytes(WALL)
    (tmp_path / "paint/wall.mtl").write_text("newmtl wall\nmap_Kd a.png")
    quarters = np.uint8([[RED, GREEN], [BLUE, WHITE]]).repeat(8, 0).repeat(8, 1)
    Image.fromarray(quarters).save(tmp_path / "paint/a.png")
    view = front(fetch_file(tmp_path / "wall.obj").mesh())
    assert view[22::20, 22::20][:2, :2] == lit([[RED, GREEN], [BLUE, WHITE]])


@pytest.mark.parametrize("kind", ["ply", "obj"])
def test_vertex_colours_from_a_file(kind, tmp_path):
    cube = box((3, 3, 3), (500, 0, 0))
    cube.visual.vertex_colors = RED
    cube.export(tmp_path / f"a.{kind}")
    assert front(fetch_file(tmp_path / f"a.{kind}").mesh())[40, 32] == lit(RED)


def test_a_black_thing_shows_its_form_and_stays_dark():
    cube = box((1, 1, 1))
    [view] = render_views(painted(checked_mesh(cube.vertices, cube.faces), 0), COLOUR, "z", [1])
    greys, counts = np.unique(view[view < 255], return_counts=True)
    sides = np.sort(greys[np.argsort(-counts)[:3]])
    assert np.diff(sides).min() >= 8
    assert sides.max() < 80


def test_colours_and_textures_are_interpolated_in_perspective():
    """Against rays cast through each pixel of a floor that recedes from the camera."""
    mesh = checked_mesh(np.array([[-1, -1, 0], [1, -1, 0], [0, 2, 0.0]]), np.array([[0, 1, 2]]))
    camera, (a, b, c) = camera_frames("ring12")[0], mesh.vertices
    framing = frame_view(pack_triangles(mesh.vertices, mesh.faces), camera)
    down, right = (np.mgrid[:64, :64, :1][:2] - 31.5) / (64 * framing.zoom)
    eye = camera[2] * DISTANCE
    rays = (right + framing.x) * camera[0] - (down + framing.y) * camera[1] - eye
    hits = eye - rays * eye[2] / rays[..., 2:]
    uv = (hits - a) @ np.linalg.pinv([b - a, c - a])
    within = (uv.min(axis=2) > 0.08) & (uv.sum(axis=2) < 0.92)
    expected = 255 * uv[within] * (AMBIENT + DIFFUSE * (LIGHT @ camera)[2])

    u, v = np.meshgrid(np.arange(256), np.arange(256)[::-1])
    ramps = picture(np.dstack([u, v, 0 * u]))
    textured = painted(mesh, uv=[[0, 0], [1, 0], [0, 1]], pictures=[ramps])
    for each in (painted(mesh, [(0, 0, 0), RED, GREEN]), textured):
        assert np.abs(front(each)[within][:, :2] - expected).max() < 2.5


@pytest.mark.parametrize(
    ("wrap", "stripes"), [("repeat", "RBRBRB"), ("clamp", "RRRBBB"), ("mirror", "BRRBBR")]
)
def test_wrapping(wrap, stripes):
    halves = picture([[RED] * 8 + [BLUE] * 8], wrap=wrap)
    row = front(papered(halves, (-1, 0), (2, 1)))[32]
    shown = np.flatnonzero(row[:, 1] < 10)
    middles = [row[part[len(part) // 2]] for part in np.array_split(shown, 6)]
    assert "".join("R" if red > blue else "B" for red, _, blue in middles) == stripes


@pytest.mark.parametrize(("side", "tiles", "cuts"), [(512, 1, 1), (301, 1, 90), (2, 173, 3)])
def test_a_fine_pattern_blends_and_does_not_sparkle(side, tiles, cuts):
    checks = np.indices((side, side, 1)).sum(axis=0).repeat(3, axis=2) % 2 * 255
    view = inside(front(papered(picture(checks), 0, tiles, cuts)))
    assert np.abs(view - 127.5 * FRONT_SHADE).max() < 4


@pytest.mark.parametrize("cuts", [1, 40])
@pytest.mark.parametrize("side", [1024, 1000])
def test_neighbours_in_an_atlas_do_not_bleed(side, cuts):
    atlas = np.full((side, side, 3), BLUE, np.uint8)
    atlas[-701:-103, 205:811] = RED
    mesh = papered(picture(atlas), np.divide((205, 103), side), np.divide((811, 701), side), cuts)
    views = render_views(mesh, COLOUR, "z")
    assert np.array_equal(views[..., 1], views[..., 2])
    assert views[0, 32, 32] == lit(RED)


@pytest.mark.parametrize("turn", range(3))
def test_a_wire_has_the_colours_of_its_length(turn):
    corners, colours = np.array([[-1, 0, 0], [1, 0, 0], [0, 0, 1e-4]]), [RED, BLUE, (128, 0, 128)]
    order = np.roll([0, 1, 2], turn)
    view = front(painted(checked_mesh(corners, order[None]), np.array(colours)[order]))
    red, _, blue = view.min(axis=0)[6:-6].T
    assert (np.diff((blue - red)[::2]) > 0).all()


def test_a_point_in_a_palette_gives_that_texel_alone():
    mesh = painted(wall(), uv=(0.4, 0.5), pictures=[picture([[RED, GREEN, BLUE]])])
    assert front(mesh)[32, 32] == lit(GREEN)


def test_a_cut_out_shows_what_lies_behind_it_and_not_the_colour_of_its_holes():
    leaf = [[(*RED, 255)] * 32 + [(*GREEN, 100)] * 32]
    near = papered(picture(leaf, cutoff=0.5))
    assert (front(near)[32, 42] == 255).all()
    assert front(papered(picture(leaf)))[32, 42] == lit(GREEN)

    vertices = np.r_[near.vertices, near.vertices + np.array([0, 0.05, 0])]
    both = checked_mesh(vertices, np.r_[near.faces, near.faces + 4])
    colours, uv = [[WHITE]] * 2 + [[BLUE]] * 2, np.tile(near.appearance.uv, (2, 1, 1))
    view = front(painted(both, colours, uv, near.appearance.pictures, [0, 0, -1, -1]))
    assert (view[32, 22], view[32, 42]) == (lit(RED), lit(BLUE))
    assert inside(view)[..., 1].max() == 0


@pytest.mark.parametrize("cuts", [1, 90])
def test_a_fine_fence_fades_and_does_not_vanish(cuts):
    bars = picture([[(0, 0, 0, 255)] + [(0, 0, 0, 0)] * 3], cutoff=0.5)
    assert inside(front(papered(bars, 0, 200, cuts))).mean() == pytest.approx(0.75 * 255, abs=8)


def test_of_coincident_faces_the_front_and_then_the_later_is_seen():
    coarse, fine = wall(), wall(7)
    vertices = np.r_[coarse.vertices, fine.vertices]
    colours = [[RED]] * 2 + [[BLUE]] * 98
    decal = painted(checked_mesh(vertices, np.r_[coarse.faces, fine.faces + 4]), colours)
    backed = painted(checked_mesh(vertices, np.r_[coarse.faces, fine.faces[:, ::-1] + 4]), colours)
    for mesh, cameras, hidden in [(decal, [0, 1, 7], 0), (backed, [0, 1], 2), (backed, [6, 7], 0)]:
        assert render_views(mesh, COLOUR, "z", cameras)[:, 24:40, 24:40, hidden].max() == 0


@pytest.mark.parametrize(("seed", "size"), list(enumerate([17, 64, 99, 300])))
def test_colour_covers_the_pixels_that_grey_does(seed, size):
    mesh, rng = soup(seed), np.random.default_rng(seed)
    count = len(mesh.faces)
    uv = rng.normal(size=(count, 3, 2)) * 10 ** rng.uniform(-5, 30, (count, 1, 1))
    wraps = ("repeat", "clamp", "mirror")
    pictures = [picture(rng.integers(0, 256, (*rng.integers(1, 40, 2), 4)), None, w) for w in wraps]
    colours = rng.integers(0, 256, (count, 3, 3))
    mesh = painted(mesh, colours, uv, pictures, rng.integers(-1, 3, count))
    grey, colour = (
        render_views(mesh, RenderRecipe(size=size, colour=c), "z") for c in (False, True)
    )
    assert np.array_equal((colour < 255).any(axis=3), grey < 255)


def test_white_shows_on_white_and_each_side_has_its_own_shade():
    [view] = render_views(painted(joined(box((1, 1, 1)))), COLOUR, "z", [1])
    shades = np.flatnonzero(np.bincount(view[..., 0].ravel()) > 100)
    assert len(shades) == 4  # three sides and the ground
    assert shades[0] > 140
    assert np.diff(shades).min() >= 15


def test_a_mesh_without_colour_keeps_its_grey_views():
    mesh = synthetic("chair")
    grey = render_views(mesh, RenderRecipe(size=64), "z")
    assert (render_views(mesh, COLOUR, "z") == grey[..., None]).all()
    assert np.array_equal(render_views(painted(mesh, RED), RenderRecipe(size=64), "z"), grey)


def test_threads_draw_alike():
    mesh = papered(picture(np.random.default_rng(0).integers(0, 256, (64, 64, 4)), 0.5), cuts=9)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(front, [mesh] * 8)
    assert all(np.array_equal(first, other) for other in others)
