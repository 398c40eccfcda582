"""Ways to lay one surface on another: by triangles that both have, or by principal axes.

A pose is a (3, 4) matrix that turns, scales and moves the second surface onto the first.
`hand` is 1 for rotations, and -1 for rotations with a mirror.
"""

from collections.abc import Iterator
from itertools import permutations, product

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from vnn_core.duplicates.distance import closest
from vnn_core.duplicates.signature import spreads
from vnn_core.duplicates.surface import Surface, normals_of

SAME_POINT = 5e-4
MIN_KEPT = 0.25  # of the second surface's vertices, for a pose by triangles
SEED_TRIANGLES, PARTNERS = 12, 8
PROBES = 192
EQUAL_SPREADS = 0.02  # closer than this, two principal axes can point anywhere in their plane
SPINS, FAR_CORNERS = 180, 12
SLACK = 0.05  # how far from its fit an unrefined pose may put a point
ATTEMPTS, REFINEMENTS = 4, 8

_QUARTER_TURNS = np.array(
    [np.eye(3)[[*axes]] * s for axes in permutations(range(3)) for s in product((1, -1), repeat=3)]
)


def moved(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points (N, 3) under one pose or many."""
    return points @ poses[..., :3].mT + poses[..., None, :, 3]


def moved_back(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (points - pose[:, 3]) @ pose[:, :3] / np.square(pose[0, :3]).sum()


def kept_vertices(vertices: KDTree, points: np.ndarray) -> np.ndarray:
    """For each point the vertex that is in the same place, or -1."""
    distances, found = vertices.query(points, distance_upper_bound=SAME_POINT)
    return np.where(np.isfinite(distances), found, -1)


def pose_by_triangles(first: Surface, second: Surface, hand: int) -> np.ndarray | None:
    """Exact, if the second surface kept some of the first one's triangles."""
    codes, counts = np.unique(first.codes, return_counts=True)
    shared, in_first, faces = np.intersect1d(codes, second.codes, return_indices=True)
    if not len(shared):
        return None
    seeds = faces[np.argsort(-second.areas[faces] / counts[in_first])[:SEED_TRIANGLES]]
    pairs = [
        (face, seed)
        for seed in seeds
        for face in np.flatnonzero(first.codes == second.codes[seed])[:PARTNERS]
    ]
    orders = list(permutations(range(3)))
    targets = first.corners[[face for face, _ in pairs]][:, orders].reshape(-1, 3, 3)
    sources = second.corners[[seed for _, seed in pairs]].repeat(len(orders), axis=0)
    poses = _fitted(sources, targets, hand)
    poses = poses[np.abs(moved(poses, sources) - targets).max((1, 2)) < SAME_POINT]
    poses = poses[np.abs(np.log(np.linalg.norm(poses[:, 0, :3], axis=1).clip(1e-9))) < 0.5]
    if not len(poses):
        return None
    points = second.vertices[:: -(-len(second.vertices) // PROBES)].astype(np.float64)
    kept = kept_vertices(first.vertex_tree, moved(poses, points))
    best = kept[(kept >= 0).sum(1).argmax()]
    if (best >= 0).sum() < max(3, MIN_KEPT * len(points)):
        return None
    return _fitted(points[best >= 0], first.vertices[best[best >= 0]].astype(np.float64), hand)


def poses_by_axes(first: Surface, second: Surface, hand: int, limit: float) -> Iterator[np.ndarray]:
    """The few refined poses that put a sample of points within `limit`, likeliest first."""
    turns = _turns(first, second)
    turns = turns[np.linalg.det(turns) * hand > 0]
    mismatch = np.abs(turns @ second.covariance @ turns.mT - first.covariance).max((1, 2))
    poses = np.pad(turns[mismatch < SLACK], [(0, 0), (0, 0), (0, 1)])
    if not len(poses):
        return
    probes = _probes(second)
    for count in (8, 32, PROBES):
        gaps = gaps_to(first, moved(poses, probes[:count]))
        near = gaps.max(1) < limit + SLACK
        poses, gaps = poses[near], gaps[near]
    for rough in poses[np.argsort(np.square(gaps).sum(1), kind="stable")[:ATTEMPTS]]:
        pose = _refined(first, probes, rough)
        if gaps_to(first, moved(pose, probes)).max() <= limit:
            yield pose


def _turns(first: Surface, second: Surface) -> np.ndarray:
    """The files' own axes and the principal ones in any order; spins where those are not fixed."""
    axes = [np.linalg.eigh(surface.covariance)[1] for surface in (first, second)]
    turns = [_QUARTER_TURNS, axes[0] @ _QUARTER_TURNS @ axes[1].T]
    equal = np.diff(spreads(first.covariance)) < EQUAL_SPREADS
    if equal.all():
        [pole] = _far_directions(second, 1)
        turns += [_spins(pole, target) for target in _far_directions(first, FAR_CORNERS)]
    elif equal.any():
        target, pole = (frame[:, 2 if equal[0] else 0] for frame in axes)
        turns += [_spins(pole, target), _spins(pole, -target)]
    return np.concatenate(turns)


def _spins(pole: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The turns, with and without a mirror, that take one unit vector to another."""
    onto = Rotation.align_vectors([target], [pole])[0].as_matrix()
    spins = Rotation.from_rotvec(np.outer(np.arange(SPINS) * 2 * np.pi / SPINS, target)).as_matrix()
    across = np.linalg.svd(pole[None])[2][-1]
    mirror = np.eye(3) - 2 * np.outer(across, across)
    return np.concatenate([spins @ onto, spins @ onto @ mirror])


def _far_directions(surface: Surface, count: int) -> list[np.ndarray]:
    """Towards the farthest vertices, at least 15 degrees apart."""
    radii = np.linalg.norm(surface.vertices, axis=1)
    order = np.argsort(-radii)[: (radii > radii.max() - SLACK).sum()]
    left = (surface.vertices[order] / radii[order, None]).astype(np.float64)
    found: list[np.ndarray] = []
    while len(left) and len(found) < count:
        found.append(left[0] / np.linalg.norm(left[0]))
        left = left[left @ left[0] < np.cos(np.radians(15))]
    return found


def _probes(surface: Surface) -> np.ndarray:
    """Half by area, and half by face, since small features have many faces."""
    rng = np.random.default_rng(0)
    faces = rng.choice(len(surface.faces), PROBES, p=(surface.shares + 1 / len(surface.faces)) / 2)
    return np.einsum("ni,nij->nj", rng.dirichlet([1, 1, 1], PROBES), surface.corners[faces])


def gaps_to(surface: Surface, points: np.ndarray) -> np.ndarray:
    offsets, _ = closest(surface.tree, points.reshape(-1, 3))
    return np.linalg.norm(offsets, axis=1).reshape(points.shape[:-1])


def _refined(surface: Surface, probes: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Iterated closest points, point to plane, with scale."""
    for _ in range(REFINEMENTS):
        points = moved(pose, probes)
        offsets, triangles = closest(surface.tree, points)
        gaps = np.linalg.norm(offsets, axis=1, keepdims=True)
        flat = normals_of(surface.tree.corners[triangles])
        normals = np.where(gaps > 1e-9, offsets / gaps.clip(1e-9), flat)
        slopes = np.column_stack([np.cross(points, normals), normals, (points * normals).sum(1)])
        step = np.linalg.solve(slopes.T @ slopes + 0.01 * np.eye(7), slopes.T @ gaps[:, 0])
        pose = (1 + step[6]) * Rotation.from_rotvec(step[:3]).as_matrix() @ pose
        pose[:, 3] += step[3:6]
        if np.abs(step).max() < 1e-4:
            break
    return pose


def _fitted(sources: np.ndarray, targets: np.ndarray, hand: int) -> np.ndarray:
    """Umeyama's least-squares pose, for one set of paired points (N, 3) or many."""
    start, end = sources.mean(-2, keepdims=True), targets.mean(-2, keepdims=True)
    left, strengths, right = np.linalg.svd((targets - end).mT @ (sources - start))
    flip = hand * np.sign(np.linalg.det(left @ right))
    left[..., 2] *= flip[..., None]
    strengths[..., 2] *= flip
    scale = strengths.sum(-1) / np.square(sources - start).sum((-1, -2)).clip(1e-30)
    linear = scale[..., None, None] * left @ right
    return np.concatenate([linear, end.mT - linear @ start.mT], axis=-1)
