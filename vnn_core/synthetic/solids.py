"""Simple solids, as arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

Mesh = tuple[np.ndarray, np.ndarray]  # vertices (n, 3) and triangles (m, 3)
CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def loft(rings: ArrayLike) -> Mesh:
    """Join rings of equal length, (rings, points, 3), and cap both ends at their centres."""
    rings = np.asarray(rings, dtype=np.float64)
    count, points, _ = rings.shape
    here = np.arange(count * points).reshape(count, points)
    beside = np.roll(here, -1, axis=1)
    bottom, top = np.full(points, here.size), np.full(points, here.size + 1)
    triangles = [
        (here[:-1], beside[:-1], beside[1:]),
        (here[:-1], beside[1:], here[1:]),
        (bottom, beside[0], here[0]),
        (top, here[-1], beside[-1]),
    ]
    vertices = np.vstack([rings.reshape(-1, 3), rings[[0, -1]].mean(axis=1)])
    return vertices, np.vstack([np.stack(t, axis=-1).reshape(-1, 3) for t in triangles])


def box(x: float, y: float, z: float, width: float, depth: float, height: float) -> Mesh:
    """A box whose underside is centred on (x, y, z)."""
    outline = CORNERS * (width / 2, depth / 2) + (x, y)
    return loft([np.c_[outline, np.full(4, level)] for level in (z, z + height)])


def circle(points: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.c_[np.cos(angles), np.sin(angles), np.zeros(points)]


def lathe(profile: Sequence[tuple[float, float]], sides: int = 20) -> Mesh:
    """Turn (radius, height) pairs about the Z axis."""
    return loft([circle(sides) * radius + (0, 0, z) for radius, z in profile])


def rod(start: ArrayLike, end: ArrayLike, radius: float, sides: int = 8) -> Mesh:
    along = np.subtract(end, start)
    across = np.cross(along, np.eye(3)[np.abs(along).argmin()])
    frame = np.array([across, np.cross(along, across), along], dtype=np.float64)
    ring = radius * circle(sides) @ (frame / np.linalg.norm(frame, axis=1, keepdims=True))
    return loft([ring + start, ring + end])


def joined(parts: list[Mesh]) -> Mesh:
    """As one mesh, which stands on z = 0."""
    starts = np.cumsum([0] + [len(vertices) for vertices, _ in parts[:-1]])
    vertices = np.vstack([vertices for vertices, _ in parts])
    faces = np.vstack([faces + start for (_, faces), start in zip(parts, starts, strict=True)])
    vertices[:, 2] -= vertices[:, 2].min()
    return vertices.astype(np.float32), faces.astype(np.int32)
