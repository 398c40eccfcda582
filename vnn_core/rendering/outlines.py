"""From triangles to the samples that they cover, for grey and colour views alike.

A sample has one int32 key: nearness above, and a low byte that is the caller's to choose. Samples
sit at whole coordinates.

A wide triangle is filled row by row. One that is thinner than a sample is walked along its length,
a sample a step. Where it misses the sample it still leaves a trace, set back so that it hides no
surface that it touches. That keeps wires and edge-on plates visible.
"""

import numpy as np

from vnn_core.kernels import inlined, kernel, on_stack
from vnn_core.rendering.cameras import DISTANCE
from vnn_core.rendering.lanes import (
    LANES,
    Vector,
    ceil,
    floor,
    lane_numbers,
    least,
    load,
    magnitude,
    most,
    store,
    to_int,
    where,
)
from vnn_core.rendering.triangles import BLOCK

EMPTY = 255  # Infinitely far, and white.
SURFACE = 1 << 30  # Every point of a mesh has a key above this.
CENTRE_KEY, NEARNESS_PER_RADIUS = 3 << 29, 1.5e6
OVERLAP = 2e-3  # Spans grow by this many samples, so that rounding opens no crack.
TINY = 1e-12
BATCH = 128  # Triangles set up at a time, so that their table stays in the CPU's first cache.
SHADE = 9  # The table's row after nine of corners, until they are turned into an outline.
Z_STEP = 10  # An outline's change of nearness from one sample of a row to the next.
FIRST, STEPS, ACROSS, FIELDS = 12, 13, 14, 15  # The table's rows, after an outline's twelve.
QUEUE = 1024  # Samples of thin triangles gathered before they are drawn.

new_table, new_list = on_stack(np.float32, FIELDS * BATCH), on_stack(np.uint32, BATCH)
_new_sides = on_stack(np.float32, 4, LANES)


def queue_for(canvas: np.ndarray) -> np.ndarray:
    """Three rows, with room for QUEUE samples and those of one more triangle."""
    return np.empty((3, QUEUE + max(canvas.shape) + LANES), np.int32)


@inlined
def load_point(triangles: np.ndarray, at: int) -> tuple:
    return load(triangles, at), load(triangles, at + LANES), load(triangles, at + 2 * LANES)


@inlined
def dot(triangles: np.ndarray, at: int, direction: tuple) -> Vector:
    x, y, z = load_point(triangles, at)
    return x * direction[0] + y * direction[1] + z * direction[2]


@inlined
def _project(triangles: np.ndarray, at: int, frame: tuple) -> tuple:
    """Downward and rightward position in the plane of the mesh's centre, and nearness."""
    near = dot(triangles, at, frame[2])
    zoom = DISTANCE / (DISTANCE - near)
    down, right = 0 - dot(triangles, at, frame[1]), dot(triangles, at, frame[0])
    return down * zoom, right * zoom, near * zoom  # Unlike depth, this is linear on the image.


@inlined
def as_tuples(m: np.ndarray) -> tuple:
    return (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2]), (m[2, 0], m[2, 1], m[2, 2])


@inlined
def as_placing(place: np.ndarray) -> tuple:
    return (place[0, 0], place[0, 1], place[0, 2]), (place[1, 0], place[1, 1], place[1, 2])


@kernel
def bounds(triangles: np.ndarray, camera: np.ndarray) -> tuple[float, float, float, float]:
    """The top, left, bottom and right of the projected triangles."""
    frame = as_tuples(camera)
    top, left, _ = bottom, right, _ = _project(triangles, 0, frame)
    for block in range(len(triangles)):
        for corner in range(3):
            y, x, _ = _project(triangles, block * BLOCK + corner * 3 * LANES, frame)
            top, left, bottom, right = (
                least(top, y),
                least(left, x),
                most(bottom, y),
                most(right, x),
            )
    sides = _new_sides()
    store(sides, 0, (top, left, 0 - bottom, 0 - right), LANES)
    for side in range(4):
        for lane in range(LANES):
            sides[side, 0] = min(sides[side, 0], sides[side, lane])
    return sides[0, 0], sides[1, 0], -sides[2, 0], -sides[3, 0]


