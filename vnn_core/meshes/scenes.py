"""Flattens a scene graph, with its transforms and instancing, into one mesh."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, TypeVar

import numpy as np

from vnn_core.axes import Axis
from vnn_core.errors import Refused
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.mesh import Mesh, checked_indices, checked_mesh

Node = TypeVar("Node", bound=Hashable)

IDENTITY = np.eye(4)


class Part(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray
    placements: np.ndarray  # (instances, 4, 4), for column vectors


def placements(
    root: Node, children_of: Callable[[Node], Iterable[tuple[Node, np.ndarray]]]
) -> dict[Node, np.ndarray]:
    """The world matrices of every node under `root`, one for each path that reaches it.

    Paths are counted before any is followed: a few nested nodes can describe billions.
    """
    children: dict[Node, list[tuple[Node, np.ndarray]]] = {}
    links = 0
    graph, pending = TopologicalSorter[Node]({root: ()}), [root]
    while pending:
        if (node := pending.pop()) not in children:
            children[node] = []
            for child, matrix in children_of(node):
                check_counts(instances=(links := links + 1))
                children[node].append((child, matrix))
                graph.add(child, node)
                pending.append(child)
    try:
        order = list(graph.static_order())
    except CycleError:
        raise Refused("malformed: a node of the scene contains itself") from None

    paths, total = Counter({root: 1}), 0
    for node in order:
        total += paths[node]
        check_counts(instances=total)
        for child, _ in children[node]:
            paths[child] += paths[node]

    placed, arriving = {}, defaultdict(list, {root: [IDENTITY[None]]})
    for node in order:
        placed[node] = np.concatenate(arriving.pop(node))
        for child, matrix in children[node]:
            arriving[child].append(placed[node] @ matrix)
    return placed


def assemble(parts: Iterable[Part], up: Axis | None) -> Mesh:
    """One mesh of every instance of every part. Counts them all before it copies any."""
    kept, vertex_count, face_count, any_points = [], 0, 0, False
    for vertices, faces, matrices in parts:
        any_points |= len(vertices) > 0
        face_count += len(faces) * len(matrices)
        check_counts(triangles=face_count)
        faces = checked_indices(faces, len(vertices))
        if len(vertices) > faces.size:  # a few faces of a list of vertices that parts share
            vertices = vertices[faces.ravel()]
            faces = np.arange(faces.size, dtype=np.int32).reshape(-1, 3)
        vertex_count += len(vertices) * len(matrices)
        kept.append(Part(vertices, faces, matrices))
    if not face_count:
        raise Refused("no faces (point cloud or lines)" if any_points else "no faces")
    if len(kept) == 1 and np.array_equal(kept[0].placements, IDENTITY[None]):
        return checked_mesh(kept[0].vertices, kept[0].faces, up)

    all_vertices, all_faces = np.empty((vertex_count, 3)), np.empty((face_count, 3), np.int32)
    vertex_at = face_at = 0
    for vertices, faces, matrices in kept:
        copies = len(matrices)
        moved = all_vertices[vertex_at:][: copies * len(vertices)].reshape(copies, len(vertices), 3)
        np.matmul(vertices, matrices[:, :3, :3].transpose(0, 2, 1), out=moved)
        moved += matrices[:, None, :3, 3]
        firsts = vertex_at + len(vertices) * np.arange(copies, dtype=np.int32)
        renumbered = all_faces[face_at:][: copies * len(faces)].reshape(copies, len(faces), 3)
        np.add(faces, firsts[:, None, None], out=renumbered)
        vertex_at += copies * len(vertices)
        face_at += copies * len(faces)
    return checked_mesh(all_vertices, all_faces, up)


def affine(
    translation: np.ndarray | tuple = (0, 0, 0),
    rotation: np.ndarray | tuple = (0, 0, 0, 1),
    scale: np.ndarray | tuple = (1, 1, 1),
) -> np.ndarray:
    """Matrices that scale, turn by a quaternion (x, y, z, w), then move. Takes stacks too."""
    shift, quaternion, stretch = (np.asarray(v, float) for v in (translation, rotation, scale))
    x, y, z, w = (quaternion / np.linalg.norm(quaternion, axis=-1, keepdims=True)).T
    half_columns = [
        [0.5 - y * y - z * z, x * y + z * w, x * z - y * w],
        [x * y - z * w, 0.5 - x * x - z * z, y * z + x * w],
        [x * z + y * w, y * z - x * w, 0.5 - x * x - y * y],
    ]
    linear = 2 * np.array(half_columns).T * stretch[..., None, :]
    matrix = np.zeros((*np.broadcast_shapes(linear.shape[:-2], shift.shape[:-1]), 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = linear, shift, 1
    return matrix
