"""Small summaries of a surface that no rotation, mirror or scale changes."""

import numpy as np

from vnn_core.duplicates.surface import Surface

# Dunavant's six points and weights integrate polynomials of degree 4 over a triangle exactly.
_RULE = np.vstack([a + (1 - 3 * a) * np.eye(3) for a in (0.445948490915965, 0.091576213509771)])
_RULE_WEIGHTS = np.repeat([0.223381589678011, 0.109951743655322], 3)
TRIANGLES_AT_ONCE = 65536
SKETCH_SIZE = 128


def moments(surface: Surface) -> np.ndarray:
    """Sixteen numbers that do not depend on the triangulation either."""
    third, fourth, shares = np.zeros((3, 9)), np.zeros((9, 9)), surface.shares
    for start in range(0, len(shares), TRIANGLES_AT_ONCE):
        block = slice(start, start + TRIANGLES_AT_ONCE)
        points = (_RULE @ surface.corners[block]).reshape(-1, 3)
        squares = (points[:, :, None] * points[:, None]).reshape(-1, 9)
        weighted = squares * np.outer(shares[block], _RULE_WEIGHTS).reshape(-1, 1)
        third += points.T @ weighted
        fourth += squares.T @ weighted
    parts = [
        spreads(surface.covariance),
        np.linalg.svd(third, compute_uv=False),
        spreads(fourth)[-6:],
        np.linalg.eigvalsh((surface.normals.T * shares) @ surface.normals),
        np.log([surface.areas.sum()]) / 2,
    ]
    return np.concatenate(parts, dtype=np.float32)


def sketch(surface: Surface) -> np.ndarray:
    """The smallest hashes of the triangles' proportions. A simplified copy keeps some of them."""
    hashes = surface.codes * np.uint32(0x9E3779B1)
    hashes ^= hashes >> 15
    return np.unique(hashes * np.uint32(0x85EBCA6B))[:SKETCH_SIZE]


def spreads(second_moments: np.ndarray) -> np.ndarray:
    """Along the principal axes, smallest first."""
    return np.sqrt(np.linalg.eigvalsh(second_moments).clip(0))
