"""Pictures at ever smaller sizes, and the colour of one of them at a point."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from vnn_core.kernels import inlined
from vnn_core.meshes.appearance import Picture
from vnn_core.rendering.lanes import Vector, floor, gather_pairs, least, to_int, within

REPEAT, CLAMP, MIRROR = range(3)
WRAPS = {"repeat": REPEAT, "clamp": CLAMP, "mirror": MIRROR}
EVEN_BYTES = 0x00FF00FF  # Two channels of a word, each with room to be multiplied.

Record = Any  # A row of a structured array, as a kernel sees it.
LEVEL = np.dtype(
    [
        ("start", "i4"),  # among the texels
        ("size", "i4", 2),
        ("wrap", "i4", 2),
        ("smear", "f4", 2),  # how far a texel reaches into the next, after an odd size was halved
        ("smaller", "i4"),  # how many levels follow
    ]
)


def stack_pictures(pictures: Sequence[Picture]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All texels as RGBA words, the table of levels, and each picture's first row in it."""
    pyramids = [_pyramid(_ByDigest(picture.digest, picture)) for picture in pictures]
    levels, firsts, start = list[tuple](), [], 0
    for picture, (_, sizes) in zip(pictures, pyramids, strict=True):
        firsts.append(len(levels))
        wraps = [WRAPS[wrap] for wrap in picture.wrap]
        for number, size in enumerate(sizes, 1):
            smear = [0.5 * (full % side > 0) for full, side in zip(sizes[0], size, strict=True)]
            levels.append((start, size, wraps, smear, len(sizes) - number))
            start += (size[0] + 1) * (size[1] + 1)
    parts = [texels for texels, _ in pyramids] or [np.zeros(1, np.int32)]
    texels = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return texels, np.array(levels, LEVEL), np.array(firsts, np.int32)


def solid_texels(picture: Picture) -> np.ndarray:
    """False where the picture has a hole."""
    return picture.pixels[..., 3] >= 255 * (picture.cutoff or 0)


@dataclass(frozen=True)
class _ByDigest:
    digest: str
    picture: Picture = field(compare=False)


@lru_cache(maxsize=2)  # The models of a kit share one atlas.
def _pyramid(source: _ByDigest) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """A picture halved down to one texel, bottom row first.

    Each level repeats its first column and row at its end, so every texel has a next one.
    Alpha is the share of a texel that is solid, and colours are multiplied by it, so that the
    colour in a hole cannot show at its edge.
    """
    picture = source.picture
    words = np.ascontiguousarray(picture.pixels).view(np.uint32)[..., 0] | np.uint32(255 << 24)
    if picture.cutoff:
        words *= solid_texels(picture)
    sizes = [(words.shape[1], words.shape[0])]
    while sizes[-1] != (1, 1):
        sizes.append((max(sizes[-1][0] // 2, 1), max(sizes[-1][1] // 2, 1)))
    ends = np.cumsum([(width + 1) * (height + 1) for width, height in sizes])
    texels = np.empty(ends[-1], np.uint32)
    image = Image.frombuffer("RGBX", sizes[0], words, "raw", "RGBX", 0, 1)  # X is scaled like RGB.
    for (width, height), flat in zip(sizes, np.split(texels, ends[:-1]), strict=True):
        if image.size != (width, height):
            even = image.size == (2 * width, 2 * height)
            image = image.reduce(2) if even else image.resize((width, height), Image.Resampling.BOX)
            words = np.asarray(image).view(np.uint32)[..., 0]
        level = flat.reshape(height + 1, width + 1)
        level[:-1, :-1] = words[::-1]
        level[:, -1] = level[:, 0]
        level[-1] = level[0]
    return texels.view(np.int32), sizes


@inlined
def _wrapped(position: Vector, size: int, wrap: int) -> tuple[Vector, Vector]:
    """The texel before a position, and the next one's weight out of 256."""
    if wrap == REPEAT:
        position = within(position - floor(position / size) * size, 0, size - 1e-3)
    elif wrap == MIRROR:
        position = position - floor((position + 0.5) / (2 * size)) * (2 * size)
        position = within(least(position, 2 * size - 1 - position), 0, size - 1)
    fixed = to_int(position * 256)
    return fixed >> 8, fixed & 255


@inlined
def mixed(a: Vector, b: Vector, weight: Vector) -> Vector:
    """Two channels of each word, `weight` 256ths of the way from a to b."""
    return (b - a) * weight + a * 256 + 0x800080 >> 8 & EVEN_BYTES


@inlined
def _between(texels: np.ndarray, start: int, at: Vector, weight: Vector) -> tuple:
    """Red and blue, and green and alpha, between texels and the next ones."""
    a, b = gather_pairs(texels, start, at)
    red_blue = mixed(a & EVEN_BYTES, b & EVEN_BYTES, weight)
    return red_blue, mixed(a >> 8 & EVEN_BYTES, b >> 8 & EVEN_BYTES, weight)


@inlined
def texel_at(texels: np.ndarray, level: Record, x: Vector, y: Vector) -> tuple:
    """Bilinear red, green, blue and alpha. Texels sit at whole coordinates.

    Along an axis that does not wrap, the caller keeps within them.
    """
    column, across = _wrapped(x, level.size[0], level.wrap[0])
    row, upward = _wrapped(y, level.size[1], level.wrap[1])
    stride = level.size[0] + 1
    lower = _between(texels, np.int64(level.start), row * stride + column, across)
    upper = _between(texels, level.start + stride, row * stride + column, across)
    red_blue, green_alpha = mixed(lower[0], upper[0], upward), mixed(lower[1], upper[1], upward)
    return red_blue & 255, green_alpha & 255, red_blue >> 16, green_alpha >> 16
