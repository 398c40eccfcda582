"""A two-sided z-buffer rasteriser for grey views.

A sample's key holds its grey too. Drawing is then a `max`, so the order of faces cannot matter.
"""

import numpy as np

from vnn_core.kernels import inlined, kernel
from vnn_core.rendering.lanes import (
    LANES,
    lane_numbers,
    load,
    magnitude,
    most,
    store,
    to_int,
    where,
)
from vnn_core.rendering.outlines import (
    BATCH,
    QUEUE,
    SHADE,
    Z_STEP,
    as_placing,
    as_tuples,
    dot,
    field,
    find_spans,
    new_list,
    new_table,
    place_corners,
    queue_for,
    set_up,
    sort_out,
    walk,
)
from vnn_core.rendering.triangles import BLOCK

AMBIENT, DIFFUSE = 0.3, 0.6


@inlined
def _plot(keys: np.ndarray, queue: np.ndarray, count: int) -> None:
    for n in range(count):
        at = np.uint32(queue[0, n])
        keys[at] = max(keys[at], queue[1, n])


@inlined
def _fill(table: np.ndarray, t: int, spans: np.ndarray, columns: int, keys: np.ndarray) -> None:
    """Draw a wide triangle."""
    rows = find_spans(table, t, spans, columns)
    lanes, step = to_int(lane_numbers()), int(field(table, Z_STEP, t)) * 256
    for row in range(rows):
        at, key, left = spans[0, row], lanes * step + spans[1, row], spans[2, row]
        while left > LANES:
            store(keys, at, (most(load(keys, at), key),), 0)
            at, key, left = at + LANES, key + LANES * step, left - LANES
        store(keys, at, (most(load(keys, at), where(lanes < left, key, 0)),), 0)


def draw(
    triangles: np.ndarray, camera: np.ndarray, place: np.ndarray, setback: int, canvas: np.ndarray
) -> None:
    """Draw into a canvas that holds every rounded corner, and LANES more samples at its end.

    The rows of `place` map y and x: subtract the first number, scale by the second, add the third.
    The keys of traces are lower by `setback`.
    """
    _draw(triangles, camera, place, setback, canvas.shape[1], canvas.reshape(-1), queue_for(canvas))


@kernel
def _draw(
    triangles: np.ndarray,
    camera: np.ndarray,
    place: np.ndarray,
    setback: int,
    columns: int,
    keys: np.ndarray,
    queue: np.ndarray,
) -> None:
    frame, placing, stride = as_tuples(camera), as_placing(place), np.float32(columns)
    table, thin, wide = new_table(), new_list(), new_list()
    for batch in range(0, len(triangles) * LANES, BATCH):
        count = min(BATCH, len(triangles) * LANES - batch)
        for t in range(0, count, LANES):
            at = (batch + t) // LANES * BLOCK
            place_corners(table, t, triangles, at, frame, placing)
            facing = magnitude(dot(triangles, at + 9 * LANES, frame[2]))
            grey = facing * (255 * DIFFUSE) + (255 * AMBIENT + 0.5)
            store(table, t + SHADE * BATCH, (grey,), 0)
        for t in range(0, count, LANES):
            set_up(table, t, queue, stride, setback)
        _plot(keys, queue, count)

        (thin_count, wide_count), queued = sort_out(table, count, thin, wide), 0
        for n in range(wide_count):
            _fill(table, np.int64(wide[n]), queue, columns, keys)
        for n in range(thin_count):
            queued += walk(table, np.int64(thin[n]), queue, queued, stride, setback, 1)
            if queued > QUEUE or n == thin_count - 1:
                _plot(keys, queue, queued)
                queued = 0


def resolve(canvas: np.ndarray) -> np.ndarray:
    """Average the greys of each 2 x 2 block of samples."""
    pixels = np.empty((len(canvas) // 2, canvas.shape[1] // 2), np.uint8)
    _average(canvas.view(np.int64), pixels)
    return pixels


@kernel
def _average(pairs: np.ndarray, pixels: np.ndarray) -> None:
    greys = 255 << 32 | 255
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            sums = (pairs[2 * y, x] & greys) + (pairs[2 * y + 1, x] & greys)
            pixels[y, x] = (sums + (sums >> 32) + 2) >> 2
