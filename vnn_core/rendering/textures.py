"""Pictures at ever smaller sizes, and the colour of one of them at a point."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from vnn_core.meshes.appearance import Picture
from vnn_core.rendering.lanes import Vector, floor, gather, inlined, least, most, to_int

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
            start += size[0] * size[1]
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

    Alpha is the share of a texel that is solid, and colours are multiplied by it, so that the
    colour in a hole cannot show at its edge.
    """
    picture = source.picture
    words = np.ascontiguousarray(picture.pixels).view(np.uint32)[..., 0] | np.uint32(255 << 24)
    if picture.cutoff:
        words *= solid_texels(picture)
    size = words.shape[1], words.shape[0]
    image, parts, sizes = Image.frombytes("RGBa", size, words), [words[::-1]], [size]
    while size != (1, 1):
        even = size[0] % 2 == size[1] % 2 == 0
        size = max(size[0] // 2, 1), max(size[1] // 2, 1)
        image = image.reduce(2) if even else image.resize(size, Image.Resampling.BOX)
        parts.append(np.asarray(image).view(np.uint32)[::-1])
        sizes.append(size)
    return np.concatenate(parts, axis=None).view(np.int32), sizes


@inlined
def _wrapped(index: Vector, size: int, wrap: int) -> Vector:
    if wrap != CLAMP:
        period = 2 * size if wrap == MIRROR else size
        index = index - floor(index / period) * period
        index = least(index, 2 * size - 1 - index)
    return to_int(least(most(index, 0), size - 1))


@inlined
def _neighbours(position: Vector, size: int, wrap: int) -> tuple[Vector, Vector, Vector]:
    """The texels on either side of a position, and the second's weight out of 256."""
    first = floor(position)
    weight = to_int((position - first) * 256 + 0.5)
    return _wrapped(first, size, wrap), _wrapped(first + 1, size, wrap), weight


@inlined
def mixed(a: Vector, b: Vector, weight: Vector) -> Vector:
    """Two channels of each word, `weight` 256ths of the way from a to b."""
    return (b - a) * weight + a * 256 + 0x800080 >> 8 & EVEN_BYTES


@inlined
def _between(texels: np.ndarray, left: Vector, right: Vector, weight: Vector) -> tuple:
    """Red and blue, and green and alpha."""
    a, b = gather(texels, left), gather(texels, right)
    red_blue = mixed(a & EVEN_BYTES, b & EVEN_BYTES, weight)
    return red_blue, mixed(a >> 8 & EVEN_BYTES, b >> 8 & EVEN_BYTES, weight)


@inlined
def texel_at(texels: np.ndarray, level: Record, x: Vector, y: Vector) -> tuple:
    """Bilinear red, green, blue and alpha. Texels sit at whole coordinates."""
    left, right, across = _neighbours(x, level.size[0], level.wrap[0])
    below, above, upward = _neighbours(y, level.size[1], level.wrap[1])
    below, above = below * level.size[0] + level.start, above * level.size[0] + level.start
    lower = _between(texels, below + left, below + right, across)
    upper = _between(texels, above + left, above + right, across)
    red_blue, green_alpha = mixed(lower[0], upper[0], upward), mixed(lower[1], upper[1], upward)
    return red_blue & 255, green_alpha & 255, red_blue >> 16, green_alpha >> 16
