"""The colour of a face at a point of a view, before it is lit.

A face of one colour is a single word. Any other gets a brush: all that it takes to go from a
sample's place to its colour, worked out once for the view.
"""

from typing import NamedTuple

import numpy as np

from vnn_core.meshes.appearance import Appearance
from vnn_core.rendering.cameras import DISTANCE
from vnn_core.rendering.islands import island_boxes
from vnn_core.rendering.lanes import (
    LANES,
    Vector,
    helper,
    inlined,
    least,
    most,
    to_float,
    to_int,
    where,
)
from vnn_core.rendering.textures import CLAMP, LEVEL, Record, solid_texels, stack_pictures, texel_at

# A face's word is its red, green and blue, or else these flags above its number.
VARIED, CUT, FACE = -1 << 31, 1 << 30, (1 << 30) - 1
FARTHEST_UV = 1e4  # Beyond this a float32 no longer tells texels apart.
SLACK = 0.02  # An island may overstep a texel's edge by this much, from the rounding of its file.
BRUSH = np.dtype(
    [
        ("face", "i4"),
        ("origin", "f4", 2),  # the first corner's y and x
        ("slopes", "f4", (2, 2)),  # of the second corner's weight and the third's, down and across
        ("along", "f4", 3),  # the share of the longest edge: its slopes, and its value at `origin`
        ("edge", "f4", (2, 2)),  # each of those weights at that edge's start, and its change
        ("zooms", "f4", 3),
        ("colours", "f4", (3, 3)),  # each channel at each corner, lit
        ("textured", "?"),
        ("places", "f4", (2, 3)),  # x and y in `level` at each corner
        ("limits", "f4", (2, 2)),
        ("dither", "f4"),
        ("level", LEVEL),
    ],
    align=True,
)


class Paint(NamedTuple):
    """An appearance, laid out for kernels."""

    words: np.ndarray  # int32, with the last face's again to fill a block
    colours: np.ndarray
    uv: np.ndarray
    boxes: np.ndarray  # of each face's island
    first_level: np.ndarray  # int32 (F,), or -1
    levels: np.ndarray
    texels: np.ndarray


def lay_out(vertices: np.ndarray, faces: np.ndarray, appearance: Appearance) -> Paint:
    picture_of = np.array(appearance.picture_of, np.int32)
    colours = np.array(appearance.colours, np.uint8, order="C")
    uv = np.ascontiguousarray(appearance.uv.clip(-FARTHEST_UV, FARTHEST_UV), np.float32)
    texels, levels, firsts = stack_pictures(appearance.pictures)
    holed = [bool(one.cutoff and not solid_texels(one).all()) for one in appearance.pictures]
    flags = np.array(
        [VARIED | CUT * cut for cut in [*holed, False]], np.int32
    )  # -1 picks the last.
    rgb = colours.astype(np.int32) @ np.array([1, 1 << 8, 1 << 16], np.int32)
    varied = (picture_of >= 0) | (rgb[:, 0] != rgb[:, 1]) | (rgb[:, 0] != rgb[:, 2])
    words = np.where(varied, np.arange(len(faces), dtype=np.int32) | flags[picture_of], rgb[:, 0])
    words = np.append(words, words[-1:].repeat(-len(words) % LANES))
    boxes = np.empty((0, 2, 2), np.float32)
    if appearance.pictures:
        boxes = island_boxes(vertices, faces, uv, picture_of)
    first_level = np.append(firsts, np.int32(-1))[picture_of]
    return Paint(words, colours, uv, boxes, first_level, levels, texels)


@inlined
def _placed(triangles: np.ndarray, face: int, corner: int, frame: tuple, placing: tuple) -> tuple:
    """A corner's y and x among the samples, and its perspective's zoom."""
    block, lane = face // LANES, face % LANES
    x, y = triangles[block, corner, 0, lane], triangles[block, corner, 1, lane]
    z, (right, up, back) = triangles[block, corner, 2, lane], frame
    zoom = DISTANCE / (DISTANCE - (x * back[0] + y * back[1] + z * back[2]))
    down = -(x * up[0] + y * up[1] + z * up[2]) * zoom
    across = (x * right[0] + y * right[1] + z * right[2]) * zoom
    (y0, y_scale, row), (x0, x_scale, column) = placing
    return (down - y0) * y_scale + row, (across - x0) * x_scale + column, zoom


@inlined
def brush_for(
    face: int,
    brushes: np.ndarray,
    shades: np.ndarray,
    paint: Paint,
    triangles: np.ndarray,
    frame: tuple,
    placing: tuple,
) -> Record:
    """From `brushes`, whose length is a power of two, or else made and kept there."""
    brush = brushes[face & (len(brushes) - 1)]
    if brush.face != face:
        _prepare(brush, np.uint32(face), shades[face], paint, triangles, frame, placing)
    return brush


