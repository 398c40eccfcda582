"""The rasteriser for colour views. It finds each sample's face first, and then colours each pixel.

Beside its key, a sample holds its face's rank. Where faces coincide the higher rank wins: a front
over a back, and then the later face, as a decal is.
"""

import numpy as np

from vnn_core.rendering.brushes import BRUSH, BRUSHES, CUT, VARIED, Paint, colour_at, prepare
from vnn_core.rendering.cameras import DISTANCE
from vnn_core.rendering.lanes import (
    LANES,
    inlined,
    kernel,
    lane_numbers,
    least,
    load,
    store,
    to_int,
    where,
)
from vnn_core.rendering.lighting import AMBIENT, DIFFUSE, LIGHT
from vnn_core.rendering.outlines import (
    BATCH,
    FIELDS,
    QUEUE,
    SHADE,
    Z_STEP,
    as_placing,
    as_tuples,
    dot,
    field,
    find_spans,
    load_point,
    place_corners,
    set_up,
    sort_out,
    walk,
)
from vnn_core.rendering.triangles import BLOCK

NO_FACE, FRONT = -1, 1 << 30  # A rank is a face's number, plus FRONT if that is the side seen.
COINCIDENT = 32 * 256  # Keys this close differ only by rounding.
# How solid a cut-out must be at each sample of a pixel, less a half. From afar, a fence fades.
DITHER = (-3 / 8, 1 / 8, 3 / 8, -1 / 8)


def paint_view(
    triangles: np.ndarray,
    paint: Paint,
    camera: np.ndarray,
    place: np.ndarray,
    setback: int,
    canvas: np.ndarray,
    pixels: np.ndarray,
) -> None:
    """Draw as `raster.draw` does, and colour the white `pixels` that the canvas samples."""
    ranks, brushes = np.full_like(canvas, NO_FACE), np.empty(BRUSHES, BRUSH)
    brushes["face"] = NO_FACE
    _draw(triangles, paint, camera, place, setback, LIGHT @ camera, canvas, ranks, brushes)
    _resolve(triangles, paint, camera, place, canvas, ranks, brushes, pixels)


@inlined
def _wins(key: int, rank: int, old_key: int, old_rank: int) -> bool:
    """For single samples and for lanes."""
    return (key - COINCIDENT > old_key) | (key + COINCIDENT > old_key) & (rank > old_rank)


@inlined
def _fill(
    spans: np.ndarray, rows: int, z_step: float, rank: int, keys: np.ndarray, ranks: np.ndarray
) -> None:
    """Draw a wide triangle that has no holes."""
    for row in range(rows):
        offsets, length = lane_numbers(), spans[2, row]
        for at in range(spans[0, row], spans[0, row] + length, LANES):
            key = to_int(offsets * z_step) * 256 + spans[1, row]
            old_key, old_rank = load(keys, at), load(ranks, at)
            won = _wins(key, rank, old_key, old_rank) & (offsets < length)
            store(keys, at, (where(won, key, old_key),), 0)
            store(ranks, at, (where(won, rank, old_rank),), 0)
            offsets = offsets + LANES


@kernel
def _is_solid(
    face: int, at: int, stride: int, brushes: np.ndarray, paint: Paint, view: tuple
) -> bool:
    brush, (y, x) = brushes[face % BRUSHES], divmod(at, stride)
    if brush.face != face:
        prepare(brush, face, paint, *view)
    solid = colour_at(brush, paint.texels, y, x)[3]
    return solid > 0.5 + brush.dither * DITHER[y % 2 * 2 + x % 2]


@inlined
def _queue_spans(spans: np.ndarray, row: int, z_step: float, queue: np.ndarray, at: int) -> int:
    for offset in range(spans[2, row]):
        queue[0, at + offset] = spans[0, row] + offset
        queue[1, at + offset] = spans[1, row] + int(offset * z_step) * 256
    return max(spans[2, row], 0)


@kernel
def _plot(
    queue: np.ndarray,
    count: int,
    keys: np.ndarray,
    ranks: np.ndarray,
    stride: int,
    brushes: np.ndarray,
    paint: Paint,
    view: tuple,
) -> None:
    """Draw single samples, from the queue's rows of indices, keys and ranks."""
    words = paint.words
    for n in range(count):
        at, key, rank = np.uint32(queue[0, n]), queue[1, n], queue[2, n]
        if (key > 0) & _wins(key, rank, keys[at], ranks[at]):
            face = rank & (FRONT - 1)
            if not words[face] & CUT or _is_solid(face, np.int64(at), stride, brushes, paint, view):
                keys[at], ranks[at] = key, rank