@inlined
def _corner(triangles: np.ndarray, at: int, frame: tuple, placing: tuple) -> tuple:
    y, x, near = _project(triangles, at, frame)
    (y0, y_scale, row), (x0, x_scale, column) = placing
    return (y - y0) * y_scale + row, (x - x0) * x_scale + column, near * NEARNESS_PER_RADIUS


@inlined
def _choose(mask: Vector, a: tuple, b: tuple) -> tuple:
    return where(mask, a[0], b[0]), where(mask, a[1], b[1]), where(mask, a[2], b[2])


@inlined
def _in_order(a: tuple, b: tuple, break_ties: bool) -> tuple:
    swap = a[0] > b[0]
    if break_ties:
        swap = swap | (a[0] == b[0]) & ((a[1] > b[1]) | (a[1] == b[1]) & (a[2] > b[2]))
    return _choose(swap, b, a), _choose(swap, a, b)


@inlined
def _sorted(a: tuple, b: tuple, c: tuple, break_ties: bool) -> tuple:
    a, b = _in_order(a, b, break_ties)
    b, c = _in_order(b, c, break_ties)
    a, b = _in_order(a, b, break_ties)
    return a, b, c


@inlined
def _turned(mask: Vector, corner: tuple) -> tuple:
    return _choose(mask, (corner[1], corner[0], corner[2]), corner)


@inlined
def _outline(a: tuple, b: tuple, c: tuple, grey: Vector) -> tuple:
    """Corners sorted by y, as the long edge from a to c and how far b bulges from it."""
    (ay, ax, az), (by, bx, bz), (cy, cx, cz) = a, b, c
    per_row = 1 / most(cy - ay, TINY)
    slope, z_slope = (cx - ax) * per_row, (cz - az) * per_row
    bulge = bx - ax - slope * (by - ay)
    z_step = (bz - az - z_slope * (by - ay)) / where(magnitude(bulge) > TINY, bulge, np.inf)
    rise, fall = bulge / most(by - ay, TINY), bulge / most(cy - by, TINY)
    return ay, by, cy, ax, az, slope, z_slope, bulge, rise, fall, z_step, grey


@inlined
def field(table: np.ndarray, field: int, t: int) -> float:
    return table[field * BATCH + t]


@inlined
def _read_outline(table: np.ndarray, t: int) -> tuple:
    return (
        field(table, 0, t), field(table, 1, t), field(table, 2, t), field(table, 3, t),
        field(table, 4, t), field(table, 5, t), field(table, 6, t), field(table, 7, t),
        field(table, 8, t), field(table, 9, t), field(table, 10, t), field(table, 11, t),
    )  # fmt: skip


@inlined
def _span(outline: tuple, y: Vector) -> tuple:
    """The long edge's x in row y, and the offsets from it at which the triangle starts and ends."""
    ay, by, _, ax, _, slope, _, bulge, rise, fall, _, _ = outline
    width = bulge - where(y < by, (by - y) * rise, (y - by) * fall)
    return ax + slope * (y - ay), least(width, 0), most(width, 0)


@inlined
def _key(outline: tuple, y: Vector, offset: Vector) -> Vector:
    ay, _, _, _, az, _, z_slope, _, _, _, z_step, grey = outline
    return to_int(az + z_slope * (y - ay) + z_step * offset) * 256 + (to_int(grey) + CENTRE_KEY)


@inlined
def _thin_sample(outline: tuple, row: Vector, across: Vector, stride: float, setback: int) -> tuple:
    """The index and key of the sample nearest to a thin triangle in a row."""
    y = least(most(row, outline[0]), outline[2])
    x, start, end = _span(outline, y)
    column = floor(x + (start + end) * 0.5 + 0.5)
    offset = least(most(column - x, start), end)
    hit = (magnitude(column - x - offset) < OVERLAP) & (y == row)
    key = _key(outline, y, offset)
    along = stride + np.float32(1) - across  # One is the stride and the other is 1.
    return to_int(row * along + column * across), where(hit, key, key - setback)


