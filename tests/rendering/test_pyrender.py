import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import ndimage

from tests.rendering.shapes import painted, papered, picture, synthetic, wall
from vnn_core.meshes.reading import read_mesh
from vnn_core.rendering.cameras import DISTANCE, camera_frames
from vnn_core.rendering.framing import frame_view
from vnn_core.rendering.outlines import CENTRE_KEY, EMPTY, NEARNESS_PER_RADIUS
from vnn_core.rendering.pyrender_backend import draw_with_pyrender
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.triangles import pack_triangles
from vnn_core.rendering.views import draw_samples, render_views, window_on
from vnn_core.synthetic import CLASSES

needs_pyrender = pytest.mark.skipif(not find_spec("pyrender"), reason="pyrender is not installed")


def assert_agrees_with_pyrender(mesh, view):
    triangles, camera = pack_triangles(mesh.vertices, mesh.faces), camera_frames("ring12")[view]
    framing = frame_view(triangles, camera)
    pixels, place, setback = window_on(np.empty((224, 224)), framing)
    canvas = draw_samples(triangles, camera, place, setback, pixels.shape)
    margins = [[224 - side] * 2 for side in pixels.shape]
    keys = np.pad(canvas, margins, constant_values=EMPTY)
    nearness = ((keys >> 8) - (CENTRE_KEY >> 8)) / NEARNESS_PER_RADIUS
    depth = DISTANCE**2 / (DISTANCE + nearness)
    [(_, expected)] = draw_with_pyrender(mesh.vertices[mesh.faces], None, [(camera, framing)], 448)

    # pyrender takes depth off a pixel's centre, so silhouettes may differ by one sample.
    ours, theirs, around = keys > EMPTY, expected > 0, np.ones((3, 3))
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
    recipe = RenderRecipe(backend="pyrender", size=64)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: render_views(wall(), recipe, "z", [0])[0], range(2))
    assert first[32, 32] == pytest.approx(255 * (0.3 + 0.6 * np.cos(np.pi / 6)), abs=2)
    assert np.array_equal(first, second)


@needs_pyrender
@pytest.mark.parametrize("wrap", ["repeat", "clamp", "mirror"])
@pytest.mark.parametrize("cutoff", [None, 0.5])
def test_colours_agree_with_pyrender(wrap, cutoff):
    rng = np.random.default_rng(0)
    blotches = ndimage.zoom(rng.uniform(0, 255, (4, 4, 4)), (23, 19, 1), order=1)
    mesh = papered(picture(blotches, cutoff, wrap), -0.4, 1.3, cuts=3)
    colours, paper = 175 + 80 * mesh.vertices[mesh.faces], mesh.appearance
    mesh = painted(mesh, colours, paper.uv, paper.pictures, [-1] * 4 + [0] * 14)
    ours, theirs = (
        render_views(mesh, RenderRecipe(backend=backend, colour=True), "z", [1, 6]).astype(int)
        for backend in ("numba", "pyrender")
    )
    differences = np.abs(ours - theirs).max(axis=3)[(ours < 255).any(axis=3)]
    assert np.median(differences) <= 1
    assert (differences > 40).mean() < 0.05


def test_missing_extra_is_named():
    code = """import sys; sys.modules["pyrender"] = None
from vnn_core.rendering.pyrender_backend import draw_with_pyrender
draw_with_pyrender(None, None, [], 64)"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "VnnError" in result.stderr
    assert ".[pyrender]" in result.stderr.splitlines()[-1]
