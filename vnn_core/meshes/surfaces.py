"""What the readers of glTF, FBX, COLLADA and USD share: optional colours and textures."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from vnn_core.meshes.formats import optional
from vnn_core.meshes.materials import Material

T = TypeVar("T")

BLEND_CUTOFF = 0.1  # a blended texture has holes where it is this nearly clear


def later(get: Callable[..., T], *arguments: object) -> Callable[[], T | None]:
    """Something optional that is worked out only when it is asked for."""
    return partial(optional, partial(get, *arguments))


def rgb(colour: Sequence[float] | np.ndarray) -> tuple[float, float, float]:
    red, green, blue = map(float, colour[:3])
    return red, green, blue


def blended(material: Material) -> Material:
    """The material, with holes where its texture or its mask is clear."""
    return replace(material, cutoff=BLEND_CUTOFF * material.opacity)


def moved_uv(uv: np.ndarray, scale: ArrayLike, radians: float, offset: ArrayLike) -> np.ndarray:
    """Scales texture coordinates, turns them from u towards v, and then moves them."""
    cosine, sine = np.cos(radians), np.sin(radians)
    turn = np.array([[cosine, sine], [-sine, cosine]])
    return (uv[..., :2] * np.asarray(scale)[:2]) @ turn + np.asarray(offset)[:2]
