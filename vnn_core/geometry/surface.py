"""A mesh reduced to what decides whether two shapes are the same."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from vnn_core.geometry.burial import buried
from vnn_core.geometry.distance import Tree, build_tree
from vnn_core.geometry.integrals import Integrals, integrate
from vnn_core.geometry.sags import bends_of, sags_of
from vnn_core.geometry.topology import neighbours, regions
from vnn_core.kernels import kernel
from vnn_core.kernels.points import apart, corners_of, normal_of

RATIO_STEPS = 1 << 14
PROBES = 192
LEAST_PLANAR = 0.05  # of the area


@dataclass(eq=False)
class Surface:
    """Welded triangles, each once, about their centroid, with a root-mean-square radius of 1."""

    vertices: np.ndarray  # float32 (V, 3)
    faces: np.ndarray  # int32 (F, 3)
    solid_faces: int  # the first ones; the others face both ways
    blur: float = 0.0  # how far it may lie from a mesh that was too large to keep
    axes: np.ndarray = field(default_factory=lambda: np.eye(3))  # as rows, in its file's axes

    def along(self, axes: np.ndarray) -> "Surface":
        """In other axes. Along its own, the boxes of its tree are tight."""
        vertices = (self.vertices @ axes.T).astype(np.float32)
        return Surface(vertices, self.faces, self.solid_faces, self.blur, axes @ self.axes)

    @cached_property
    def integrals(self) -> Integrals:
        return integrate(self.vertices, self.faces, self.solid_faces)

    @cached_property
    def corners(self) -> np.ndarray:
        return self.vertices.astype(np.float64)[self.faces]

    @property
    def areas(self) -> np.ndarray:
        return self._facets[0]

    @property
    def normals(self) -> np.ndarray:
        return self._facets[1]

    @property
    def sides(self) -> np.ndarray:
        """(F, 3): from each corner to the next."""
        return self._facets[2]

    @property
    def shares(self) -> np.ndarray:
        return self.areas / self.areas.sum()

    @cached_property
    def neighbours(self) -> np.ndarray:
        return neighbours(self.faces)

    @cached_property
    def codes(self) -> np.ndarray:
        """A number for each triangle's proportions."""
        a, b, c = self.sides.T
        least, most = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        scale, middle = RATIO_STEPS / most.clip(1e-30), a + b + c - least - most
        return (np.rint(scale * least) * 65536 + np.rint(scale * middle)).astype(np.uint32)

    @cached_property
    def bends(self) -> np.ndarray:
        return bends_of(self.normals, self.neighbours)

    @cached_property
    def sags(self) -> np.ndarray:
        return sags_of(self.faces, self.neighbours, self.bends, self.areas, self.sides)

    @cached_property
    def tree(self) -> Tree:
        return build_tree(self.corners, self.sags)

    @cached_property
    def probes(self) -> tuple[np.ndarray, np.ndarray]:
        """Points and their faces. A third each: by area, by face, and by flat face."""
        rng, flat = np.random.default_rng(0), np.flatnonzero(self.sags == self.sags.min())
        by_face = rng.integers(len(self.faces), size=PROBES // 3), rng.choice(flat, PROBES // 3)
        faces = np.sort(np.concatenate([self.faces_by_area(PROBES // 3), *by_face]))
        points = np.einsum("ni,nij->nj", rng.dirichlet([2, 2, 2], PROBES), self.corners[faces])
        outside = self.outside(points)
        return points[outside], faces[outside]

    @cached_property
    def landmarks(self) -> np.ndarray:
        """The probes, every vertex and the middle of every face: each feature has some."""
        points = np.vstack([self.vertices, self.corners.sum(1) / 3])
        return np.vstack([self.probes[0], points[self.outside(points)]])

    @cached_property
    def hides(self) -> bool:
        """Whether it is a solid of several bodies, so that some of its faces may be buried."""
        if not self.integrals.volume or self.blur:
            return False
        return bool(self.neighbours.min() < 0 or regions(self.neighbours).any())

    @property
    def is_free_form(self) -> bool:
        """As a scan or a sculpture is. A CAD export has many faces in a plane with a neighbour."""
        return bool(self.shares @ (self.bends == 0).any(1) < LEAST_PLANAR)

    @property
    def euler_number(self) -> int | None:
        """Falls by 2 with each hole through a solid. None unless the surface is watertight."""
        return len(self.vertices) - len(self.faces) // 2 if self.neighbours.min() >= 0 else None

    def faces_by_area(self, count: int) -> np.ndarray:
        """An even sample, in which a large face comes up more often."""
        total = self.areas.cumsum()
        return np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)

    def outside(self, points: np.ndarray) -> np.ndarray | slice:
        """An index of those of its own points that are not buried."""
        if not self.hides or (inside := buried(self.tree, self.solid_faces, points)).all():
            return slice(None)
        return ~inside

    @cached_property
    def _facets(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        facets = np.empty(len(self.faces)), np.empty(self.faces.shape), np.empty(self.faces.shape)
        _measure_facets(self.vertices, self.faces, *facets)
        return facets


@kernel
def _measure_facets(
    vertices: np.ndarray,
    faces: np.ndarray,
    areas: np.ndarray,
    normals: np.ndarray,
    sides: np.ndarray,
) -> None:
    for face in range(len(faces)):
        a, b, c = corners = corners_of(vertices, faces, face)
        normal, length = normal_of(corners)
        length = max(length, 1e-30)
        areas[face] = length / 2
        sides[face, 0], sides[face, 1], sides[face, 2] = apart(a, b), apart(b, c), apart(c, a)
        for axis in range(3):
            normals[face, axis] = normal[axis] / length


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))
