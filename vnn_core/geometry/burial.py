"""Faces that lie inside a part, where its bodies touch or overlap. An export may fuse them away."""

import numpy as np

from vnn_core.geometry.distance import Tree, leaf_span, new_stack
from vnn_core.kernels import inlined, loose_kernel
from vnn_core.kernels.points import Point, point_at

# To the corners of a tetrahedron, so that one of them is on each side of any face. They are
# uneven, so that a ray from one runs along no edge of a square part.
_STEPS = 1e-4 * np.array(
    [[1, 0.93, 1.11], [0.87, -1.07, -0.97], [-1.13, 0.89, -1.03], [-0.91, -1.17, 0.83]]
)


def buried(tree: Tree, solid_faces: int, points: np.ndarray) -> np.ndarray:
    """Which points have material all round them. The first `solid_faces` bound that material."""
    found = np.ones(len(points), np.bool_)
    for step in _STEPS:
        _rule_out(tree, solid_faces, points + step, found)
    return found


@loose_kernel
def _rule_out(tree: Tree, solid_faces: int, points: np.ndarray, inside: np.ndarray) -> None:
    for row in range(len(points)):
        if inside[row]:
            inside[row] = _winding(tree, solid_faces, point_at(points, row)) != 0


@inlined
def _winding(tree: Tree, solid_faces: int, point: Point) -> int:
    """How many more faces a ray along +x leaves by than it enters by."""
    corners, boxes, leaves = tree.corners, tree.boxes, len(tree.boxes) // 2
    (x, y, z), stack = point, new_stack()
    stack[0], size, winding = 1, 1, 0
    while size:
        size -= 1
        node = stack[size]
        crosses = boxes[node, 0, 1] <= y <= boxes[node, 1, 1] and x <= boxes[node, 1, 0]
        if not (crosses and boxes[node, 0, 2] <= z <= boxes[node, 1, 2]):
            continue
        if node < leaves:
            stack[size], stack[size + 1] = 2 * node, 2 * node + 1
            size += 2
            continue
        first, end = leaf_span(tree, node)
        for face in range(first, end):
            ahead, sides = 0.0, 0
            for corner in range(3):
                b, c = (corner + 1) % 3, (corner + 2) % 3
                weight = (corners[face, b, 1] - y) * (corners[face, c, 2] - z)
                weight -= (corners[face, b, 2] - z) * (corners[face, c, 1] - y)
                ahead += weight * (corners[face, corner, 0] - x)
                sides += 1 if weight > 0 else -1
            if abs(sides) == 3 and ahead * sides > 0 and tree.faces[face] < solid_faces:
                winding += sides // 3
    return winding
