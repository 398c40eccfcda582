"""Coloured triangles, and the check that they are the shape that was read."""

from typing import NamedTuple

import numpy as np

from vnn_core.meshes.mesh import Mesh

TOLERANCE = 0.01  # Two readers may split a warped quad along different diagonals.


class Surface(NamedTuple):
    """Triangles that share one texture, or have none."""

    corners: np.ndarray  # (F, 3, 3)
    colours: np.ndarray  # (F, 3, 3), from 0 to 1; they multiply the texture
    uv: np.ndarray  # (F, 3, 2)
    texture: np.ndarray | None = None  # uint8 (H, W, 3)


Appearance = list[Surface]


def normals_and_areas(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cross = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.linalg.norm(cross, axis=1)
    return cross / np.maximum(lengths, 1e-30)[:, None], lengths / 2


def surfaces_of(mesh: Mesh, appearance: Appearance | None) -> Appearance:
    """The appearance in the mesh's coordinates or, if it is not that shape, the mesh in white."""
    corners = mesh.vertices[mesh.faces]
    if appearance:
        theirs = np.concatenate([surface.corners for surface in appearance])
        centre = (theirs.min(axis=(0, 1)) + theirs.max(axis=(0, 1))) / 2
        radius = np.linalg.norm(theirs - centre, axis=2).max()
        expected, found = _moments(corners), _moments((theirs - centre) / radius)
        if np.abs(found - expected).max() < TOLERANCE * expected[3, 3]:
            return [s._replace(corners=(s.corners - centre) / radius) for s in appearance]
    return [Surface(corners, np.ones_like(corners), np.zeros_like(corners[..., :2]))]


def _moments(corners: np.ndarray) -> np.ndarray:
    """The integrals of (x, y, z, 1) times itself over a surface, however that is triangulated."""
    areas = normals_and_areas(corners)[1]
    points = np.pad(corners.astype(np.float64), ((0, 0), (0, 0), (0, 1)), constant_values=1)
    middles = (points + np.roll(points, 1, axis=1)).reshape(-1, 4) / 2  # Exact for quadratics.
    return middles.T @ (middles * np.repeat(areas / 3, 3)[:, None])