@helper
def _prepare(
    brush: Record,
    face: int,
    shade: float,
    paint: Paint,
    triangles: np.ndarray,
    frame: tuple,
    placing: tuple,
) -> None:
    a, b = _placed(triangles, face, 0, frame, placing), _placed(triangles, face, 1, frame, placing)
    c = _placed(triangles, face, 2, frame, placing)
    by, bx, cy, cx = b[0] - a[0], b[1] - a[1], c[0] - a[0], c[1] - a[1]
    twice_area = by * cx - bx * cy
    per_area = 1 / np.copysign(max(abs(twice_area), 1e-9), twice_area)
    brush.face, brush.origin[0], brush.origin[1] = face, a[0], a[1]
    brush.slopes[0, 0], brush.slopes[0, 1] = cx * per_area, -cy * per_area
    brush.slopes[1, 0], brush.slopes[1, 1] = -bx * per_area, by * per_area
    brush.zooms[0], brush.zooms[1], brush.zooms[2] = a[2], b[2], c[2]

    to_b, to_c, between = by**2 + bx**2, cy**2 + cx**2, (cy - by) ** 2 + (cx - bx) ** 2
    starts_at_b = between > max(to_b, to_c)
    ends_at_c = starts_at_b | (to_c > to_b)
    b_change, per_length = 1 - ends_at_c - starts_at_b, 1 / max(to_b, to_c, between, 1e-9)
    brush.edge[0, 0], brush.edge[0, 1] = starts_at_b, b_change
    brush.edge[1, 0], brush.edge[1, 1] = 0, ends_at_c
    down, across = by * b_change + cy * ends_at_c, bx * b_change + cx * ends_at_c
    brush.along[0], brush.along[1] = down * per_length, across * per_length
    brush.along[2] = -(by * down + bx * across) * per_length * starts_at_b

    for corner in range(3):
        for channel in range(3):
            brush.colours[channel, corner] = shade * paint.colours[face, corner, channel]
    brush.textured = paint.first_level[face] >= 0
    if brush.textured:
        _choose_level(brush, face, paint)


@inlined
def _choose_level(brush: Record, face: int, paint: Paint) -> None:
    """The size of the picture whose texels are about a pixel wide, and fit in the face's island."""
    first, uv, boxes, levels = paint.first_level[face], paint.uv, paint.boxes, paint.levels
    per_row = per_column = np.float32(0)
    for axis in range(2):
        size = np.float32(levels[first].size[axis])
        to_b, to_c = uv[face, 1, axis] - uv[face, 0, axis], uv[face, 2, axis] - uv[face, 0, axis]
        per_row += (size * (to_b * brush.slopes[0, 0] + to_c * brush.slopes[1, 0])) ** 2
        per_column += (size * (to_b * brush.slopes[0, 1] + to_c * brush.slopes[1, 1])) ** 2
    footprint = 2 * np.sqrt(max(per_row, per_column))  # texels a pixel
    brush.dither = min(footprint, 1)
    halvings = (np.float32(footprint / 0.75).view(np.int32) >> 23) - 127  # its binary exponent

    for number in range(min(max(halvings, 0), levels[first].smaller), -1, -1):
        level, fits = levels[first + number], True
        brush.level.start = level.start
        for axis in range(2):
            size, inset = level.size[axis], level.smear[axis] - SLACK
            low, high = boxes[face, axis, 0] * size + inset, boxes[face, axis, 1] * size - inset
            start, end = np.ceil(low), np.floor(high) - 1
            fits &= start <= end
            if number == 0:  # Here the texels that the island only touches are its own too.
                start = np.floor(low + 2 * SLACK)
                end = max(np.ceil(high - 2 * SLACK) - 1, start)
            brush.limits[axis, 0], brush.limits[axis, 1], brush.level.size[axis] = start, end, size
            brush.level.wrap[axis] = CLAMP if start >= 0 and end < size else level.wrap[axis]
            for corner in range(3):
                brush.places[axis, corner] = uv[face, corner, axis] * size - 0.5
        if fits:
            return


@inlined
def _blend(corners: np.ndarray, row: int, weights: tuple) -> Vector:
    a, b, c = weights
    return a * corners[row, 0] + b * corners[row, 1] + c * corners[row, 2]


@inlined
def _within(value: Vector, low: float, high: float) -> Vector:
    """NaN becomes `low`."""
    return least(most(value, low), high)


@inlined
def _byte(value: Vector) -> Vector:
    return to_int(_within(value + 0.5, 0, 255))


@inlined
def colour_at(brush: Record, texels: np.ndarray, y: Vector, x: Vector) -> tuple[Vector, Vector]:
    """Lit colours as words, and the share of the surface that is solid."""
    y, x, slopes = y - brush.origin[0], x - brush.origin[1], brush.slopes
    b, c = x * slopes[0, 1] + y * slopes[0, 0], x * slopes[1, 1] + y * slopes[1, 0]
    beside = least(least(b, c), 1 - b - c) < -0.02  # as a trace is: take the longest edge's colour
    along = _within(x * brush.along[1] + y * brush.along[0] + brush.along[2], 0, 1)
    b = where(beside, along * brush.edge[0, 1] + brush.edge[0, 0], b)
    c = where(beside, along * brush.edge[1, 1] + brush.edge[1, 0], c)
    a, b, c = (1 - b - c) * brush.zooms[0], b * brush.zooms[1], c * brush.zooms[2]
    per_total = 1 / (a + b + c)
    weights, colours = (a * per_total, b * per_total, c * per_total), brush.colours
    red, green = _blend(colours, 0, weights), _blend(colours, 1, weights)
    blue, solid = _blend(colours, 2, weights), to_float(1)
    if brush.textured:
        u = _within(_blend(brush.places, 0, weights), brush.limits[0, 0], brush.limits[0, 1])
        v = _within(_blend(brush.places, 1, weights), brush.limits[1, 0], brush.limits[1, 1])
        texel = texel_at(texels, brush.level, u, v)
        solid, scale = to_float(texel[3]) * (1 / 255), 1 / most(to_float(texel[3]), 1)
        red, green = red * to_float(texel[0]) * scale, green * to_float(texel[1]) * scale
        blue = blue * to_float(texel[2]) * scale
    return _byte(red) | _byte(green) << 8 | _byte(blue) << 16, solid
