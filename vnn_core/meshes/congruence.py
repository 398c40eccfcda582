"""Tells copies of one list of triangles, however each is placed and ordered."""

from typing import NamedTuple, Self

import numpy as np

_TOLERANCE = 2e-4  # of the radius; ASCII files round a small part that stands far from the origin


class Form(NamedTuple):
    radii: np.ndarray  # from the centre to each triangle's, sorted
    area: float
    twist: float  # changes sign in a mirror

    @classmethod
    def of(cls, corners: np.ndarray) -> Self:
        """`corners` is (F, 3, 3)."""
        a, b, c = np.moveaxis(corners.astype(np.float64), 1, 0)
        normals, points = np.cross(b - a, c - a), (a + b + c) / 3
        areas = np.linalg.norm(normals, axis=1) + 1e-300
        weights = areas / areas.sum()
        normals /= areas[:, None]
        points -= weights @ points
        radii = np.sort(np.linalg.norm(points, axis=1))
        points /= np.sqrt(weights @ (points**2).sum(axis=1)) or 1
        stretched = points @ ((points.T * weights) @ points)
        turning = (normals * np.cross(points, stretched)).sum(axis=1)
        twist = weights @ ((normals * stretched).sum(axis=1) * turning)
        return cls(radii, areas.sum() / 2, twist)

    def matches(self, other: Self) -> bool:
        return (
            len(self.radii) == len(other.radii)
            and abs(self.area - other.area) <= 5 * _TOLERANCE * self.area
            and abs(self.twist - other.twist) <= _TOLERANCE / 20
            and np.abs(self.radii - other.radii).max() <= _TOLERANCE * self.radii[-1]
        )
