"""From the words of a colour view's samples to its pixels."""

import numpy as np

from vnn_core.kernels import inlined, kernel
from vnn_core.rendering.brushes import FACE, Paint, brush_for, colour_at
from vnn_core.rendering.lanes import (
    LANES,
    Vector,
    evens,
    lane_numbers,
    least,
    load,
    most,
    odds,
    smallest,
    spread,
    store,
    to_float,
    to_int,
    where,
)
from vnn_core.rendering.outlines import as_placing, as_tuples
from vnn_core.rendering.textures import EVEN_BYTES

TILE_WIDTH, TILE_HEIGHT = 4, 2  # The pixels that are coloured together, one in each lane.


@inlined
def _mean(total: Vector) -> Vector:
    return to_int(total * 0.25 + 0.5)


@kernel
def resolve(
    triangles: np.ndarray,
    paint: Paint,
    camera: np.ndarray,
    place: np.ndarray,
    shades: np.ndarray,
    brushes: np.ndarray,
    words: np.ndarray,
    tiles: np.ndarray,
    pixels: np.ndarray,
) -> None:
    """Average each 2 x 2 block. A face is coloured once, in the middle of the samples it has.

    `tiles` is room for a row of `words`.
    """
    frame, placing, stride = as_tuples(camera), as_placing(place), words.shape[1]
    lanes, texels = to_int(lane_numbers()), paint.texels
    down, across = to_float(lanes >> 2) * 2, to_float(lanes & 3) * 2
    for y in range(0, 2 * len(pixels), 2 * TILE_HEIGHT):
        for x in range(0, stride, LANES):
            at = y * stride + x
            upper = load(words, at), load(words, at + 2 * stride)
            lower = load(words, at + stride), load(words, at + 3 * stride)
            # The top left, top right, bottom left and bottom right sample of each pixel.
            a, b = evens(upper[0], upper[1]), odds(upper[0], upper[1])
            c, d = evens(lower[0], lower[1]), odds(lower[0], lower[1])
            # Sums of the samples that have their colours already: red and blue, and whole words.
            outer = whole = spread(0)
            for sample in (a, b, c, d):
                outer, whole = outer + (most(sample, 0) & EVEN_BYTES), whole + most(sample, 0)
            red, blue = to_float(outer & 0xFFFF), to_float(outer >> 16)
            green = to_float(whole - outer >> 8)
            while True:  # once for each face in the tile that needs a brush
                word = smallest(least(least(a, b), least(c, d)))
                if word >= 0:
                    break
                in_a, in_b = where(a == word, 1, 0), where(b == word, 1, 0)
                in_c, in_d = where(c == word, 1, 0), where(d == word, 1, 0)
                a, b = where(a == word, 0, a), where(b == word, 0, b)
                c, d = where(c == word, 0, c), where(d == word, 0, d)
                count = in_a + in_b + in_c + in_d
                share = 1 / most(count, 1)
                middle_y, middle_x = (in_c + in_d) * share + y, (in_b + in_d) * share + x
                brush = brush_for(word & FACE, brushes, shades, paint, triangles, frame, placing)
                colour = colour_at(brush, texels, middle_y + down, middle_x + across)
                red, green = red + colour[0] * count, green + colour[1] * count
                blue = blue + colour[2] * count
            store(tiles, x, (_mean(red) | _mean(green) << 8 | _mean(blue) << 16,), 0)
        for row in range(y // 2, min(y // 2 + TILE_HEIGHT, len(pixels))):
            for column in range(pixels.shape[1]):
                pixel = tiles[np.uint64((column >> 2 << 3) + (row & 1) * 4 + (column & 3))]
                pixels[row, column, 0], pixels[row, column, 1] = pixel & 255, pixel >> 8 & 255
                pixels[row, column, 2] = pixel >> 16
