"""The rasteriser for colour views. It finds each sample's face first, and then colours the pixels.

Beside its key, a sample holds a word: its lit colour, or else the number of a face that needs a
brush. The key's low byte is a rank. Where faces coincide the higher rank wins: a front over a
back, and then the later face, as a decal is.
"""

import numpy as np

from vnn_core.kernels import helper, inlined, kernel, on_stack
from vnn_core.rendering.brushes import BRUSH, CUT, FACE, Paint, brush_for, colour_at
from vnn_core.rendering.cameras import DISTANCE
from vnn_core.rendering.lanes import (
    LANES,
    Vector,
    lane_numbers,
    load,
    most,
    spread,
    store,
    to_float,
    to_int,
    where,
)
from vnn_core.rendering.lighting import AMBIENT, DARK, DIFFUSE, LIGHT, SHEEN
from vnn_core.rendering.outlines import (
    ACROSS,
    BATCH,
    EMPTY,
    QUEUE,
    SHADE,
    Z_STEP,
    as_placing,
    as_tuples,
    dot,
    field,
    find_spans,
    load_point,
    new_list,
    new_table,
    place_corners,
    queue_for,
    set_up,
    sort_out,
    walk,
)
from vnn_core.rendering.textures import EVEN_BYTES, Record, mixed
from vnn_core.rendering.tiles import TILE_HEIGHT, TILE_WIDTH, resolve
from vnn_core.rendering.triangles import BLOCK

WHITE = 0xFFFFFF
COINCIDENT = 32 * 256  # Keys this close differ only by rounding.
BRUSHES = 2048  # kept at a time
_new_words = on_stack(np.int32, BATCH)


