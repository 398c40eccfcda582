"""What a surface is made of. Describing it is free: a picture is read only when it is needed."""

import hashlib
import io
import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Literal, SupportsIndex

import numpy as np

from vnn_core.meshes.formats import MAX_TEXTURE_PIXELS

if TYPE_CHECKING:
    import PIL.Image

Wrap = Literal["repeat", "clamp", "mirror"]

TEXTURE_SIDE = 2048  # a larger picture is scaled down
_TEXTURE_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "BMP", "TIFF", "GIF", "DDS", "PSD", "TGA")


@dataclass(frozen=True, eq=False)
class Texture:
    load: Callable[[], bytes | None]  # the picture's file, or None if it is missing
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")  # along u and v

    @cached_property
    def data(self) -> bytes | None:
        return self.load()

    @cached_property
    def digest(self) -> str | None:
        return hashlib.sha256(self.data).hexdigest() if self.data else None

    @cached_property
    def has_alpha(self) -> bool:
        """By its header alone."""
        return bool(self.data and (image := _open(self.data)) and image.has_transparency_data)

    def pixels(self, side: int = TEXTURE_SIDE) -> np.ndarray | None:
        """RGBA as uint8, top row first. None if the picture is missing, broken or too large."""
        return _decode(bytes(self.data), side) if self.data else None

    def __reduce__(self) -> tuple:
        """For another process, with the picture's file."""
        return Texture, (partial(copy, self.data), self.wrap)


@dataclass(frozen=True, eq=False)
class Material:
    colour: tuple[float, float, float] = (1, 1, 1)  # sRGB, from 0 to 1; multiplies the texture
    texture: Texture | None = None
    opacity: float = 1  # 0 is not seen at all. Leave it 1 where the format ignores alpha.
    cutoff: float | None = None  # if set, the surface has holes where opacity * alpha is lower
    mask: Texture | None = None  # gives alpha in place of `texture`: its own, or else its grey

    def rgba(self, side: int = TEXTURE_SIDE) -> np.ndarray | None:
        """The texture, with the mask as its alpha."""
        pixels = self.texture.pixels(side) if self.texture else None
        if self.texture and self.mask and self.mask.data == self.texture.data:
            return pixels  # its alpha is meant, even if it has none
        if not self.mask or (mask := self.mask.pixels(side)) is None:
            return pixels
        from PIL import Image

        alpha = Image.fromarray(mask[..., 3 if mask[..., 3].min() < 255 else 1])
        pixels = np.full_like(mask, 255) if pixels is None else pixels.copy()
        pixels[..., 3] = alpha.resize(pixels.shape[1::-1], Image.Resampling.BILINEAR)
        return pixels

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple:
        return "PLAIN" if self is PLAIN else super().__reduce_ex__(protocol)


PLAIN = Material()


def srgb(linear: np.ndarray | tuple | list) -> np.ndarray:
    """Colours in linear light, as glTF and USD give them, as a screen takes them."""
    light = np.clip(np.asarray(linear, np.float32), 0, 1)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def looked_up(colours: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """Rows of a table of colours that run to 1, 255 or 65,535, from 0 to 1. White past its end."""
    most = np.nanmax(colours, initial=0)
    if not most:  # all black: the columns were never filled
        return None
    full = 1 if most <= 1.5 else 255 if most <= 255 else 65535
    table = np.vstack([colours.reshape(-1, 3), np.full((1, 3), full)], dtype=np.float32) / full
    return table.take(rows, axis=0, mode="clip")


def _open(data: bytes) -> "PIL.Image.Image | None":
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=_TEXTURE_FORMATS)
    except Exception:  # noqa: BLE001 - Pillow's decoders raise errors of many kinds
        return None
    return image if image.width * image.height <= MAX_TEXTURE_PIXELS else None


@lru_cache(maxsize=2)  # the models of a kit share one atlas
def _decode(data: bytes, side: int) -> np.ndarray | None:
    from PIL import Image

    if not (image := _open(data)):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            image.draft(None, (side, side))
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            mode = "RGBA" if image.has_transparency_data else "RGB"
            bands = (image if image.mode == mode else image.convert(mode)).split()
    except Exception:  # noqa: BLE001 - Pillow's decoders raise errors of many kinds
        return None
    # Band by band, since Pillow would otherwise blacken the colour wherever alpha is 0.
    factor = -(-max(bands[0].size) // side)
    return np.asarray(Image.merge(mode, [band.reduce(factor) for band in bands]).convert("RGBA"))
