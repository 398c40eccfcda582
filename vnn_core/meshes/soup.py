"""Every copy of every object of a scene, as one list of triangles."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.scenes import IDENTITY, Node, Piece, placements


class Placed(NamedTuple):
    """An object, and each place where it stands."""

    name: str
    pieces: list[Piece]
    matrices: np.ndarray  # (copies, 4, 4)
    node: Node


def world(root: Node) -> dict[Node, np.ndarray]:
    """Where each node stands, parents first."""
    leaves = {one: one.matrix.reshape(-1, 4, 4) for one in root.children if not one.children}
    if len(leaves) == len(root.children):  # as in most files, and much quicker
        check_counts(instances=sum(map(len, leaves.values())))
        return {root: IDENTITY[None]} | leaves
    return placements(root, lambda node: [(child, child.matrix) for child in node.children])


def placed(nodes: list[Node]) -> list[Placed]:
    """The objects in and under these nodes. One without a name takes its parent's."""
    objects, inherited = [], dict[Node, str]()
    for node, matrices in world(Node(children=nodes)).items():
        name = node.name or inherited.get(node, "")
        for child in node.children:
            inherited.setdefault(child, name)
        if node.pieces and len(matrices):
            objects.append(Placed(name, node.pieces, matrices, node))
    return objects


def face_count(objects: Sequence[Placed]) -> int:
    """After instancing. Refused past the limit."""
    count = sum(len(piece.faces) * len(one.matrices) for one in objects for piece in one.pieces)
    check_counts(triangles=count)
    return count


def select(objects: list[Placed], chosen: np.ndarray) -> list[Placed]:
    """The objects with only the chosen faces of their `Soup`."""
    left, end = [], 0
    for one in objects:
        masks = [
            chosen[end : (end := end + len(one.matrices) * len(piece.faces))].reshape(
                len(one.matrices), len(piece.faces)
            )
            for piece in one.pieces
        ]
        alike = defaultdict(list)
        for copy, mask in enumerate(np.hstack(masks)):
            if mask.any():
                alike[mask.tobytes()].append(copy)
        for copies in alike.values():
            pieces = [
                piece if mask[copies[0]].all() else piece.only(np.flatnonzero(mask[copies[0]]))
                for piece, mask in zip(one.pieces, masks, strict=True)
            ]
            left.append(one._replace(pieces=pieces, matrices=one.matrices[copies]))
    return left


class Soup(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray  # piece after piece, and within a piece copy after copy
    copies: list[tuple[Piece, np.ndarray]]  # and whether each copy is mirrored

    @classmethod
    def of(cls, objects: Sequence[Placed]) -> Self:
        """Counts everything before it copies anything."""
        pieces = [(piece, one.matrices) for one in objects for piece in one.pieces]
        if not (total := face_count(objects)):
            has_points = any(len(piece.vertices) for piece, _ in pieces)
            raise Refused("no faces (point cloud or lines)" if has_points else "no faces")
        pieces = [(piece, matrices) for piece, matrices in pieces if len(piece.faces)]
        shared = pieces[0][0].vertices
        is_whole = len(shared) <= 3 * total and all(piece.vertices is shared for piece, _ in pieces)
        if is_whole and all(np.array_equal(one.matrices, IDENTITY[None]) for one in objects):
            copies = [(piece, np.zeros(1, np.bool_)) for piece, _ in pieces]
            lists = [piece.faces for piece, _ in pieces]
            return cls(shared, lists[0] if len(lists) == 1 else np.concatenate(lists), copies)

        copies = [(piece, np.linalg.det(matrices[:, :3, :3]) < 0) for piece, matrices in pieces]
        geometry = [(*_own_vertices(piece), matrices) for piece, matrices in pieces]
        vertex_count = sum(len(vertices) * len(matrices) for vertices, _, matrices in geometry)
        all_vertices, all_faces = np.empty((vertex_count, 3)), np.empty((total, 3), np.int32)
        vertex_at = face_at = 0
        for (vertices, faces, matrices), (_, mirrored) in zip(geometry, copies, strict=True):
            count = len(matrices)
            moved = all_vertices[vertex_at:][: count * len(vertices)].reshape(count, -1, 3)
            np.matmul(vertices, matrices[:, :3, :3].transpose(0, 2, 1), out=moved)
            moved += matrices[:, None, :3, 3]
            firsts = vertex_at + len(vertices) * np.arange(count, dtype=np.int32)
            renumbered = all_faces[face_at:][: count * len(faces)].reshape(count, -1, 3)
            np.add(faces, firsts[:, None, None], out=renumbered)
            if mirrored.any():  # so that its outside stays outside
                renumbered[mirrored] = renumbered[mirrored, :, ::-1]
            vertex_at += count * len(vertices)
            face_at += count * len(faces)
        return cls(all_vertices, all_faces, copies)

    def corners(self) -> np.ndarray:
        return self.vertices[checked_indices(self.faces, len(self.vertices))]


def _own_vertices(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
    faces = checked_indices(piece.faces, len(piece.vertices))
    if len(piece.vertices) <= faces.size:
        return piece.vertices, faces
    # A few faces of a list of vertices that pieces share.
    return piece.vertices[faces.ravel()], np.arange(faces.size, dtype=np.int32).reshape(-1, 3)
