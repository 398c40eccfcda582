"""The signs that one mesh was made from another by collapsing edges.

That leaves stitched faces, which join old vertices to new ones; removing a part does not. And it
makes at most one new vertex for two that it takes, on the surface; moving or replacing a part
does not. Faces that are wholly new lie scattered among the stitched ones; a redrawn panel's do not.
"""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from vnn_core.geometry.poses import (
    SAME_POINT,
    factor_of,
    gaps_to,
    inverse,
    moved,
    poses_by_triangles,
)
from vnn_core.geometry.records import Match
from vnn_core.geometry.surface import PROBES, Surface

SEEDS, PARTNERS, FINALISTS = 24, 16, 16
LEAST_KEPT = 0.25  # of the second surface's vertices
FEWER_FACES = 0.9  # with more of the first mesh's count, a difference is one of design
# A simplifier keeps close to a watertight surface, but eats into the borders of any other.
WATERTIGHT_LIMIT, OPEN_LIMIT, TORN_LIMIT = 0.04, 0.1, 2
WELL_STITCHED = 0.08  # of the faces
NEW_PER_LOST = 0.5
FRESH_PER_STITCHED = 3  # faces with no old vertex
FEWEST_FACES = 0.2  # of the first mesh's; with fewer, what the two share is a part, not the whole
ON_SURFACE = 0.03
MOST_VERTICES_OFF, MOST_AREA_OFF = 0.3, 0.01  # of the new ones; of faces with all corners off
TORN_PER_STITCHED, MOST_TORN = 0.75, 1 / 3  # shares of the area that lies beyond `OPEN_LIMIT`


def simplified(first: Surface, second: Surface) -> Match | None:
    """The second as a simplified copy of the first, at any scale and of either hand."""
    if not FEWEST_FACES <= len(second.faces) / len(first.faces) < 1:
        return None
    if not len(poses := poses_by_triangles(first, second, SEEDS, PARTNERS)):
        return None
    vertices = KDTree(first.vertices, balanced_tree=False)
    sample = second.vertices[:: -(-len(second.vertices) // PROBES)]
    glance = (_origins(vertices, moved(poses, sample[::8])) >= 0).sum(1)
    poses = poses[np.argsort(-glance, kind="stable")[:FINALISTS]]
    kept = (_origins(vertices, moved(poses, sample)) >= 0).mean(1)
    if kept.max() < LEAST_KEPT:
        return None
    pose = poses[kept.argmax()]
    if not (limit := _limit(first, second, pose, _origins(vertices, moved(pose, second.vertices)))):
        return None
    added = gaps_to(first, moved(pose, second.landmarks)).max()
    lost = gaps_to(second, moved(inverse(pose), first.landmarks)).max() * factor_of(pose)
    match = Match("simplified", "simplified", 1 / float(factor_of(pose)), float(max(added, lost)))
    return match if match.deviation <= limit else None


def _origins(vertices: KDTree, points: np.ndarray) -> np.ndarray:
    """For each point the vertex that is in the same place, or -1."""
    distances, found = vertices.query(points, distance_upper_bound=SAME_POINT)
    return np.where(np.isfinite(distances), found, -1)


def _limit(first: Surface, second: Surface, pose: np.ndarray, origins: np.ndarray) -> float:
    """How far the second surface may stray from the first; 0 if it shows no such signs."""
    holes = {first.euler_number, second.euler_number}
    if len(holes - {None}) == 2:
        return 0
    old_corners = (origins >= 0)[second.faces].sum(1)
    stitched, fresh = np.mean(old_corners % 3 > 0), np.mean(old_corners == 0)
    collapsed = stitched > 0 and _only_collapsed(first, second, pose, origins)
    may_tear = collapsed and None in holes and fresh < FRESH_PER_STITCHED * stitched
    most_torn = min(TORN_PER_STITCHED * stitched, MOST_TORN)
    if may_tear and _share_astray(first, second, pose) <= most_torn:
        return TORN_LIMIT
    if len(second.faces) > FEWER_FACES * len(first.faces):
        return 0
    if first.euler_number is None and stitched >= WELL_STITCHED:
        return OPEN_LIMIT
    return WATERTIGHT_LIMIT * collapsed


def _only_collapsed(first: Surface, second: Surface, pose: np.ndarray, origins: np.ndarray) -> bool:
    kept, survived = origins >= 0, np.isin(np.arange(len(first.vertices)), origins)
    if _changed_beside(second, kept) > NEW_PER_LOST * _changed_beside(first, survived):
        return False
    is_off = gaps_to(first, moved(pose, second.vertices)) > ON_SURFACE
    area_off = second.shares[is_off[second.faces].all(1)].sum()
    return is_off[~kept].mean() <= MOST_VERTICES_OFF and area_off <= MOST_AREA_OFF


def _changed_beside(surface: Surface, unchanged: np.ndarray) -> int:
    """The other vertices of the connected parts that have an unchanged one."""
    ends = surface.faces[:, [0, 1, 1, 2]].reshape(-1, 2).T
    edges = sparse.coo_array((np.ones(ends.shape[1]), ends), shape=(len(unchanged),) * 2)
    _, parts = sparse.csgraph.connected_components(edges, directed=False)
    return int((~unchanged & np.isin(parts, parts[unchanged])).sum())


def _share_astray(first: Surface, second: Surface, pose: np.ndarray) -> float:
    """The larger share of either surface that lies far from the other, by its faces' centres."""
    added = gaps_to(first, moved(pose, second.corners.mean(1)))
    lost = gaps_to(second, moved(inverse(pose), first.corners.mean(1))) * factor_of(pose)
    return max(second.shares[added > OPEN_LIMIT].sum(), first.shares[lost > OPEN_LIMIT].sum())
