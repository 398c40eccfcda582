"""The geometric check: whether every point of each surface lies close to the other.

Distances are in root-mean-square radii of the first surface, which has at least as many faces.
"""

from collections.abc import Iterator

import numpy as np

from vnn_core.duplicates.distance import farthest
from vnn_core.duplicates.poses import (
    SAME_POINT,
    kept_vertices,
    moved,
    moved_back,
    pose_by_triangles,
    poses_by_axes,
)
from vnn_core.duplicates.records import Fit, Match, Relation
from vnn_core.duplicates.signature import spreads
from vnn_core.duplicates.simplification import simplified_limit
from vnn_core.duplicates.surface import Surface, face_keys

EXACT_LIMIT = 0.004
REMESHED_LIMIT = 0.025
FEWER_FACES = 0.9  # with more of the first mesh's count, a difference is one of design
FIRST_LOOK = 256  # faces


def compare(first: Surface, second: Surface) -> Match | None:
    turned = _best(first, second, 1)
    if turned and turned.fit == "exact":
        return turned
    mirrored = _best(first, second, -1)
    if turned and mirrored:
        return mirrored if mirrored.deviation < turned.deviation / 2 else turned
    return turned or mirrored


def _best(first: Surface, second: Surface, hand: int) -> Match | None:
    matches = (_measure(first, second, *trial) for trial in _trials(first, second, hand))
    return next(filter(None, matches), None)


def _trials(
    first: Surface, second: Surface, hand: int
) -> Iterator[tuple[np.ndarray, dict[Fit, float]]]:
    """Poses, each with the limits that it may use, tightest first."""
    limits: dict[Fit, float] = {"exact": EXACT_LIMIT}
    coarser = len(second.faces) <= FEWER_FACES * len(first.faces)
    if coarser:
        limits["remeshed"] = min(EXACT_LIMIT + 2 * second.chord_error, REMESHED_LIMIT)
    other_holes = len({first.euler_number, second.euler_number} - {None}) == 2
    if other_holes:
        limits = {"exact": SAME_POINT}
    if (pose := pose_by_triangles(first, second, hand)) is not None:
        widest = 0 if other_holes else simplified_limit(first, second, pose, coarser)
        yield pose, (limits | {"simplified": widest} if widest else limits)
    if np.abs(spreads(first.covariance) - spreads(second.covariance)).max() < REMESHED_LIMIT:
        for pose in poses_by_axes(first, second, hand, max(limits.values())):
            yield pose, limits


def _measure(
    first: Surface, second: Surface, pose: np.ndarray, limits: dict[Fit, float]
) -> Match | None:
    factor = float(np.linalg.norm(pose[0, :3]))
    placed = moved(pose, second.vertices)
    returned = moved_back(pose, first.vertices)
    # Faces that both have need no measuring.
    kept = face_keys(kept_vertices(first.vertex_tree, placed)[second.faces])
    own = face_keys(first.faces)
    sides = [
        (first, placed[second.faces[~np.isin(kept, own)]], 1.0),
        (second, returned[first.faces[~np.isin(own, kept)]], factor),
    ]

    def distance(limit: float, faces: int | None = None) -> float:
        worst = 0.0
        for surface, corners, unit in sides:
            if len(corners) and worst <= limit:
                sample = corners[:: 1 + len(corners) // faces].copy() if faces else corners
                worst = max(worst, unit * farthest(surface.tree, sample, limit / unit))
        return worst

    at_least = distance(max(limits.values()), FIRST_LOOK)
    for fit, limit in limits.items():
        if at_least > limit or (deviation := distance(limit)) > limit:
            continue
        scale = second.size / first.size / factor
        resized = abs(scale - 1) > max(SAME_POINT, min(deviation, REMESHED_LIMIT))
        relation: Relation = "rescaled" if resized else "same"
        if np.linalg.det(pose[:, :3]) < 0:
            relation = "mirrored"
        dimensions = np.ptp(placed, axis=0) * second.size / factor
        return Match(relation, fit, scale, deviation, dimensions.tolist())
    return None
