"""A checked mesh's views."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from vnn_core.meshes.mesh import Mesh
from vnn_core.rendering import raster
from vnn_core.rendering.brushes import lay_out
from vnn_core.rendering.cameras import Pose, camera_frames, to_z_up
from vnn_core.rendering.framing import Framing, frame_view
from vnn_core.rendering.lanes import LANES
from vnn_core.rendering.outlines import EMPTY, NEARNESS_PER_RADIUS
from vnn_core.rendering.painting import paint_view
from vnn_core.rendering.pyrender_backend import draw_with_pyrender
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.triangles import pack_triangles, without_most_doubles

TRACE_SETBACK = 4  # In samples' widths.


def render_views(
    mesh: Mesh,
    recipe: RenderRecipe,
    up: Pose,
    only: Sequence[int] | None = None,
    group: int = 0,
) -> np.ndarray:
    """uint8 views of `recipe.view_shape`, or just those of the cameras in `only`.

    A colour recipe draws `mesh.appearance`. A mesh that has none gets its grey views, as RGB.
    """
    cameras = camera_frames(recipe.rig, group)
    if only is not None:
        cameras = cameras[list(only)]
    vertices, appearance = to_z_up(mesh.vertices, up), mesh.appearance if recipe.colour else None
    faces = mesh.faces if appearance else without_most_doubles(vertices, mesh.faces)
    triangles = pack_triangles(vertices, faces)
    shots = [(camera, frame_view(triangles, camera)) for camera in cameras]
    views = np.full((len(shots), recipe.size, recipe.size, 3 if appearance else 1), 255, np.uint8)
    if recipe.backend == "pyrender":
        drawn = draw_with_pyrender(vertices[mesh.faces], appearance, shots, recipe.size)
        for view, (rgb, _) in zip(views, drawn, strict=True):
            view[:] = rgb[..., : view.shape[2]]
    else:
        paint = appearance and lay_out(vertices, faces, appearance)
        for view, (camera, framing) in zip(views, shots, strict=True):
            pixels, place, setback = window_on(view, framing)
            if paint:
                paint_view(triangles, paint, camera, place, setback, pixels)
            else:
                keys = draw_samples(triangles, camera, place, setback, pixels.shape)
                pixels[..., 0] = raster.resolve(keys)
    if appearance:
        return views
    return views.repeat(3, axis=3) if recipe.colour else views[..., 0]


class Window(NamedTuple):
    """The part of a view that the shape covers, and what `raster.draw` needs to sample it."""

    pixels: np.ndarray
    place: np.ndarray
    setback: int


def window_on(view: np.ndarray, framing: Framing) -> Window:
    size = len(view)
    top = int(size * (1 - framing.height * framing.zoom) / 2 - 0.25)
    left = int(size * (1 - framing.width * framing.zoom) / 2 - 0.25)
    rows, columns = 2 * (size - 2 * top), 2 * (size - 2 * left)
    scale = 2 * size * framing.zoom
    place = [[framing.y, scale, (rows - 1) / 2], [framing.x, scale, (columns - 1) / 2]]
    setback = ceil(TRACE_SETBACK * NEARNESS_PER_RADIUS / scale) * 256
    pixels = view[top : size - top, left : size - left]
    return Window(pixels, np.array(place, np.float32), setback)


def draw_samples(
    triangles: np.ndarray,
    camera: np.ndarray,
    place: np.ndarray,
    setback: int,
    pixels: tuple[int, ...],
) -> np.ndarray:
    """The keys of a grey window of so many pixels."""
    rows, columns = 2 * pixels[0], 2 * pixels[1]
    canvas = np.full((rows + ceil(LANES / columns), columns), EMPTY, np.int32)
    raster.draw(triangles, camera, place, setback, canvas)
    return canvas[:rows]
