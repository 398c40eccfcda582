"""Exact distances from points and from triangles to a set of triangles."""

from typing import NamedTuple

import numba
import numpy as np

from vnn_core.kernels import compiled

LEAF_TRIANGLES = 4
MAX_DEPTH = 128
NO_GAP = 1e-12  # squared: nothing nearer is worth looking for

Point = tuple[float, float, float]
Triangle = tuple[Point, Point, Point]

kernel = compiled(error_model="numpy", fastmath=True)
inlined = numba.njit(inline="always")


class Tree(NamedTuple):
    """Nested boxes. Node n has children 2n and 2n + 1; the leaves share the triangles evenly."""

    corners: np.ndarray  # (F, 3, 3), in the leaves' order
    boxes: np.ndarray  # (nodes, 2, 3)


def build_tree(corners: np.ndarray) -> Tree:
    leaves = 1 << ((len(corners) - 1) // LEAF_TRIANGLES).bit_length()
    centres, order = corners.mean(1), np.arange(len(corners))
    for level in range(leaves.bit_length() - 1):
        bounds = np.arange((1 << level) + 1) * len(corners) >> level
        node, placed = np.repeat(np.arange(1 << level), np.diff(bounds)), centres[order]
        low = np.minimum.reduceat(placed, bounds[:-1])
        spans = np.maximum.reduceat(placed, bounds[:-1]) - low
        along = (placed - low[node])[np.arange(len(node)), spans.argmax(1)[node]]
        order = order[np.argsort(node + along / (2 * spans.max() + 1))]
    corners, boxes = corners[order], np.zeros((2 * leaves, 2, 3))
    starts = 3 * (np.arange(leaves) * len(corners) // leaves)
    for side, extreme in enumerate((np.minimum, np.maximum)):
        row = extreme.reduceat(corners.reshape(-1, 3), starts)
        while len(row):
            boxes[len(row) : 2 * len(row), side] = row
            row = extreme(row[:-1:2], row[1::2])
    return Tree(corners, boxes)


@kernel
def closest(tree: Tree, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vector from each point to the nearest of the tree's triangles, and that triangle."""
    offsets, triangles = np.empty_like(points), np.empty(len(points), np.int64)
    stack, triangle = np.empty(MAX_DEPTH, np.int64), len(tree.corners) - 1
    for row in range(len(points)):
        point = points[row, 0], points[row, 1], points[row, 2]
        triangles[row] = triangle = _nearest(tree, point, triangle, stack)
        offset = _offset(_at(tree.corners, triangle), point)
        offsets[row, 0], offsets[row, 1], offsets[row, 2] = offset
    return offsets, triangles


@kernel
def farthest(tree: Tree, corners: np.ndarray, limit: float) -> float:
    """The largest distance found from other triangles to the tree's. Stops once past `limit`.

    Each triangle is halved until all of it is known to be within the limit, or its pieces are
    smaller than a quarter of the limit. So no small feature can hide between samples.
    """
    stack, triangle, worst = np.empty(MAX_DEPTH, np.int64), len(tree.corners) - 1, 0.0
    pieces = [_at(corners, face) for face in range(0)]  # empty, and typed for numba
    for face in range(len(corners)):
        pieces.append(_at(corners, face))
        while pieces:
            a, b, c = pieces.pop()
            centre = _towards(_towards(a, b, 1 / 2), c, 1 / 3)
            triangle = _nearest(tree, centre, triangle, stack)
            near = _at(tree.corners, triangle)
            distance = np.sqrt(_gap(near, centre))
            worst = max(worst, distance)
            if worst > limit:
                return worst
            reach = np.sqrt(max(_apart(a, centre), _apart(b, centre), _apart(c, centre)))
            if reach <= max(limit - distance, limit / 4):
                continue
            # The distance to one triangle is convex, so a piece's corners bound it.
            if max(_gap(near, a), _gap(near, b), _gap(near, c)) <= limit**2:
                continue
            for _ in range(2):
                if _apart(a, b) < max(_apart(b, c), _apart(c, a)):
                    a, b, c = b, c, a
            middle = _towards(a, b, 1 / 2)
            pieces.append((a, middle, c))
            pieces.append((middle, b, c))
    return worst


@kernel
def _nearest(tree: Tree, point: Point, guess: int, stack: np.ndarray) -> int:
    corners, boxes = tree
    best, leaves = _gap(_at(corners, guess), point), len(boxes) // 2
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


@inlined
def _box_gap(boxes: np.ndarray, node: int, point: Point) -> float:
    gap = 0.0
    for axis in range(3):
        gap += max(boxes[node, 0, axis] - point[axis], point[axis] - boxes[node, 1, axis], 0.0) ** 2
    return gap


@kernel
def _gap(triangle: Triangle, point: Point) -> float:
    """The squared distance to one triangle."""
    offset = _offset(triangle, point)
    return _dot(offset, offset)


@kernel
def _offset(triangle: Triangle, point: Point) -> Point:
    a, b, c = _minus(triangle[0], point), _minus(triangle[1], point), _minus(triangle[2], point)
    normal = _cross(_minus(b, a), _minus(c, a))
    if min(_dot(_cross(a, b), normal), _dot(_cross(b, c), normal), _dot(_cross(c, a), normal)) > 0:
        return _towards((0.0, 0.0, 0.0), normal, _dot(a, normal) / _dot(normal, normal))
    best = _on_edge(a, b)
    for other in (_on_edge(b, c), _on_edge(c, a)):
        if _dot(other, other) < _dot(best, best):
            best = other
    return best


@kernel
def _on_edge(a: Point, b: Point) -> Point:
    """The point of an edge that is nearest to the origin."""
    along = _minus(b, a)
    return _towards(a, b, min(max(-_dot(a, along) / max(_dot(along, along), 1e-300), 0.0), 1.0))


@inlined
def _at(corners: np.ndarray, row: int) -> Triangle:
    return (
        (corners[row, 0, 0], corners[row, 0, 1], corners[row, 0, 2]),
        (corners[row, 1, 0], corners[row, 1, 1], corners[row, 1, 2]),
        (corners[row, 2, 0], corners[row, 2, 1], corners[row, 2, 2]),
    )


@kernel
def _towards(a: Point, b: Point, share: float) -> Point:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])


@kernel
def _apart(a: Point, b: Point) -> float:
    return _dot(_minus(a, b), _minus(a, b))


@kernel
def _minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def _dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
