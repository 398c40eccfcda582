"""A checked mesh's views."""

from collections.abc import Sequence

import numpy as np

from vnn_core.axes import Axis
from vnn_core.meshes.mesh import Mesh
from vnn_core.rendering import raster
from vnn_core.rendering.cameras import TO_Z_UP, camera_frames
from vnn_core.rendering.framing import frame_view
from vnn_core.rendering.recipe import RenderRecipe


def render_views(
    mesh: Mesh, recipe: RenderRecipe, up: Axis, only: Sequence[int] | None = None
) -> np.ndarray:
    """uint8 views of `recipe.view_shape`, or just those of the cameras in `only`."""
    frames = camera_frames(recipe.rig)
    if only is not None:
        frames = frames[list(only)]
    vertices = TO_Z_UP[up] @ mesh.vertices.T
    normals = raster.face_normals(vertices, mesh.faces)
    views = np.empty((len(frames), recipe.size, recipe.size), np.uint8)
    side = 2 * recipe.size
    canvas = np.empty((side, side), np.int32)
    for frame, view in zip(frames, views, strict=True):
        points, greys = raster.project(vertices, frame), raster.shade(normals, frame[2])
        x, y, zoom = frame_view(points, mesh.faces, greys)
        scale, middle = zoom * side, (side - 1) / 2
        canvas.fill(raster.EMPTY)
        setback = int(4 * raster.NEARNESS_PER_RADIUS / scale) << 8
        offset = middle - x * scale, middle - y * scale
        raster.draw(points, mesh.faces, greys, (scale, scale), offset, setback, canvas)
        raster.resolve(canvas, view)
    return views
