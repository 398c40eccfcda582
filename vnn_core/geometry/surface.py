"""A mesh reduced to what decides whether two shapes are the same."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vnn_core.geometry.integrals import Integrals, integrate
from vnn_core.geometry.topology import neighbours

RATIO_STEPS = 1 << 14
# Faces that meet at a smaller angle are taken for facets of one curved surface.
SMOOTH_ANGLE = np.radians(40)


@dataclass(eq=False)
class Surface:
    """Welded triangles, each once, about their centroid, with a root-mean-square radius of 1."""

    vertices: np.ndarray  # float32 (V, 3)
    faces: np.ndarray  # int32 (F, 3)
    blur: float = 0.0  # how far it may lie from a mesh that was too large to keep

    @cached_property
    def integrals(self) -> Integrals:
        return integrate(self.vertices, self.faces)

    @cached_property
    def corners(self) -> np.ndarray:
        return self.vertices.astype(np.float64)[self.faces]

    @cached_property
    def areas(self) -> np.ndarray:
        return lengths(self._spans) / 2

    @cached_property
    def normals(self) -> np.ndarray:
        return self._spans / (2 * self.areas[:, None]).clip(1e-30)

    @cached_property
    def sides(self) -> np.ndarray:
        """(F, 3): from each corner to the next."""
        return lengths(self.corners - self.corners[:, [1, 2, 0]])

    @cached_property
    def neighbours(self) -> np.ndarray:
        return neighbours(self.faces)

    @cached_property
    def codes(self) -> np.ndarray:
        """A number for each triangle's proportions."""
        sides = np.sort(self.sides)
        steps = np.rint(RATIO_STEPS * sides[:, :2] / sides[:, 2:].clip(1e-30)).astype(np.uint32)
        return steps[:, 0] << 16 | steps[:, 1]

    @cached_property
    def sags(self) -> np.ndarray:
        """How far each facet may lie from the curved surface that it stands for."""
        beyond = self.neighbours
        cosines = np.abs(np.einsum("fi,fki->fk", self.normals, self.normals[beyond]))
        angles = np.arccos(cosines.clip(max=1))
        widths = 2 * np.minimum(self.areas[:, None], self.areas[beyond]) / self.sides.clip(1e-30)
        return (widths * angles / 8 * ((angles < SMOOTH_ANGLE) & (beyond >= 0))).max(1)

    def faces_by_area(self, count: int) -> np.ndarray:
        """An even sample, in which a large face comes up more often."""
        total = self.areas.cumsum()
        return np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)

    @cached_property
    def _spans(self) -> np.ndarray:
        a, b, c = self.corners.transpose(1, 0, 2)
        return np.cross(b - a, c - a)


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))
