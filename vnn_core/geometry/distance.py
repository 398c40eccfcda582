"""Exact distances to a set of triangles."""

from typing import NamedTuple

import numpy as np

from vnn_core.kernels import helper, inlined, loose_kernel, on_stack
from vnn_core.kernels.points import Point, Triangle, cross, dot, minus, point_at

LEAF_TRIANGLES = 4
MAX_DEPTH = 128
NO_GAP = 1e-12  # squared: nothing nearer is worth looking for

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
        triangle = nearest_triangle(tree, point, triangle)
        triangles[row] = tree.faces[triangle]
        offset = offset_to(triangle_at(tree.corners, triangle), point)
        offsets[row, 0], offsets[row, 1], offsets[row, 2] = offset


@helper
def nearest_triangle(tree: Tree, point: Point, guess: int) -> int:
    corners, boxes = tree.corners, tree.boxes
    best, leaves = triangle_gap(triangle_at(corners, guess), point), len(boxes) // 2
    stack = new_stack()
    stack[0], size = 1, 1
    while size:
        size -= 1
        node = stack[size]
        if box_gap(boxes, node, point) >= best - NO_GAP:
            continue
        if node < leaves:
            swap = box_gap(boxes, 2 * node + 1, point) < box_gap(boxes, 2 * node, point)
            stack[size], stack[size + 1] = 2 * node + 1 - swap, 2 * node + swap
            size += 2
            continue
        first, end = leaf_span(tree, node)
        for triangle in range(first, end):
            gap = triangle_gap(triangle_at(corners, triangle), point)
            if gap < best:
                best, guess = gap, triangle
    return guess


@inlined
def leaf_span(tree: Tree, node: int) -> tuple[int, int]:
    """A leaf's first triangle, and the one after its last."""
    count, leaves = len(tree.corners), len(tree.boxes) // 2
    leaf = node - leaves
    return leaf * count // leaves, (leaf + 1) * count // leaves


@helper
def box_gap(boxes: np.ndarray, node: int, point: Point) -> float:
    """Squared."""
    gap = 0.0
    for axis in range(3):
        outside = max(boxes[node, 0, axis] - point[axis], point[axis] - boxes[node, 1, axis])
        gap += max(outside, 0.0) ** 2
    return gap


@helper
def triangle_gap(triangle: Triangle, point: Point) -> float:
    """The squared distance to one triangle."""
    offset = offset_to(triangle, point)
    return dot(offset, offset)


@helper
def offset_to(triangle: Triangle, point: Point) -> Point:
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
def triangle_at(corners: np.ndarray, row: int) -> Triangle:
    triangle = corners[row]
    return point_at(triangle, 0), point_at(triangle, 1), point_at(triangle, 2)


@helper
def _towards(a: Point, b: Point, share: float) -> Point:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])
