"""MVCNN's crop-and-scale rule, worked out before a view is drawn."""

from typing import NamedTuple

import numpy as np

from vnn_core.kernels import inlined, kernel, on_stack
from vnn_core.rendering.outlines import EMPTY, SURFACE, bounds
from vnn_core.rendering.raster import draw
from vnn_core.rendering.recipe import MAX_AREA, MAX_SIDE

GRID = 62  # Samples a side for measuring the silhouette. With a border, a row is one 64-bit word.
_new_rows = on_stack(np.int64, GRID + 2)


class Framing(NamedTuple):
    """A silhouette's box on the image plane, and the view's widths per unit of that plane."""

    y: float
    x: float
    height: float
    width: float
    zoom: float


def frame_view(triangles: np.ndarray, camera: np.ndarray) -> Framing:
    top, left, bottom, right = bounds(triangles, camera)
    y, x = (top + bottom) / 2, (left + right) / 2
    height, width = max(bottom - top, 1e-3), max(right - left, 1e-3)
    zoom = MAX_SIDE / max(height, width)
    if height * width * zoom**2 > MAX_AREA:
        canvas = np.full((GRID + 3, GRID + 2), EMPTY, np.int32)
        middle = (GRID + 1) / 2
        place = np.array([[y, GRID / height, middle], [x, GRID / width, middle]], np.float32)
        draw(triangles, camera, place, SURFACE, canvas)
        area = max(_filled_area(canvas), 1) * height * width / GRID**2
        zoom = min(zoom, (MAX_AREA / area) ** 0.5)
    return Framing(y, x, height, width, zoom)


@kernel
def _filled_area(canvas: np.ndarray) -> int:
    """Samples in the silhouette or its holes. Traces close holes, but have no area themselves."""
    blank, uncovered, outside = _new_rows(), _new_rows(), _new_rows()
    for y in range(1, GRID + 1):
        blank_bits = uncovered_bits = 0
        for x in range(GRID + 2):
            blank_bits |= (canvas[y, x] == EMPTY) << x
            uncovered_bits |= (canvas[y, x] < SURFACE) << x
        blank[y], uncovered[y], outside[y] = blank_bits, uncovered_bits, 1 << 63 | 1

    outside[0] = outside[-1] = -1
    growing = True
    while growing:
        growing = False
        for y in range(1, GRID + 1):
            grown = outside[y] | _beside(outside, y) & blank[y]
            growing |= grown != outside[y]
            outside[y] = grown

    area = 0
    for y in range(1, GRID + 1):
        inside = ~(outside[y] | _beside(outside, y) & uncovered[y])
        while inside:
            area, inside = area + 1, inside & (inside - 1)
    return area


@inlined
def _beside(rows: np.ndarray, y: int) -> int:
    return rows[y - 1] | rows[y + 1] | rows[y] << 1 | rows[y] >> 1