@inlined
def _load_corner(table: np.ndarray, at: int) -> tuple:
    return load(table, at), load(table, at + BATCH), load(table, at + 2 * BATCH)


@inlined
def set_up(table: np.ndarray, t: int, queue: np.ndarray, stride: float, setback: int) -> None:
    """Turn eight triangles' corners into outlines, and queue the first sample of the thin ones."""
    a, b = _load_corner(table, t), _load_corner(table, t + 3 * BATCH)
    c, grey = _load_corner(table, t + 6 * BATCH), load(table, t + SHADE * BATCH)
    height = c[0] - a[0]
    width = most(most(a[1], b[1]), c[1]) - least(least(a[1], b[1]), c[1])
    twice_area = magnitude((b[1] - a[1]) * height - (c[1] - a[1]) * (b[0] - a[0]))
    thin = twice_area < most(width, height) * 0.99 + TINY
    level = thin & (width > height)  # These are walked by column: swap x and y.
    a, b, c = _sorted(_turned(level, a), _turned(level, b), _turned(level, c), False)
    outline, across = _outline(a, b, c, grey), where(level, stride, 1)
    first, last = least(ceil(a[0]), floor(c[0] + 0.5)), floor(c[0])
    store(table, t, (*outline, first, last - first, where(thin, across, 0)), BATCH)
    index, key = _thin_sample(outline, first, across, stride, setback)
    store(queue, t, (index, where(thin, key, 0)), queue.shape[1])


@inlined
def walk(
    table: np.ndarray, t: int, queue: np.ndarray, at: int, stride: float, setback: int, skip: int
) -> int:
    """Queue a thin triangle's samples but for the first `skip`, and count them."""
    outline, steps = _read_outline(table, t), max(int(field(table, STEPS, t)), 0) + 1 - skip
    rows = lane_numbers() + field(table, FIRST, t) + skip
    for step in range(0, steps, LANES):
        sample = _thin_sample(outline, rows, field(table, ACROSS, t), stride, setback)
        store(queue, at + step, sample, queue.shape[1])
        rows = rows + LANES
    return steps


@inlined
def find_spans(table: np.ndarray, t: int, spans: np.ndarray, stride: int) -> int:
    """The index, key and length of a wide triangle's span in each row. Counts the rows."""
    outline, rows = _read_outline(table, t), int(field(table, STEPS, t)) + 1
    y = lane_numbers() + field(table, FIRST, t)
    for row in range(0, rows, LANES):
        x, start, end = _span(outline, y)
        column = ceil(x + start - OVERLAP)
        at, length = to_int(y * stride + column), to_int(x + end + OVERLAP + 1 - column)
        store(spans, row, (at, _key(outline, y, column - x), length), spans.shape[1])
        y = y + LANES
    return rows


@inlined
def sort_out(table: np.ndarray, count: int, thin: np.ndarray, wide: np.ndarray) -> tuple[int, int]:
    """List and count the thin triangles that have samples after their first, and the wide ones."""
    thin_count = wide_count = 0
    for t in range(count):
        thin[thin_count] = wide[wide_count] = t
        thin_count += field(table, ACROSS, t) * field(table, STEPS, t) > 0
        wide_count += field(table, ACROSS, t) == 0
    return thin_count, wide_count


@inlined
def place_corners(
    table: np.ndarray, t: int, triangles: np.ndarray, at: int, frame: tuple, placing: tuple
) -> None:
    """Put a block's corners in the table. Its row SHADE is the caller's to fill."""
    a = _corner(triangles, at, frame, placing)
    b = _corner(triangles, at + 3 * LANES, frame, placing)
    c = _corner(triangles, at + 6 * LANES, frame, placing)
    a, b, c = _sorted(a, b, c, True)  # From here on, winding can't change a rounding.
    store(table, t, (*a, *b, *c), BATCH)
