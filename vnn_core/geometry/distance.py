"""Exact distances to a set of triangles, and how much of them tessellation cannot explain.

A facet stands for a curved surface that passes through its corners, and elsewhere lies within its
sag. A point's excess is the distance that is left when the sags of both meshes are taken off.
"""

from typing import NamedTuple

import numpy as np

from vnn_core.kernels import helper, loose_kernel, on_stack
from vnn_core.kernels.points import Point, Triangle, apart, cross, dot, minus, point_at

LEAF_TRIANGLES = 4
MAX_DEPTH = 128
NO_GAP = 1e-12  # squared: nothing nearer is worth looking for
SAG_SLOPE = 0.4  # how fast a curved surface can leave a facet, from one of its corners
SAG_AT_CORNERS = 0.1  # of the sag, since two meshes are never laid on each other perfectly
CLEARLY_LESS = 0.8  # of the best pose's excess, for another to replace it

new_stack = on_stack(np.int64, MAX_DEPTH)


class Tree(NamedTuple):
    """Nested boxes. Node n has children 2n and 2n + 1; the leaves share the triangles evenly."""

    corners: np.ndarray  # (F, 3, 3), in the leaves' order
    sags: np.ndarray  # (F,), likewise
    boxes: np.ndarray  # (nodes, 2, 3)
    node_sags: np.ndarray  # the largest below each node
    faces: np.ndarray  # the triangles' own numbers


