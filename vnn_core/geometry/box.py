"""A shape's own box: the one that a drawing of it would give, however it lies in its file."""

import numpy as np

from vnn_core.geometry.surface import Surface, lengths

SAMPLES, SEEDS, FAMILIES = 512, 128, 4
ASKEW = 0.002  # radians, by which a face may be off and still lie along an axis
LEAST_FLAT = 0.02  # of the area, for a family of parallel faces to give an axis
ALIGNMENT = 0.3  # what an axis along which all faces lie is worth, in the box's log volume
SQUARENESS = 0.05  # and what one is worth that a flat face gives, not the moments
ROUND = 1.04  # a polygon's diameter over its width, from twelve sides on
POINTS_TO_CHOOSE_BY = 4096


def own_axes(surface: Surface) -> np.ndarray:
    """As rows. Of the frames that flat faces and principal axes give, the tightest and squarest."""
    normals = surface.normals[surface.faces_by_area(SAMPLES)]
    covariance = surface.integrals.covariance
    principal = np.linalg.eigh(covariance)[1].T
    flat, shares = _families(normals)
    firsts = np.vstack([flat[shares >= LEAST_FLAT][:FAMILIES], principal])
    square = np.abs(firsts @ flat.T) < ASKEW
    across = np.eye(3) - firsts[:, :, None] * firsts[:, None]
    widest = np.linalg.eigh(across @ (covariance + np.eye(3)) @ across)[1][..., 2]
    squarest = np.where(square.any(1)[:, None], flat[square.argmax(1)], widest)
    firsts = np.vstack([firsts, firsts])
    thirds = np.cross(firsts, np.vstack([squarest, widest]))
    thirds /= lengths(thirds)[:, None]
    frames = np.stack([firsts, np.cross(thirds, firsts), thirds], axis=1)

    points = surface.vertices[:: -(-len(surface.vertices) // POINTS_TO_CHOOSE_BY)]
    sides = np.ptp(frames.reshape(-1, 3) @ points.T, axis=1).reshape(-1, 3)
    cosines = np.abs(frames @ normals.T)
    aligned = _share_of((cosines < ASKEW) | (cosines > np.cos(ASKEW)))
    exact = np.abs(frames @ flat.T).max(-1) > 1 - 1e-10
    costs = np.log(sides + 1e-3) - ALIGNMENT * aligned - SQUARENESS * exact
    return frames[costs.sum(1).argmin()]


def sides_along(axes: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Longest first. A round part measures its diameter, and not the width between its facets."""
    placed = axes @ vertices.T
    widths, middle = np.ptp(placed, axis=1), (placed.min(1) + placed.max(1))[:, None] / 2
    sides, squares = widths.copy(), np.square([placed, placed - middle])
    for a, b in (0, 1), (0, 2), (1, 2):
        diameter = 2 * np.sqrt((squares[:, a] + squares[:, b]).max(1).min())
        if diameter < ROUND * min(widths[a], widths[b]):
            sides[a] = sides[b] = diameter
    return np.sort(sides)[::-1]


def _families(normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions of parallel faces, and their shares of the area, largest first."""
    seeds = normals[:: SAMPLES // SEEDS]
    is_first = (np.abs(seeds @ seeds.T) > np.cos(ASKEW)).argmax(1) == np.arange(SEEDS)
    seeds = seeds[is_first]
    shares = _share_of(np.abs(seeds @ normals.T) > np.cos(ASKEW))
    order = np.argsort(-shares, kind="stable")
    return seeds[order], shares[order]


def _share_of(samples: np.ndarray) -> np.ndarray:
    """The mean along the last axis, which is slow for booleans."""
    return np.bitwise_count(samples.view(np.uint64)).sum(-1) / SAMPLES
