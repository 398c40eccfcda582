"""What the readers of glTF, FBX, COLLADA and USD share: polygons with values at their corners."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from vnn_core.errors import Refused, Unavailable
from vnn_core.meshes.formats import refusing_malformed
from vnn_core.meshes.materials import Material
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.polygons import triangulate

T = TypeVar("T")

BLEND_CUTOFF = 0.1  # a blended texture has holes where it is this nearly clear


def optional(get: Callable[[], T]) -> T | None:
    """Something that the shape can do without: None where the file has it wrong."""
    try:
        with refusing_malformed():
            return get()
    except Unavailable:
        raise
    except Refused:
        return None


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


def corner_triangles(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """As `triangulate`, but the triangles name places in `corners`, not vertices."""
    places = np.arange(len(corners), dtype=np.int32)
    if len(corners) == 3 * len(sizes) and (sizes == 3).all():
        return places.reshape(-1, 3)
    return triangulate(vertices[checked_indices(corners, len(vertices))], places, sizes)


class Polygons:
    """Polygons cut into triangles, each of which knows its corners and its polygon."""

    def __init__(self, vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> None:
        self._sizes = sizes
        corners = checked_indices(corners, len(vertices))
        self.places = corner_triangles(vertices, corners, sizes)  # (F, 3), into `corners`
        self.faces = corners[self.places]

    @cached_property
    def owners(self) -> np.ndarray:
        """(F,), the polygon that each triangle is cut from."""
        return np.searchsorted(np.cumsum(self._sizes), self.places[:, 0], "right")


def groups(labels: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each distinct label, and the rows that have it."""
    order = np.argsort(labels, kind="stable")
    rows = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return [(int(labels[some[0]]), some) for some in rows if len(some)]