def paint_view(
    triangles: np.ndarray,
    paint: Paint,
    camera: np.ndarray,
    place: np.ndarray,
    setback: int,
    pixels: np.ndarray,
) -> None:
    """Colour `pixels`, which have 2 x 2 samples each. The rest is as for `raster.draw`."""
    height, width = -(-len(pixels) // TILE_HEIGHT), -(-pixels.shape[1] // TILE_WIDTH)
    shape = 2 * TILE_HEIGHT * height + 1, 2 * TILE_WIDTH * width
    keys, words = np.full(shape, EMPTY, np.int32), np.full(shape, WHITE, np.int32)
    brushes = np.empty(BRUSHES, BRUSH)
    brushes["face"][: len(paint.words)] = -1
    shades = np.empty(len(paint.words), np.float32)
    samples = keys.reshape(-1), words.reshape(-1), queue_for(keys), shape[1]
    _draw(triangles, paint, camera, place, setback, LIGHT @ camera, shades, brushes, *samples)
    resolve(triangles, paint, camera, place, shades, brushes, words, keys[0], pixels)


@inlined
def _wins(key: Vector, old: Vector) -> Vector:
    """For single samples too."""
    return (key - COINCIDENT > old) | (key + COINCIDENT > old) & ((key & 255) + 1 > (old & 255))


@inlined
def _put(
    keys: np.ndarray, words: np.ndarray, at: int, key: Vector, word: int, mask: Vector
) -> None:
    old = load(keys, at)
    won = _wins(key, old) & mask
    store(keys, at, (where(won, key, old),), 0)
    store(words, at, (where(won, word, load(words, at)),), 0)


@inlined
def _fill(span: tuple, z_step: float, word: int, keys: np.ndarray, words: np.ndarray) -> None:
    (start, key, length), offsets = span, lane_numbers()
    for at in range(start, start + length, LANES):
        _put(keys, words, at, (to_int(offsets * z_step) << 8) + key, word, offsets < length)
        offsets = offsets + LANES


@helper
def _fill_solid(
    span: tuple,
    z_step: float,
    word: int,
    keys: np.ndarray,
    words: np.ndarray,
    columns: int,
    brush: Record,
    texels: np.ndarray,
) -> None:
    """As `_fill`, but not in the face's holes.

    Each sample of a pixel asks for another share to be solid, so that a fence fades from afar.
    """
    (start, key, length), offsets = span, lane_numbers()
    y, x = divmod(start, columns)
    quarters = to_float((to_int(offsets) + (x + y) & 1) * 2 + (y & 1))
    enough = (quarters - 1.5) * (brush.dither / 4) + 0.5
    for at in range(start, start + length, LANES):
        solid = colour_at(brush, texels, y, offsets + x)[3] > enough
        nearness = to_int(offsets * z_step) << 8
        _put(keys, words, at, nearness + key, word, solid & (offsets < length))
        offsets = offsets + LANES


@inlined
def _plot(queue: np.ndarray, count: int, keys: np.ndarray, words: np.ndarray) -> None:
    """Draw single samples, from the queue's rows of indices, keys and words."""
    for n in range(count):
        at, key = np.uint32(queue[0, n]), queue[1, n]
        won = -np.int32(_wins(key, keys[at]))  # A branch here would be hard to foretell.
        keys[at] ^= (keys[at] ^ key) & won
        words[at] ^= (words[at] ^ queue[2, n]) & won


@inlined
def _light(triangles: np.ndarray, at: int, backward: tuple, light: tuple) -> tuple:
    """Whether each face of a block shows its front, and n·l on the side that it shows."""
    corner, normal = load_point(triangles, at), at + 9 * LANES
    front = dot(triangles, normal, backward) * DISTANCE > dot(triangles, normal, corner)
    lit = dot(triangles, normal, light)
    return front, where(front, lit, 0 - lit)


@inlined
def _lit_word(word: Vector, shade: Vector, facing: Vector) -> Vector:
    """For faces of one colour."""
    weight, green = to_int(shade * 256 + 0.5), word >> 8 & 255
    darkness = most(1 - to_float(most(most(word & 255, green), word >> 16)) * (1 / DARK), 0)
    sheen = to_int(darkness * most(facing, 0) * facing * SHEEN + 0.5) * 0x010101
    return (mixed(0, word & EVEN_BYTES, weight) | mixed(0, green, weight) << 8) + sheen


@kernel
def _draw(
    triangles: np.ndarray,
    paint: Paint,
    camera: np.ndarray,
    place: np.ndarray,
    setback: int,
    light: np.ndarray,
    shades: np.ndarray,
    brushes: np.ndarray,
    keys: np.ndarray,
    words: np.ndarray,
    queue: np.ndarray,
    columns: int,
) -> None:
    frame, placing, stride = as_tuples(camera), as_placing(place), np.float32(columns)
    table, thin, wide, lit, unlit = new_table(), new_list(), new_list(), _new_words(), paint.words
    for batch in range(0, len(unlit), BATCH):
        count = min(BATCH, len(unlit) - batch)
        for t in range(0, count, LANES):
            at, word = (batch + t) // LANES * BLOCK, load(unlit, batch + t)
            place_corners(table, t, triangles, at, frame, placing)
            front, facing = _light(triangles, at, frame[2], (light[0], light[1], light[2]))
            rank = where(front, 128, 0) + (lane_numbers() + (batch + t)) * (127 / len(unlit))
            store(table, t + SHADE * BATCH, (rank,), 0)
            shade = facing * DIFFUSE + AMBIENT
            store(shades, batch + t, (shade,), 0)
            store(lit, t, (where(word < 0, word, _lit_word(word, shade, facing)),), 0)
        for t in range(0, count, LANES):
            set_up(table, t, queue, stride, setback)
            word, key = load(lit, t), load(queue, queue.shape[1] + t)
            whole = (word & CUT) == 0  # A face with holes is drawn last, span by span.
            store(queue, queue.shape[1] + t, (where(whole, key, 0), word), queue.shape[1])
        _plot(queue, count, keys, words)

        (thin_count, wide_count), queued = sort_out(table, count, thin, wide), 0
        for n in range(wide_count):
            t = np.int64(wide[n])  # type: ignore[assignment]
            if not lit[t] & CUT:
                for row in range(find_spans(table, t, queue, columns)):
                    span = queue[0, row], queue[1, row], queue[2, row]
                    _fill(span, field(table, Z_STEP, t), lit[t], keys, words)
        for n in range(thin_count):
            t = np.int64(thin[n])  # type: ignore[assignment]
            if not lit[t] & CUT:
                steps = walk(table, t, queue, queued, stride, setback, 1)
                for step in range(queued, queued + steps, LANES):
                    store(queue, 2 * queue.shape[1] + step, (spread(lit[t]),), 0)
                queued += steps
            if queued > QUEUE or n == thin_count - 1:
                _plot(queue, queued, keys, words)
                queued = 0
        for t in range(count):
            if lit[t] & CUT:
                brush = brush_for(lit[t] & FACE, brushes, shades, paint, triangles, frame, placing)
                for row in range(_any_spans(table, t, queue, stride, setback)):
                    span = queue[0, row], queue[1, row], queue[2, row]
                    z_step = field(table, Z_STEP, t) * np.float32(span[2] > 1)
                    _fill_solid(span, z_step, lit[t], keys, words, columns, brush, paint.texels)


@inlined
def _any_spans(table: np.ndarray, t: int, spans: np.ndarray, stride: float, setback: int) -> int:
    """As `find_spans`. A thin triangle has one for each of its samples."""
    if not field(table, ACROSS, t):
        return find_spans(table, t, spans, int(stride))
    count = walk(table, t, spans, 0, stride, setback, 0)
    for row in range(count):
        spans[2, row] = 1
    return count
