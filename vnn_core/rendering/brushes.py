"""The colour of a face at a point of a view, before it is lit.

A face of one colour is a single word. Any other gets a brush: all that it takes to go from a
sample's place to its colour, worked out once for the view.
"""

from typing import NamedTuple

import numpy as np

from vnn_core.kernels import helper, inlined
from vnn_core.meshes.appearance import Appearance
from vnn_core.rendering.cameras import DISTANCE
from vnn_core.rendering.islands import island_boxes
from vnn_core.rendering.lanes import LANES, Vector, most, to_float, within
from vnn_core.rendering.textures import CLAMP, LEVEL, Record, solid_texels, stack_pictures, texel_at

# A face's word is its red, green and blue, or else these flags above its number.
VARIED, CUT, FACE = -1 << 31, 1 << 30, (1 << 30) - 1
FARTHEST_UV = 1e4  # Beyond this a float32 no longer tells texels apart.
SLACK = 0.02  # An island may overstep a texel's edge by this much, from the rounding of its file.
BRUSH = np.dtype(
    [
        ("face", "i4"),
        ("origin", "f4", 2),  # y and x
        # Each has its slopes down and across, and its value at the origin. They are linear on the
        # image since they are multiplied by the perspective's zoom, which is the first.
        ("planes", "f4", (6, 3)),
        ("tint", "f4", 3),  # lit; it stands for the planes of colour unless that is `graded`
        ("graded", "?"),
        ("textured", "?"),
        ("cut", "?"),
        ("limits", "f4", (2, 2)),  # of x and y in `level`
        ("dither", "f4"),
        ("level", LEVEL),
    ],
    align=True,
)
ZOOM, PLACE, COLOUR = 0, 1, 3  # The first planes of: the zoom; x and y; red, green and blue.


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
    slopes = (cx * per_area, -cy * per_area, 0.0), (-bx * per_area, by * per_area, 0.0)
    weights = slopes  # the planes of the second corner's weight and the third's
    to_b, to_c, between = by**2 + bx**2, cy**2 + cx**2, (cy - by) ** 2 + (cx - bx) ** 2
    if twice_area**2 < max(to_b, to_c, between):
        weights = _along_longest_edge((by, bx), (cy, cx), to_b, to_c, between)
    brush.face, brush.origin[0], brush.origin[1] = face, a[0], a[1]
    zooms, colours = (a[2], b[2], c[2]), paint.colours
    _set_plane(brush, ZOOM, (1.0, 1.0, 1.0), zooms, weights)

    brush.graded, brush.cut = False, paint.words[face] & CUT != 0
    for channel in range(3):
        first = colours[face, 0, channel]
        brush.tint[channel] = shade * first
        brush.graded |= (colours[face, 1, channel] != first) | (colours[face, 2, channel] != first)
    for channel in range(3 if brush.graded else 0):
        _set_plane(brush, COLOUR + channel, _corners(colours, face, channel, shade), zooms, weights)
    brush.textured = paint.first_level[face] >= 0
    if brush.textured:
        _choose_level(brush, face, slopes, paint)
        for axis in range(2):
            places = _corners(paint.uv, face, axis, brush.level.size[axis])
            _set_plane(brush, PLACE + axis, places, zooms, weights)


@inlined
def _along_longest_edge(b: tuple, c: tuple, to_b: float, to_c: float, between: float) -> tuple:
    """Weights for a face so thin that its samples may lie beside it, from its squared sides."""
    from_b = between > max(to_b, to_c)
    c_change = from_b | (to_c > to_b)
    b_change = 1 - c_change - from_b
    y, x = b[0] * b_change + c[0] * c_change, b[1] * b_change + c[1] * c_change
    per_length = 1 / max(to_b, to_c, between, 2)  # A speck gets nearly one colour.
    down, across = y * per_length, x * per_length
    share = 0.5 - down * (b[0] * from_b + y / 2) - across * (b[1] * from_b + x / 2)
    b_plane = down * b_change, across * b_change, share * b_change + from_b
    return b_plane, (down * c_change, across * c_change, share * c_change)


@inlined
def _corners(values: np.ndarray, face: int, column: int, scale: float) -> tuple:
    a, b, c = values[face, 0, column], values[face, 1, column], values[face, 2, column]
    return np.float64(a) * scale, np.float64(b) * scale, np.float64(c) * scale


@inlined
def _set_plane(brush: Record, plane: int, values: tuple, zooms: tuple, weights: tuple) -> None:
    first = values[0] * zooms[0]
    to_b, to_c, (b, c) = values[1] * zooms[1] - first, values[2] * zooms[2] - first, weights
    brush.planes[plane, 0] = to_b * b[0] + to_c * c[0]
    brush.planes[plane, 1] = to_b * b[1] + to_c * c[1]
    brush.planes[plane, 2] = to_b * b[2] + to_c * c[2] + first


@inlined
def _choose_level(brush: Record, face: int, slopes: tuple, paint: Paint) -> None:
    """The size of the picture whose texels are about a pixel wide, and fit in the face's island."""
    first, boxes, levels = paint.first_level[face], paint.boxes, paint.levels
    per_row = per_column = 0.0
    for axis in range(2):
        a, b, c = _corners(paint.uv, face, axis, levels[first].size[axis])
        per_row += ((b - a) * slopes[0][0] + (c - a) * slopes[1][0]) ** 2
        per_column += ((b - a) * slopes[0][1] + (c - a) * slopes[1][1]) ** 2
    footprint = 2 * np.sqrt(max(per_row, per_column))  # texels a pixel
    brush.dither = min(footprint, 1)
    halvings = int(np.float32(footprint / 0.75).view(np.int32) >> 23) - 127  # log2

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
            wrap = CLAMP if start >= 0 and end < size else level.wrap[axis]
            if wrap == CLAMP:
                start, end = min(max(start, 0), size - 1), min(max(end, 0), size - 1)
            brush.limits[axis, 0], brush.limits[axis, 1] = start, end
            brush.level.size[axis], brush.level.wrap[axis] = size, wrap
        if fits:
            return


@inlined
def _value(brush: Record, plane: int, y: Vector, x: Vector) -> Vector:
    return x * brush.planes[plane, 1] + y * brush.planes[plane, 0] + brush.planes[plane, 2]


@inlined
def colour_at(brush: Record, texels: np.ndarray, y: Vector, x: Vector) -> tuple:
    """Lit red, green and blue out of 255, and the share of the surface that is solid."""
    y, x, solid = y - brush.origin[0], x - brush.origin[1], to_float(1)
    depth = 1 / _value(brush, ZOOM, y, x)
    red, green, blue = solid * brush.tint[0], solid * brush.tint[1], solid * brush.tint[2]
    if brush.graded:
        red = within(_value(brush, COLOUR, y, x) * depth, 0, 255)
        green = within(_value(brush, COLOUR + 1, y, x) * depth, 0, 255)
        blue = within(_value(brush, COLOUR + 2, y, x) * depth, 0, 255)
    if not brush.textured:
        return red, green, blue, solid
    u = within(_value(brush, PLACE, y, x) * depth - 0.5, brush.limits[0, 0], brush.limits[0, 1])
    v = within(_value(brush, PLACE + 1, y, x) * depth - 0.5, brush.limits[1, 0], brush.limits[1, 1])
    texel, scale = texel_at(texels, brush.level, u, v), solid * (1 / 255)
    if brush.cut:
        solid, scale = to_float(texel[3]) * scale, 1 / most(to_float(texel[3]), 1)
    red, green = red * scale * to_float(texel[0]), green * scale * to_float(texel[1])
    return red, green, blue * scale * to_float(texel[2]), solid