def build_tree(corners: np.ndarray, sags: np.ndarray) -> Tree:
    leaves = 1 << ((len(corners) - 1) // LEAF_TRIANGLES).bit_length()
    centres, order = corners.mean(1), np.arange(len(corners))
    for level in range(leaves.bit_length() - 1):
        bounds = np.arange((1 << level) + 1) * len(corners) >> level
        node, placed = np.repeat(np.arange(1 << level), np.diff(bounds)), centres[order]
        low = np.minimum.reduceat(placed, bounds[:-1])
        spans = np.maximum.reduceat(placed, bounds[:-1]) - low
        along = (placed - low[node])[np.arange(len(node)), spans.argmax(1)[node]]
        order = order[np.argsort(node + along / (2 * spans.max() + 1))]
    corners, sags, starts = corners[order], sags[order], np.arange(leaves) * len(corners) // leaves
    low = _by_node(np.minimum, corners.reshape(-1, 3), 3 * starts)
    high = _by_node(np.maximum, corners.reshape(-1, 3), 3 * starts)
    boxes = np.stack([low, high], axis=1)
    return Tree(corners, sags, boxes, _by_node(np.maximum, sags, starts), order)


def _by_node(extreme: np.ufunc, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    levels = [extreme.reduceat(values, starts)]
    while len(levels[-1]) > 1:
        levels.append(extreme(levels[-1][::2], levels[-1][1::2]))
    return np.concatenate([levels[-1], *reversed(levels)])


def closest(tree: Tree, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vector from each point to the nearest of the tree's triangles, and that triangle."""
    offsets, triangles = np.empty_like(points), np.empty(len(points), np.int64)
    _find_closest(tree, points, offsets, triangles)
    return offsets, triangles


@loose_kernel
def _find_closest(
    tree: Tree, points: np.ndarray, offsets: np.ndarray, triangles: np.ndarray
) -> None:
    triangle = len(tree.corners) - 1
    for row in range(len(points)):
        point = point_at(points, row)
        triangle = _nearest(tree, point, triangle)
        triangles[row] = tree.faces[triangle]
        offset = _offset(_at(tree.corners, triangle), point)
        offsets[row, 0], offsets[row, 1], offsets[row, 2] = offset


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
        if _gap(_at(other.corners, triangle), placed) > min(worst, limit) ** 2:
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
    nearest = _nearest(other, placed, guess)
    distance = np.sqrt(_gap(_at(other.corners, nearest), placed))
    excess = distance - _sag_at(other, nearest, placed)
    if excess > limit:
        excess = _past_sags(other, placed, excess) + _past_sags(own, point, 0.0)
    return distance, excess, nearest


@helper
def _past_sags(tree: Tree, point: Point, best: float) -> float:
    """The least distance to a triangle less its sag, if that is below `best`."""
    count, leaves = len(tree.corners), len(tree.boxes) // 2
    stack = new_stack()
    stack[0], size = 1, 1
    while size:
        size -= 1
        node = stack[size]
        if np.sqrt(_box_gap(tree.boxes, node, point)) - tree.node_sags[node] >= best:
            continue
        if node < leaves:
            stack[size], stack[size + 1] = 2 * node, 2 * node + 1
            size += 2
            continue
        leaf = node - leaves
        for triangle in range(leaf * count // leaves, (leaf + 1) * count // leaves):
            distance = np.sqrt(_gap(_at(tree.corners, triangle), point))
            if distance - tree.sags[triangle] < best:
                best = min(best, distance - _sag_at(tree, triangle, point))
    return best


@helper
def _sag_at(tree: Tree, triangle: int, point: Point) -> float:
    a, b, c = _at(tree.corners, triangle)
    foot = minus(point, minus((0.0, 0.0, 0.0), _offset((a, b, c), point)))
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


@helper
def _nearest(tree: Tree, point: Point, guess: int) -> int:
    corners, boxes = tree.corners, tree.boxes
    best, leaves = _gap(_at(corners, guess), point), len(boxes) // 2
    stack = new_stack()
    stack[0], size = 1, 1
    while size:
        size -= 1
        node = stack[size]
        if _box_gap(boxes, node, point) >= best - NO_GAP:
            continue
        if node < leaves:
            swap = _box_gap(boxes, 2 * node + 1, point) < _box_gap(boxes, 2 * node, point)
            stack[size], stack[size + 1] = 2 * node + 1 - swap, 2 * node + swap
            size += 2
            continue
        leaf = node - leaves
        for triangle in range(leaf * len(corners) // leaves, (leaf + 1) * len(corners) // leaves):
            gap = _gap(_at(corners, triangle), point)
            if gap < best:
                best, guess = gap, triangle
    return guess


@helper
def _box_gap(boxes: np.ndarray, node: int, point: Point) -> float:
    gap = 0.0
    for axis in range(3):
        outside = max(boxes[node, 0, axis] - point[axis], point[axis] - boxes[node, 1, axis])
        gap += max(outside, 0.0) ** 2
    return gap


@helper
def _gap(triangle: Triangle, point: Point) -> float:
    """The squared distance to one triangle."""
    offset = _offset(triangle, point)
    return dot(offset, offset)


@helper
def _offset(triangle: Triangle, point: Point) -> Point:
    a, b, c = minus(triangle[0], point), minus(triangle[1], point), minus(triangle[2], point)
    normal = cross(minus(b, a), minus(c, a))
    if min(dot(cross(a, b), normal), dot(cross(b, c), normal), dot(cross(c, a), normal)) > 0:
        return _towards((0.0, 0.0, 0.0), normal, dot(a, normal) / dot(normal, normal))
    best = _on_edge(a, b)
    for other in (_on_edge(b, c), _on_edge(c, a)):
        if dot(other, other) < dot(best, best):
            best = other
    return best


@helper
def _on_edge(a: Point, b: Point) -> Point:
    """The point of an edge that is nearest to the origin."""
    along = minus(b, a)
    return _towards(a, b, min(max(-dot(a, along) / max(dot(along, along), 1e-300), 0.0), 1.0))


@helper
def _at(corners: np.ndarray, row: int) -> Triangle:
    triangle = corners[row]
    return point_at(triangle, 0), point_at(triangle, 1), point_at(triangle, 2)


@helper
def _towards(a: Point, b: Point, share: float) -> Point:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])
