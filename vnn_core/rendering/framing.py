"""MVCNN's crop-and-scale rule, worked out before a view is drawn."""

import numpy as np

from vnn_core.rendering.raster import EMPTY, SURFACE, draw, kernel

MAX_SIDE, MAX_AREA = 0.9, 0.3  # Shares of the view that the silhouette may take.
GRID = 64  # The silhouette's area is measured on this many samples a side.


@kernel
def frame_view(
    points: np.ndarray, faces: np.ndarray, greys: np.ndarray
) -> tuple[float, float, float]:
    """The centre of the view among the projected points, and view widths per unit."""
    left, right = np.float64(points[0].min()), np.float64(points[0].max())
    top, bottom = np.float64(points[1].min()), np.float64(points[1].max())
    width, height = max(right - left, 1e-3), max(bottom - top, 1e-3)
    zoom = MAX_SIDE / max(width, height)
    if width * height * zoom**2 > MAX_AREA:
        canvas = np.full((GRID + 2, GRID + 2), EMPTY, np.int32)
        scale = GRID / width, GRID / height
        offset = 0.5 - left * scale[0], 0.5 - top * scale[1]
        draw(points, faces, greys, scale, offset, SURFACE, canvas)
        area = _filled_area(canvas) * width * height / GRID**2
        zoom = min(zoom, np.sqrt(MAX_AREA / area))
    return (left + right) / 2, (top + bottom) / 2, zoom


@kernel
def _filled_area(canvas: np.ndarray) -> int:
    """Samples in the silhouette or its holes. Traced lines close holes, but add no area."""
    side = len(canvas)
    keys = canvas.reshape(-1)
    outside = np.zeros(len(keys), np.bool_)
    stack = np.empty(len(keys), np.int64)
    outside[0], stack[0], count = True, 0, 1
    while count:
        count -= 1
        here = stack[count]
        for at in (here - 1, here + 1, here - side, here + side):
            if 0 <= at < len(keys) and not outside[at] and keys[at] < SURFACE:
                outside[at] = True
                if (
                    keys[at] == EMPTY
                    or at < side
                    or at % side in (0, side - 1)
                    or at >= len(keys) - side
                ):
                    stack[count] = at
                    count += 1
    return len(keys) - outside.sum()
