"""How much of the distance between two meshes their tessellation cannot explain.

A facet stands for a curved surface that passes through its corners, and elsewhere lies within its
sag. A point's excess is the distance that is left when the sags of both meshes are taken off.
"""

import numpy as np

from vnn_core.geometry.distance import (
    Tree,
    box_gap,
    leaf_span,
    nearest_triangle,
    new_stack,
    offset_to,
    triangle_at,
    triangle_gap,
)
from vnn_core.kernels import helper, loose_kernel
from vnn_core.kernels.points import Point, apart, minus, point_at

SAG_SLOPE = 0.4  # how fast a curved surface can leave a facet, from one of its corners
SAG_AT_CORNERS = 0.1  # of the sag, since two meshes are never laid on each other perfectly
CLEARLY_LESS = 0.8  # of the best pose's excess, for another to replace it


def strays(
    own: Tree, other: Tree, points: np.ndarray, pose: np.ndarray, limit: float, most: int
) -> tuple[float, np.ndarray]:
    """The largest distance of one mesh's points from another, and each point's excess.

    An excess is exact only above `limit`. Stops when `most` points are above it.
    """
    found = np.zeros(len(points))
    return _find_strays(own, other, points, pose, limit, most, found), found


@loose_kernel
def _find_strays(
    own: Tree,
    other: Tree,
    points: np.ndarray,
    pose: np.ndarray,
    limit: float,
    most: int,
    excesses: np.ndarray,
) -> float:
    worst, triangle = 0.0, len(other.corners) - 1
    for row in range(len(points)):
        point = point_at(points, row)
        placed = _moved(pose, point)
        if triangle_gap(triangle_at(other.corners, triangle), placed) > min(worst, limit) ** 2:
            distance, excesses[row], triangle = _excess(own, other, point, placed, triangle, limit)
            worst = max(worst, distance)
            most -= excesses[row] > limit
            if not most:
                break
    return worst


def excesses(
    own: Tree, other: Tree, points: np.ndarray, pose: np.ndarray, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Every point's distance and excess."""
    distances, found = np.empty(len(points)), np.empty(len(points))
    _find_excesses(own, other, points, pose, limit, distances, found)
    return distances, found


@loose_kernel
def _find_excesses(
    own: Tree,
    other: Tree,
    points: np.ndarray,
    pose: np.ndarray,
    limit: float,
    distances: np.ndarray,
    found: np.ndarray,
) -> None:
    triangle = len(other.corners) - 1
    for row in range(len(points)):
        point = point_at(points, row)
        distances[row], found[row], triangle = _excess(
            own, other, point, _moved(pose, point), triangle, limit
        )


def best_pose(
    trees: tuple[Tree, Tree],
    probes: np.ndarray,
    owners: np.ndarray,
    poses: np.ndarray,
    enough: float,
    bound: float,
) -> tuple[int, float]:
    """The pose with the least largest excess, if one is below `bound`, or else -1; and that excess.

    `poses[n, owner]` lays a probe of that tree on the other. A probe that rules out one pose is
    the first to be tried on the next, so most poses cost a single look.
    """
    order, guesses = np.arange(len(probes)), np.zeros(len(probes), np.int64)
    return _try_poses(trees, probes, owners, poses, enough, bound, order, guesses)


@loose_kernel
def _try_poses(
    trees: tuple[Tree, Tree],
    probes: np.ndarray,
    owners: np.ndarray,
    poses: np.ndarray,
    enough: float,
    bound: float,
    order: np.ndarray,
    guesses: np.ndarray,
) -> tuple[int, float]:
    best, least = -1, bound
    for pose in range(len(poses)):
        worst = enough
        for place in range(len(order)):
            row = order[place]
            owner, point = owners[row], point_at(probes, row)
            placed = _moved(poses[pose, owner], point)
            _, excess, guesses[row] = _excess(
                trees[owner], trees[1 - owner], point, placed, guesses[row], worst
            )
            worst = max(worst, excess)
            if worst >= bound:
                for later in range(place, 0, -1):
                    order[later] = order[later - 1]
                order[0] = row
                break
        else:
            best, least, bound = pose, worst, CLEARLY_LESS * worst
            if bound <= enough:
                break
    return best, least


@helper
def _excess(
    own: Tree, other: Tree, point: Point, placed: Point, guess: int, limit: float
) -> tuple[float, float, int]:
    """The distance, the excess if that is above `limit`, and the nearest triangle."""
    nearest = nearest_triangle(other, placed, guess)
    distance = np.sqrt(triangle_gap(triangle_at(other.corners, nearest), placed))
    excess = distance - _sag_at(other, nearest, placed)
    if excess > limit:
        excess = _past_sags(other, placed, excess) + _past_sags(own, point, 0.0)
    return distance, excess, nearest


@helper
def _past_sags(tree: Tree, point: Point, best: float) -> float:
    """The least distance to a triangle less its sag, if that is below `best`."""
    leaves, stack = len(tree.boxes) // 2, new_stack()
    stack[0], size = 1, 1
    while size:
        size -= 1
        node = stack[size]
        if np.sqrt(box_gap(tree.boxes, node, point)) - tree.node_sags[node] >= best:
            continue
        if node < leaves:
            stack[size], stack[size + 1] = 2 * node, 2 * node + 1
            size += 2
            continue
        first, end = leaf_span(tree, node)
        for triangle in range(first, end):
            distance = np.sqrt(triangle_gap(triangle_at(tree.corners, triangle), point))
            if distance - tree.sags[triangle] < best:
                best = min(best, distance - _sag_at(tree, triangle, point))
    return best


@helper
def _sag_at(tree: Tree, triangle: int, point: Point) -> float:
    a, b, c = triangle_at(tree.corners, triangle)
    foot = minus(point, minus((0.0, 0.0, 0.0), offset_to((a, b, c), point)))
    from_corner = min(min(apart(a, foot), apart(b, foot)), apart(c, foot))
    sag = tree.sags[triangle]
    return min(sag, SAG_AT_CORNERS * sag + SAG_SLOPE * from_corner)


@helper
def _moved(pose: np.ndarray, p: Point) -> Point:
    return (
        pose[0, 0] * p[0] + pose[0, 1] * p[1] + pose[0, 2] * p[2] + pose[0, 3],
        pose[1, 0] * p[0] + pose[1, 1] * p[1] + pose[1, 2] * p[2] + pose[1, 3],
        pose[2, 0] * p[0] + pose[2, 1] * p[1] + pose[2, 2] * p[2] + pose[2, 3],
    )
