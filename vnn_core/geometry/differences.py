"""Two shapes that may differ, laid on each other at their true sizes, and where they do differ."""

from typing import NamedTuple

import numpy as np

from vnn_core.geometry.excess import excesses
from vnn_core.geometry.matching import precision_of
from vnn_core.geometry.poses import (
    as_poses,
    box_centres,
    factor_of,
    gaps_to,
    inverse,
    is_mirror,
    moved,
    poses_by_triangles,
    refined,
    turns_by_axes,
)
from vnn_core.geometry.surface import Surface, lengths

CLOSE = 0.02  # radii; the cost of a gap grows slowly beyond this, so what is unchanged decides
SEEDS, PARTNERS, GLANCE, FINALISTS = 12, 8, 8, 16
PIECE, MOST_PIECES = 0.02, 100_000


class Patches(NamedTuple):
    """A surface in small triangles, in the frame of the first of the two."""

    corners: np.ndarray
    gaps: np.ndarray  # from the other surface; 0 where tessellation explains them
    largest: float  # of all distances


def best_fit(first: Surface, second: Surface, ratio: float) -> np.ndarray:
    """The turn and shift that make most of the two surfaces coincide."""
    turns, shared = turns_by_axes(first, second), poses_by_triangles(first, second, SEEDS, PARTNERS)
    ends = [np.array([s.vertices.min(0), s.vertices.max(0)], float) for s in (first, second)]
    poses = [
        as_poses(turns, ratio),
        as_poses(turns[:96], ratio, box_centres(first, second)),
        shared[np.abs(factor_of(shared) / ratio - 1) < 1e-3],
    ]
    # A part that has grown at one end still has the other in place.
    for turn in turns[:96][np.abs(turns[:96]).max(2).min(1) > 0.999]:
        low, high = np.sort(ratio * ends[1] @ turn.T, axis=0)
        shifts = np.array([ends[0][0] - low, ends[0][1] - high])
        corners = shifts[np.array(list(np.ndindex(2, 2, 2))), [0, 1, 2]]
        poses.append(np.concatenate([np.tile(ratio * turn, (8, 1, 1)), corners[..., None]], axis=2))
    rough = np.concatenate(poses)
    rough = rough[~is_mirror(rough)]
    rough = rough[np.argsort(_costs(first, second, rough, GLANCE), kind="stable")[: 4 * FINALISTS]]
    rough = rough[np.argsort(_costs(first, second, rough), kind="stable")[:FINALISTS]]
    precision = precision_of(first, second)
    fine = np.array([*rough, *(refined(first, second, pose, precision, False) for pose in rough)])
    return fine[_costs(first, second, fine).argmin()]


def patches(first: Surface, second: Surface, pose: np.ndarray) -> tuple[Patches, Patches]:
    precision, factor = precision_of(first, second), float(factor_of(pose))
    own = _patches(first, second, inverse(pose), precision)
    corners, gaps, largest = _patches(second, first, pose, precision)
    placed = moved(pose, corners.reshape(-1, 3)).reshape(-1, 3, 3)
    return Patches(own.corners, factor * own.gaps, factor * own.largest), Patches(
        placed, gaps, largest
    )


def _patches(own: Surface, other: Surface, pose: np.ndarray, precision: float) -> Patches:
    corners = _subdivided(own.corners)
    points = np.vstack([corners.mean(1), own.landmarks])
    outside = np.arange(len(points))[own.outside(points)]
    distances, excess = np.zeros((2, len(points)))
    pose = np.ascontiguousarray(pose)
    distances[outside], excess[outside] = excesses(
        own.tree, other.tree, points[outside], pose, precision
    )
    gaps = np.where(excess > precision, distances, 0)
    return Patches(corners, gaps[: len(corners)], float(distances.max()))


def _subdivided(corners: np.ndarray) -> np.ndarray:
    """The longest sides are halved first, until all are short or there are too many pieces."""
    limit = float(np.ptp(corners))
    while limit > PIECE and len(corners) < MOST_PIECES:
        sides = lengths(corners - corners[:, [1, 2, 0]])
        if not (long := sides.max(1) > limit).any():
            limit /= np.sqrt(2)
            continue
        order = (sides[long].argmax(1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(corners[long], order[..., None], axis=1).transpose(1, 0, 2)
        halves = [np.stack(half, axis=1) for half in ((a, (a + b) / 2, c), ((a + b) / 2, b, c))]
        corners = np.concatenate([corners[~long], *halves])
    return corners


def _costs(first: Surface, second: Surface, poses: np.ndarray, step: int = 1) -> np.ndarray:
    there = gaps_to(first, moved(poses, second.probes[0][::step]))
    back = gaps_to(second, moved(inverse(poses), first.probes[0][::step]))
    return np.log1p(np.hstack([there, back]) / CLOSE).mean(1).round(4)
