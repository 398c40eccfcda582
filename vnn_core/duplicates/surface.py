"""A mesh reduced to what decides whether two shapes are the same."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from vnn_core.duplicates.distance import Tree, build_tree
from vnn_core.meshes.mesh import Mesh

RATIO_STEPS = 1 << 14
# Faces that meet at a smaller angle are taken for facets of one curved surface.
SMOOTH_ANGLE = np.radians(40)


class _Edges(NamedTuple):
    lengths: np.ndarray
    uses: np.ndarray
    faces: np.ndarray  # (E, 2): the first and last face that use each


@dataclass(eq=False)
class Surface:
    """Welded triangles, each once, about their centroid, with a root-mean-square radius of 1."""

    vertices: np.ndarray  # float32 (V, 3)
    faces: np.ndarray  # int32 (F, 3)
    size: float  # that radius, in the file's units

    @classmethod
    def of(cls, mesh: Mesh) -> Self:
        vertices, welded = _unique_rows(mesh.vertices + np.float32(0))  # -0.0 becomes 0.0
        faces, _ = _unique_rows(np.sort(welded[mesh.faces], axis=1).astype(np.int32))
        faces = faces[np.diff(faces).all(1)]
        raw = cls(vertices, faces, max(mesh.dimensions) / float(np.ptp(vertices, axis=0).max()))
        centre = raw.shares @ raw.corners.sum(1) / 3
        radius = float(np.sqrt(np.trace(raw.covariance) - centre @ centre))
        return cls(((vertices - centre) / radius).astype(np.float32), faces, raw.size * radius)

    @cached_property
    def corners(self) -> np.ndarray:
        return self.vertices.astype(np.float64)[self.faces]

    @cached_property
    def areas(self) -> np.ndarray:
        return np.linalg.norm(_spans(self.corners), axis=1) / 2

    @cached_property
    def normals(self) -> np.ndarray:
        return normals_of(self.corners)

    @property
    def shares(self) -> np.ndarray:
        return self.areas / self.areas.sum()

    @cached_property
    def covariance(self) -> np.ndarray:
        """The mean of x xᵀ over the surface."""
        points = *self.corners.transpose(1, 0, 2), self.corners.sum(1)
        return np.sum([(p.T * self.shares) @ p for p in points], axis=0) / 12

    @cached_property
    def tree(self) -> Tree:
        return build_tree(self.corners)

    @cached_property
    def vertex_tree(self) -> KDTree:
        return KDTree(self.vertices, balanced_tree=False)

    @cached_property
    def codes(self) -> np.ndarray:
        """A number for each triangle's proportions."""
        sides = np.sort(np.linalg.norm(self.corners - self.corners[:, [1, 2, 0]], axis=2))
        steps = np.rint(RATIO_STEPS * sides[:, :2] / sides[:, 2:].clip(1e-30)).astype(np.uint32)
        return steps[:, 0] << 16 | steps[:, 1]

    @property
    def euler_number(self) -> int | None:
        """Falls by 2 with each hole through a solid. None unless the surface is watertight."""
        uses = self._edges.uses
        return len(self.vertices) - len(uses) + len(self.faces) if (uses == 2).all() else None

    @cached_property
    def chord_error(self) -> float:
        """How far the facets may lie from the curved surface that they stand for."""
        lengths, uses, faces = self._edges
        lengths, faces = lengths[uses == 2], faces[uses == 2]
        normals = self.normals[faces]
        angles = np.arccos(np.abs((normals[:, 0] * normals[:, 1]).sum(1)).clip(max=1))
        widths = 2 * self.areas[faces].min(1) / lengths.clip(1e-30)
        return float((widths * angles / 8)[angles < SMOOTH_ANGLE].max(initial=0))

    @cached_property
    def _edges(self) -> _Edges:
        ends = self.faces[:, [0, 1, 1, 2, 0, 2]].reshape(-1, 2).astype(np.int64)
        keys = ends[:, 0] << 32 | ends[:, 1]
        order = np.argsort(keys)
        _, starts, uses = np.unique(keys[order], return_index=True, return_counts=True)
        a, b = self.vertices[ends[order[starts]].T]
        sides = order[np.stack([starts, starts + uses - 1], axis=1)]
        return _Edges(np.linalg.norm(a - b, axis=1), uses, sides // 3)


def face_keys(faces: np.ndarray) -> np.ndarray:
    """Equal for faces with the same corners."""
    return np.sort(faces).astype(np.int32).view("S12").ravel()


def normals_of(corners: np.ndarray) -> np.ndarray:
    spans = _spans(corners)
    return spans / np.linalg.norm(spans, axis=-1, keepdims=True).clip(1e-30)


def _spans(corners: np.ndarray) -> np.ndarray:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def _unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of 3 x 4 bytes each. As byte strings they sort several times faster than with `axis=0`."""
    _, first, inverse = np.unique(rows.view("S12").ravel(), return_index=True, return_inverse=True)
    return rows[first], inverse
