"""Pictures at ever smaller sizes, and the colour of one of them at a point."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from vnn_core.meshes.appearance import Picture
from vnn_core.rendering.lanes import inlined

REPEAT, CLAMP, MIRROR = range(3)
WRAPS = {"repeat": REPEAT, "clamp": CLAMP, "mirror": MIRROR}

Record = Any  # A row of a structured array, as a kernel sees it.
LEVEL = np.dtype([("start", "i8"), ("size", "i4", 2), ("wrap", "i4", 2)])


def stack_pictures(pictures: Sequence[Picture]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All texels as RGBA words, the table of levels, and each picture's first row in it."""
    pyramids = [_pyramid(_ByDigest(picture.digest, picture)) for picture in pictures]
    levels, firsts, start = list[tuple](), [], 0
    for picture, (_, sizes) in zip(pictures, pyramids, strict=True):
        firsts.append(len(levels))
        for width, height in sizes:
            levels.append((start, (width, height), [WRAPS[wrap] for wrap in picture.wrap]))
            start += width * height
    parts = [texels for texels, _ in pyramids] or [np.zeros(1, np.uint32)]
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
    return np.concatenate(parts, axis=None), sizes


@inlined
def _wrapped(index: int, size: int, wrap: int) -> int:
    if 0 <= index < size:
        return index
    if wrap == CLAMP:
        return min(max(index, 0), size - 1)
    if wrap == REPEAT:
        return index % size
    index %= 2 * size
    return min(index, 2 * size - 1 - index)


@inlined
def _neighbours(position: float, size: int, wrap: int) -> tuple[int, int, int]:
    """The texels on either side of a position, and the second's weight out of 256."""
    fixed = int(np.floor(position * np.float32(256) + np.float32(0.5)))
    return _wrapped(fixed >> 8, size, wrap), _wrapped((fixed >> 8) + 1, size, wrap), fixed & 255


@inlined
def _spread(texels: np.ndarray, at: int) -> int:
    """Red, blue, green and half of alpha, 16 bits apart. All of alpha would reach the sign bit."""
    texel = np.int64(texels[np.uint64(at)])
    return texel & 0x00FF00FF | (texel >> 8 & 255) << 32 | (texel >> 25) << 48


@inlined
def _mix(a: int, b: int, weight: int) -> int:
    return (a * (256 - weight) + b * weight + 0x0080008000800080) >> 8 & 0x00FF00FF00FF00FF


@inlined
def texel_at(texels: np.ndarray, level: Record, x: float, y: float) -> tuple:
    """Bilinear red, green and blue out of 255, and alpha out of 127. Texels sit at whole places."""
    left, right, across = _neighbours(x, level.size[0], level.wrap[0])
    below, above, upward = _neighbours(y, level.size[1], level.wrap[1])
    below, above = level.start + below * level.size[0], level.start + above * level.size[0]
    lower = _mix(_spread(texels, below + left), _spread(texels, below + right), across)
    upper = _mix(_spread(texels, above + left), _spread(texels, above + right), across)
    mixed = _mix(lower, upper, upward)
    red, green, blue = mixed & 255, mixed >> 32 & 255, mixed >> 16 & 255
    return np.float32(red), np.float32(green), np.float32(blue), np.float32(mixed >> 48)
