"""Exact integrals over triangles, which therefore do not depend on how a face is cut up."""

from typing import NamedTuple

import numpy as np

from vnn_core.kernels import compiled

# Dunavant's six points and weights integrate polynomials of degree 4 over a triangle exactly.
_RULE = np.vstack([a + (1 - 3 * a) * np.eye(3) for a in (0.445948490915965, 0.091576213509771)])
_WEIGHTS = np.repeat([0.223381589678011, 0.109951743655322], 3)
_PRODUCT = np.array([[0, 1, 2, 3], [1, 4, 5, 6], [2, 5, 7, 8], [3, 6, 8, 9]])  # of 1, x, y, z
LEAK = 0.01  # of a volume: more through its gaps, and a surface is not closed


class Integrals(NamedTuple):
    powers: np.ndarray  # (4, 4, 4, 4): of each product of four of 1, x, y, z
    facing: np.ndarray  # (3, 3): of n nᵀ
    flux: np.ndarray  # (4, 3): of (1, x, y, z) nᵀ

    @property
    def area(self) -> float:
        return float(self.powers[0, 0, 0, 0])

    @property
    def centre(self) -> np.ndarray:
        return self.powers[0, 0, 0, 1:] / self.area

    @property
    def covariance(self) -> np.ndarray:
        return self.powers[0, 0, 1:, 1:] / self.area - np.outer(self.centre, self.centre)

    @property
    def volume(self) -> float | None:
        """None unless the surface is closed, and so gives one volume along every axis."""
        volume = np.trace(self.flux[1:]) / 3
        leak = np.linalg.norm(self.flux - volume * np.eye(4, 3, -1))
        return float(abs(volume)) if leak < LEAK * abs(volume) else None

    def about(self, centre: np.ndarray, unit: float) -> "Integrals":
        """Those of the same surface, measured from another origin in another unit."""
        change = np.eye(4) / unit
        change[:, 0] = 1, *(-centre / unit)
        twice = np.kron(change, change)
        powers = (twice @ self.powers.reshape(16, 16) @ twice.T).reshape(4, 4, 4, 4)
        return Integrals(powers / unit**2, self.facing / unit**2, change @ self.flux / unit**2)


def integrate(vertices: np.ndarray, faces: np.ndarray, solid_faces: int) -> Integrals:
    """Only the first `solid_faces` bound a volume."""
    products, facing, flux = np.zeros((10, 10)), np.zeros((3, 3)), np.zeros((4, 3))
    _accumulate(vertices, faces[:solid_faces], products, facing, flux)
    _accumulate(vertices, faces[solid_faces:], products, facing, np.zeros_like(flux))
    return Integrals(products[_PRODUCT][..., _PRODUCT], facing, flux)


@compiled(fastmath=True)
def _accumulate(
    vertices: np.ndarray,
    faces: np.ndarray,
    products: np.ndarray,
    facing: np.ndarray,
    flux: np.ndarray,
) -> None:
    at, span, terms = np.empty((3, 3)), np.empty(3), np.empty(10)
    for face in range(len(faces)):
        for corner in range(3):
            for axis in range(3):
                at[corner, axis] = vertices[faces[face, corner], axis]
        for axis in range(3):
            u, v = (axis + 1) % 3, (axis + 2) % 3
            span[axis] = (at[1, u] - at[0, u]) * (at[2, v] - at[0, v]) / 2
            span[axis] -= (at[1, v] - at[0, v]) * (at[2, u] - at[0, u]) / 2
        area = np.sqrt(span[0] ** 2 + span[1] ** 2 + span[2] ** 2)
        if area == 0:
            continue
        for i in range(3):
            flux[0, i] += span[i]
            for j in range(3):
                facing[i, j] += span[i] * span[j] / area
                flux[i + 1, j] += (at[0, i] + at[1, i] + at[2, i]) / 3 * span[j]
        for point in range(6):
            a, b, c = _RULE[point, 0], _RULE[point, 1], _RULE[point, 2]
            x = a * at[0, 0] + b * at[1, 0] + c * at[2, 0]
            y = a * at[0, 1] + b * at[1, 1] + c * at[2, 1]
            z = a * at[0, 2] + b * at[1, 2] + c * at[2, 2]
            for i, term in enumerate((1.0, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z)):
                terms[i] = term
            for i in range(10):
                weighted = _WEIGHTS[point] * area * terms[i]
                for j in range(10):
                    products[i, j] += weighted * terms[j]
