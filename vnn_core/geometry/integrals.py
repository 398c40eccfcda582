"""Exact integrals over triangles, which therefore do not depend on how a face is cut up."""

from typing import NamedTuple

import numpy as np

from vnn_core.kernels import loose_kernel, on_stack
from vnn_core.kernels.points import corners_of, normal_of

# Dunavant's six points and weights integrate polynomials of degree 4 over a triangle exactly.
_RULE = np.vstack([a + (1 - 3 * a) * np.eye(3) for a in (0.445948490915965, 0.091576213509771)])
_WEIGHTS = np.repeat([0.223381589678011, 0.109951743655322], 3)
_PRODUCT = np.array([[0, 1, 2, 3], [1, 4, 5, 6], [2, 5, 7, 8], [3, 6, 8, 9]])  # of 1, x, y, z
LEAK = 0.01  # of a volume: more through its gaps, and a surface is not closed
BATCH = 64  # faces at a time, laid side by side so that each loop over them is vectorised

_new_corners, _new_areas = on_stack(np.float64, 3, 3, BATCH), on_stack(np.float64, BATCH)
_new_terms = on_stack(np.float64, 10, 6 * BATCH)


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
    _accumulate(vertices, faces[:solid_faces], _RULE, products, facing, flux)
    _accumulate(vertices, faces[solid_faces:], _RULE, products, facing, np.zeros_like(flux))
    return Integrals(products[_PRODUCT][..., _PRODUCT], facing, flux)


@loose_kernel
def _accumulate(
    vertices: np.ndarray,
    faces: np.ndarray,
    rule: np.ndarray,
    products: np.ndarray,
    facing: np.ndarray,
    flux: np.ndarray,
) -> None:
    """The counts of points and terms are not constants, since unrolled loops compile slowly."""
    at, areas, terms = _new_corners(), _new_areas(), _new_terms()
    for first in range(0, len(faces), BATCH):
        count = min(BATCH, len(faces) - first)
        for n in range(count):
            p, q, r = corners = corners_of(vertices, faces, first + n)
            normal, length = normal_of(corners)
            areas[n], per_length = length / 2, 0.5 / max(length, 1e-150)
            for i in range(3):
                at[0, i, n], at[1, i, n], at[2, i, n] = p[i], q[i], r[i]
                flux[0, i] += normal[i] / 2
                for j in range(3):
                    facing[i, j] += normal[i] * normal[j] * per_length
                    flux[i + 1, j] += (p[i] + q[i] + r[i]) / 6 * normal[j]
        for point in range(len(rule)):
            a, b, c = rule[point, 0], rule[point, 1], rule[point, 2]
            for n in range(count):
                x = a * at[0, 0, n] + b * at[1, 0, n] + c * at[2, 0, n]
                y = a * at[0, 1, n] + b * at[1, 1, n] + c * at[2, 1, n]
                z = a * at[0, 2, n] + b * at[1, 2, n] + c * at[2, 2, n]
                root, column = np.sqrt(_WEIGHTS[point] * areas[n]), np.uint64(point * count + n)
                values = 1.0, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z
                for i in range(10):
                    terms[i, column] = root * values[i]
        for i in range(len(products)):
            for j in range(i + 1):
                total = products[i, j]
                for n in range(len(rule) * count):
                    total += terms[i, n] * terms[j, n]
                products[i, j] = products[j, i] = total
