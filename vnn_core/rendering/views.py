"""A checked mesh's views."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from vnn_core.axes import Axis
from vnn_core.meshes.mesh import Mesh
from vnn_core.rendering import raster
from vnn_core.rendering.cameras import camera_frames, to_z_up
from vnn_core.rendering.framing import Framing, frame_view
from vnn_core.rendering.lanes import LANES
from vnn_core.rendering.pyrender_backend import draw_surfaces
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.surfaces import Appearance, surfaces_of
from vnn_core.rendering.triangles import pack_triangles

TRACE_SETBACK = 4  # In samples' widths.


def render_views(
    mesh: Mesh,
    recipe: RenderRecipe,
    up: Axis,
    only: Sequence[int] | None = None,
    appearance: Appearance | None = None,
    group: int = 0,
) -> np.ndarray:
    """uint8 views of `recipe.view_shape`, or just those of the cameras in `only`.

    A colour recipe paints them from `appearance`, which `load_appearance` reads.
    """
    cameras = camera_frames(recipe.rig, group)
    if only is not None:
        cameras = cameras[list(only)]
    triangles = pack_triangles(to_z_up(mesh.vertices, up), mesh.faces)
    shots = [(camera, frame_view(triangles, camera)) for camera in cameras]
    views = np.full((len(shots), *recipe.view_shape[1:]), 255, np.uint8)
    if recipe.backend == "pyrender":
        surfaces = surfaces_of(mesh, appearance if recipe.colour else None)
        upright = [surface._replace(corners=to_z_up(surface.corners, up)) for surface in surfaces]
        for view, (rgb, _) in zip(views, draw_surfaces(upright, shots, recipe.size), strict=True):
            view[:] = rgb if recipe.colour else rgb[..., 0]
        return views
    for view, (camera, framing) in zip(views, shots, strict=True):
        canvas, top, left = draw_samples(triangles, camera, framing, recipe.size)
        pixels = raster.resolve(canvas)
        view[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return views


def draw_samples(
    triangles: np.ndarray, camera: np.ndarray, framing: Framing, size: int
) -> tuple[np.ndarray, int, int]:
    """The keys of the part of a view that the shape covers, and that part's first pixel."""
    top = int(size * (1 - framing.height * framing.zoom) / 2 - 0.25)
    left = int(size * (1 - framing.width * framing.zoom) / 2 - 0.25)
    rows, columns = 2 * (size - 2 * top), 2 * (size - 2 * left)
    canvas = np.full((rows + ceil(LANES / columns), columns), raster.EMPTY, np.int32)
    scale = 2 * size * framing.zoom
    place = [[framing.y, scale, (rows - 1) / 2], [framing.x, scale, (columns - 1) / 2]]
    setback = ceil(TRACE_SETBACK * raster.NEARNESS_PER_RADIUS / scale) * 256
    raster.draw(triangles, camera, np.array(place, np.float32), setback, canvas)
    return canvas[:rows], top, left
