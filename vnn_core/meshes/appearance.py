"""The colours of a mesh, triangle by triangle."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import isqrt
from typing import TYPE_CHECKING

import numpy as np

from vnn_core.meshes.formats import MAX_HELD_TEXELS
from vnn_core.meshes.materials import PLAIN, TEXTURE_SIDE, Material, Wrap

if TYPE_CHECKING:
    from vnn_core.meshes.scenes import Piece


@dataclass(frozen=True, eq=False)
class Picture:
    digest: str  # of all that follows, known without decoding
    cutoff: float | None  # from 0 to 1: a texel with less alpha is a hole. None: alpha is ignored.
    wrap: tuple[Wrap, Wrap]  # along u and v
    decode: Callable[[], np.ndarray | None]

    @cached_property
    def pixels(self) -> np.ndarray:
        """uint8 (H, W, 4), sRGB and alpha, top row first. One white texel if it is broken."""
        pixels = self.decode()
        return np.full((1, 1, 4), 255, np.uint8) if pixels is None else pixels


@dataclass(frozen=True, eq=False)
class Appearance:
    """Row i describes `mesh.faces[i]`. A point's colour is `colours` times its picture's texel."""

    colours: np.ndarray  # uint8 (F, 3 corners, 3), sRGB; white where the file gives none
    uv: np.ndarray  # float32 (F, 3 corners, 2), finite; (0, 0) is the picture's bottom left
    picture_of: np.ndarray  # int32 (F,), an index into `pictures`, or -1
    pictures: tuple[Picture, ...]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for array in (self.colours, self.uv, self.picture_of):
            digest.update(np.ascontiguousarray(array).data)
        for picture in self.pictures:
            digest.update(picture.digest.encode())
        return digest.hexdigest()[:32]


def paint(copies: Sequence[tuple["Piece", np.ndarray]], kept: np.ndarray) -> Appearance | None:
    """The appearance of a `Soup`'s copies, at the `kept` faces."""
    if not any(piece.is_painted for piece, _ in copies):
        return None
    pictures, numbers = _pictures([piece.material for piece, _ in copies if piece.uv])
    colours = np.empty((len(kept), 3, 3), np.uint8)
    uv = np.zeros((len(kept), 3, 2), np.float32)
    picture_of = np.full(len(kept), -1, np.int32)
    end, is_white = 0, False  # by choice, and not for want of a texture
    for piece, mirrored in copies:
        count = len(mirrored)
        rows = slice(end, end := end + count * len(piece.faces))
        colour = np.array(piece.material.colour, np.float32)
        if piece.colours and (corners := piece.colours()) is not None:
            colour = colour * corners[..., :3]
            is_white = True
        is_white |= piece.material is not PLAIN and not piece.material.texture
        colour = np.rint(255 * np.nan_to_num(colour, nan=1).clip(0, 1))
        colours[rows].reshape(count, -1, 3, 3)[:] = colour
        if piece.uv and piece.material in numbers and (corners := piece.uv()) is not None:
            uv[rows].reshape(count, -1, 3, 2)[:] = corners
            picture_of[rows] = numbers[piece.material]
        if mirrored.any():
            for values in (colours, uv):
                by_copy = values[rows].reshape(count, len(piece.faces), 3, -1)
                by_copy[mirrored] = by_copy[mirrored, :, ::-1]
    if not kept.all():
        colours, uv, picture_of = colours[kept], uv[kept], picture_of[kept]
    if not is_white and picture_of.max() < 0 and colours.min() == 255:
        return None
    return Appearance(colours, np.nan_to_num(uv, False, 0, 0, 0), picture_of, pictures)


def _pictures(materials: list[Material]) -> tuple[tuple[Picture, ...], dict[Material, int]]:
    """Each distinct picture once, and smaller if there are many."""
    users: dict[tuple, list[Material]] = {}
    for material in dict.fromkeys(materials):
        files = [one and one.digest for one in (material.texture, material.mask)]
        if any(files) and (texture := material.texture or material.mask):
            cutoff = material.cutoff and material.cutoff / max(material.opacity, 1e-6)
            users.setdefault((cutoff, texture.wrap, *files), []).append(material)
    side = min(TEXTURE_SIDE, isqrt(MAX_HELD_TEXELS // max(len(users), 1)))
    pictures, numbers = list[Picture](), dict[Material, int]()
    for key, alike in users.items():
        numbers |= dict.fromkeys(alike, len(pictures))
        digest = hashlib.sha256(repr((key, side)).encode()).hexdigest()[:32]
        pictures.append(Picture(digest, key[0], key[1], partial(alike[0].rgba, side)))
    return tuple(pictures), numbers