@kernel
def _draw(
    triangles: np.ndarray,
    paint: Paint,
    camera: np.ndarray,
    place: np.ndarray,
    setback: int,
    light: np.ndarray,
    canvas: np.ndarray,
    ranked: np.ndarray,
    brushes: np.ndarray,
) -> None:
    frame, placing, words = as_tuples(camera), as_placing(place), paint.words
    keys, ranks, columns = canvas.reshape(-1), ranked.reshape(-1), canvas.shape[1]
    stride, view = np.float32(columns), (triangles, frame, placing)
    table, batch_ranks = np.empty(FIELDS * BATCH, np.float32), np.empty(BATCH, np.int32)
    thin, wide = np.empty(BATCH, np.uint32), np.empty(BATCH, np.uint32)
    spans = np.empty((3, len(canvas) + LANES), np.int32)
    queue = np.empty((3, QUEUE + max(canvas.shape) + LANES), np.int32)
    for batch in range(0, len(triangles) * LANES, BATCH):
        count = min(BATCH, len(triangles) * LANES - batch)
        for t in range(0, count, LANES):
            at = (batch + t) // LANES * BLOCK
            place_corners(table, t, triangles, at, frame, placing)
            corner, normal = load_point(triangles, at), at + 9 * LANES
            front = dot(triangles, normal, frame[2]) * DISTANCE > dot(triangles, normal, corner)
            lit = dot(triangles, normal, (light[0], light[1], light[2])) * (255 * DIFFUSE)
            shade = where(front, lit, 0 - lit) + (255 * AMBIENT + 0.5)
            store(table, t + SHADE * BATCH, (shade,), 0)
            faces = least(to_int(lane_numbers()) + (batch + t), len(words) - 1)
            rank = where(front, faces + FRONT, faces)
            store(batch_ranks, t, (rank,), 0)
            store(queue, 2 * queue.shape[1] + t, (rank,), 0)
        for t in range(0, count, LANES):
            set_up(table, t, queue, stride, setback)

        (thin_count, wide_count), queued = sort_out(table, count, thin, wide), count
        for n in range(wide_count + thin_count):
            t = wide[n] if n < wide_count else thin[n - wide_count]
            z_step, rows = field(table, Z_STEP, t), 1
            if n < wide_count:
                rows = find_spans(table, t, spans, columns)
                if not words[batch_ranks[t] & (FRONT - 1)] & CUT:
                    _fill(spans, rows, z_step, batch_ranks[t], keys, ranks)
                    continue
            for row in range(rows):
                if n < wide_count:
                    added = _queue_spans(spans, row, z_step, queue, queued)
                else:
                    added = walk(table, t, queue, queued, stride, setback)
                for slot in range(queued, queued + added):
                    queue[2, slot] = batch_ranks[t]
                queued += added
                if queued > QUEUE:
                    _plot(queue, queued, keys, ranks, columns, brushes, paint, view)
                    queued = 0
        _plot(queue, queued, keys, ranks, columns, brushes, paint, view)


@kernel
def _resolve(
    triangles: np.ndarray,
    paint: Paint,
    camera: np.ndarray,
    place: np.ndarray,
    keys: np.ndarray,
    ranks: np.ndarray,
    brushes: np.ndarray,
    pixels: np.ndarray,
) -> None:
    """Average each 2 x 2 block. A face is coloured once, in the middle of the samples it has."""
    frame, placing, words, texels = as_tuples(camera), as_placing(place), paint.words, paint.texels
    for row in range(pixels.shape[0]):
        for column in range(pixels.shape[1]):
            y, x = 2 * row, 2 * column
            a, b, c, d = ranks[y, x], ranks[y, x + 1], ranks[y + 1, x], ranks[y + 1, x + 1]
            left = (a >= 0) + 2 * (b >= 0) + 4 * (c >= 0) + 8 * (d >= 0)
            if not left:
                continue
            red = green = blue = 255 * 255 * ((a < 0) + (b < 0) + (c < 0) + (d < 0))
            while left:
                first = 0 if left & 1 else 1 if left & 2 else 2 if left & 4 else 3
                rank = ranks[y + first // 2, x + first % 2]
                in_a, in_b, in_c, in_d = a == rank, b == rank, c == rank, d == rank
                left -= in_a + 2 * in_b + 4 * in_c + 8 * in_d
                count, face = in_a + in_b + in_c + in_d, rank & (FRONT - 1)
                weight, word = count * (keys[y + first // 2, x + first % 2] & 255), words[face]
                colour = word & 255, word >> 8 & 255, word >> 16 & 255
                if word & VARIED:
                    brush = brushes[face % BRUSHES]
                    if brush.face != face:
                        prepare(brush, face, paint, triangles, frame, placing)
                    share = np.float32(1) / np.float32(count)
                    down = np.float32(y * count + in_c + in_d) * share
                    across = np.float32(x * count + in_b + in_d) * share
                    found = colour_at(brush, texels, down, across)
                    colour = _byte(found[0]), _byte(found[1]), _byte(found[2])
                red += weight * colour[0]
                green += weight * colour[1]
                blue += weight * colour[2]
            pixels[row, column, 0] = (red + 510) // 1020
            pixels[row, column, 1] = (green + 510) // 1020
            pixels[row, column, 2] = (blue + 510) // 1020


@inlined
def _byte(value: float) -> int:
    return min(max(int(value + np.float32(0.5)), 0), 255)
