"""Ways to lay one surface on another: by triangles that both have, or by their axes.

A pose is a (3, 4) matrix that turns, scales and moves the second surface onto the first.
"""

from itertools import permutations, product

import numpy as np

from vnn_core.geometry.distance import closest
from vnn_core.geometry.signature import spreads
from vnn_core.geometry.surface import Surface, lengths

SAME_POINT = 5e-4
EQUAL_SPREADS = 0.03  # of the larger; closer, and two principal axes can point anywhere in a plane
SPINS, FAR_CORNERS = 120, 12
SLACK = 0.06  # how far from its fit an unrefined pose may put a point
REFINEMENTS = 8
FACING = 0.8  # the least cosine between two faces that are taken for one

_CENTROIDS = np.zeros((2, 3))
_ORDERS = list(permutations(range(3)))
_QUARTER_TURNS = np.array(
    [np.eye(3)[[*a]] * s for a in _ORDERS for s in product((1, -1), repeat=3)]
)


def moved(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points (N, 3) under one pose or many."""
    return points @ poses[..., :3].mT + poses[..., None, :, 3]


def inverse(poses: np.ndarray) -> np.ndarray:
    back = poses[..., :3].mT / factor_of(poses)[..., None, None] ** 2
    return np.concatenate([back, -back @ poses[..., 3:]], axis=-1)


def factor_of(poses: np.ndarray) -> np.ndarray:
    return lengths(poses[..., 0, :3])


def is_mirror(poses: np.ndarray) -> np.ndarray:
    return np.linalg.det(poses[..., :3]) < 0


def gaps_to(surface: Surface, points: np.ndarray) -> np.ndarray:
    return lengths(closest(surface.tree, points.reshape(-1, 3))[0]).reshape(points.shape[:-1])


def poses_by_triangles(first: Surface, second: Surface, seeds: int, partners: int) -> np.ndarray:
    """Those that lay large, rare triangles of the second on ones of the same proportions."""
    order = np.argsort(first.codes, kind="stable")
    starts, ends = (np.searchsorted(first.codes[order], second.codes + step) for step in (0, 1))
    shared = np.flatnonzero(ends > starts)
    shared = shared[np.argsort(-second.areas[shared] / (ends - starts)[shared], kind="stable")]
    shared = shared[np.sort(np.unique(second.codes[shared], return_index=True)[1])[:seeds]]
    places = starts[shared, None] + np.arange(partners)
    seed, partner = np.nonzero(places < ends[shared, None])
    targets = first.corners[order[places[seed, partner]]][:, _ORDERS].reshape(-1, 3, 3)
    sources = second.corners[shared[seed]].repeat(len(_ORDERS), axis=0)
    sides = [lengths(corners - corners[:, [1, 2, 0]]) for corners in (targets, sources)]
    factors = sides[0].sum(1) / sides[1].sum(1)
    fits = np.abs(sides[0] - factors[:, None] * sides[1]).max(1) < SAME_POINT
    fits &= np.abs(np.log(factors)) < 0.5
    targets, sources = targets[fits], sources[fits]
    hands = np.array([[1, 1, 1], [1, 1, -1]])[:, None, None]
    linear = factors[fits, None, None] * (_frames(targets).mT * hands) @ _frames(sources)
    shifts = targets.mean(1)[..., None] - linear @ sources.mean(1)[..., None]
    return np.concatenate([linear, shifts], axis=-1).reshape(-1, 3, 4)


def turns_by_axes(first: Surface, second: Surface) -> np.ndarray:
    """The files' axes, own axes and principal ones in any order; spins where those are loose."""
    covariances = [surface.integrals.covariance for surface in (first, second)]
    axes = [np.linalg.eigh(covariance)[1] for covariance in covariances]
    turns = [
        first.axes @ _QUARTER_TURNS @ second.axes.T,
        _QUARTER_TURNS,
        axes[0] @ _QUARTER_TURNS @ axes[1].T,
    ]
    equal = equal_spreads(first)
    if equal.all():
        [pole] = _far_directions(second, 1)
        turns += [_spins(pole, target) for target in _far_directions(first, FAR_CORNERS)]
    elif equal.any():
        target, pole = (frame[:, 2 if equal[0] else 0] for frame in axes)
        turns += [_spins(pole, target), _spins(pole, -target)]
    return np.concatenate(turns)


def equal_spreads(surface: Surface) -> np.ndarray:
    """Whether it spreads as far along its first principal axis as its second; and so its third."""
    spread = spreads(surface.integrals.covariance)
    return np.diff(spread) < EQUAL_SPREADS * spread[1:]


def as_poses(turns: np.ndarray, factor: float, centres: np.ndarray = _CENTROIDS) -> np.ndarray:
    """With the second's centre on the first's."""
    shifts = centres[0] - factor * turns @ centres[1]
    return np.concatenate([factor * turns, shifts[..., None]], axis=-1)


def box_centres(first: Surface, second: Surface) -> np.ndarray:
    return np.array([(s.vertices.min(0) + s.vertices.max(0)) / 2 for s in (first, second)], float)


def refined(
    first: Surface, second: Surface, pose: np.ndarray, precision: float, rescale: bool
) -> np.ndarray:
    """Iterated closest points, point to plane. Flat faces count most, since they have no sag."""
    probes, own = second.probes
    for _ in range(REFINEMENTS):
        points = moved(pose, probes)
        offsets, faces = closest(first.tree, points)
        normals = first.normals[faces]
        cosines = (normals * (second.normals[own] @ pose[:, :3].T)).sum(1) / factor_of(pose)
        gaps = (offsets * normals).sum(1)
        # A point that is still far off counts for less: its face may be the wrong one.
        doubt = precision + first.sags[faces] + second.sags[own] + lengths(offsets) / 2
        weights = (np.abs(cosines) > FACING) * doubt.max() / doubt
        growth = (points * normals).sum(1) * rescale
        slopes = np.column_stack([np.cross(points, normals), normals, growth]) * weights[:, None]
        step = np.linalg.solve(slopes.T @ slopes + 1e-3 * np.eye(7), slopes.T @ (gaps * weights))
        pose = np.exp(step[6]) * _rotations(step[:3]) @ pose
        pose[:, 3] += step[3:6]
        if np.abs(step).max() < precision / 4:
            break
    return pose


def _rotations(vectors: np.ndarray) -> np.ndarray:
    """By Rodrigues' formula, about each vector by its length."""
    angles = lengths(vectors)[..., None, None]
    cross = np.cross(np.eye(3), vectors[..., None, :]) / angles.clip(1e-30)
    return np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * cross @ cross


def _frames(corners: np.ndarray) -> np.ndarray:
    """For each triangle, as rows: along its first side, across it, and its normal."""
    along = corners[:, 1] - corners[:, 0]
    normals = np.cross(along, corners[:, 2] - corners[:, 0])
    frames = np.stack([along, np.cross(normals, along), normals], axis=1)
    return frames / lengths(frames)[..., None].clip(1e-30)


def _spins(pole: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The turns, with and without a mirror, that take one unit vector to another."""
    start, end = (np.vstack([v, np.linalg.svd(v[None])[2][1:]]) for v in (pole, target))
    spins = _rotations(np.outer(np.arange(SPINS) * 2 * np.pi / SPINS, target))
    return np.concatenate([spins @ (end.T * [1, 1, hand]) @ start for hand in (1, -1)])


def _far_directions(surface: Surface, count: int) -> list[np.ndarray]:
    """Towards the farthest vertices, at least 15 degrees apart."""
    radii = lengths(surface.vertices)
    order = np.argsort(-radii)[: (radii > radii.max() - SLACK).sum()]
    left = (surface.vertices[order] / radii[order, None]).astype(np.float64)
    found: list[np.ndarray] = []
    while len(left) and len(found) < count:
        found.append(left[0] / np.linalg.norm(left[0]))
        left = left[left @ left[0] < np.cos(np.radians(15))]
    return found
