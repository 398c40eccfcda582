"""The signs that one mesh was made from another by collapsing edges.

That leaves stitched faces, which join old vertices to new ones; removing a part does not. And it
makes at most one new vertex for two that it takes, on the surface; moving or replacing a part
does not. Faces that are wholly new lie scattered among the stitched ones; a redrawn panel's do not.
"""

import numpy as np
from scipy import sparse

from vnn_core.duplicates.poses import gaps_to, kept_vertices, moved, moved_back
from vnn_core.duplicates.surface import Surface

# A simplifier keeps close to a watertight surface, but eats into the borders of any other.
WATERTIGHT_LIMIT, OPEN_LIMIT, TORN_LIMIT = 0.04, 0.1, 2
WELL_STITCHED = 0.08  # of the faces
NEW_PER_LOST = 0.5
FRESH_PER_STITCHED = 3  # faces with no old vertex
FEWEST_FACES = 0.2  # of the first mesh's; with fewer, what the two share is a part, not the whole
ON_SURFACE = 0.03
MOST_VERTICES_OFF, MOST_AREA_OFF = 0.3, 0.01  # of the new ones; of faces with all corners off
TORN_PER_STITCHED, MOST_TORN = 0.75, 1 / 3  # shares of the area that lies beyond `OPEN_LIMIT`


def simplified_limit(first: Surface, second: Surface, pose: np.ndarray, coarser: bool) -> float:
    """How far the second surface may stray from the first; 0 if it shows no such signs."""
    origins = kept_vertices(first.vertex_tree, moved(pose, second.vertices))
    old_corners = (origins >= 0)[second.faces].sum(1)
    stitched, fresh = np.mean(old_corners % 3 > 0), np.mean(old_corners == 0)
    scattered = fresh < FRESH_PER_STITCHED * stitched
    may_tear = None in (first.euler_number, second.euler_number)
    in_reach = FEWEST_FACES <= len(second.faces) / len(first.faces) < 1
    if may_tear and in_reach and scattered and _only_collapsed(first, second, pose, origins):
        torn = _share_astray(first, second, pose)
        if torn <= min(TORN_PER_STITCHED * stitched, MOST_TORN):
            return TORN_LIMIT
    if not coarser or stitched < WELL_STITCHED:
        return 0
    return OPEN_LIMIT if first.euler_number is None else WATERTIGHT_LIMIT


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
    lost = gaps_to(second, moved_back(pose, first.corners.mean(1))) * np.linalg.norm(pose[0, :3])
    return max(second.shares[added > OPEN_LIMIT].sum(), first.shares[lost > OPEN_LIMIT].sum())
