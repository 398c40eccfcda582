"""Every copy of every object of a scene, as one list of triangles."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.scenes import IDENTITY, Piece


class Placed(NamedTuple):
    """An object, and each place where it stands."""

    name: str
    pieces: list[Piece]
    matrices: np.ndarray  # (copies, 4, 4)


class Soup(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray  # piece after piece, and within a piece copy after copy
    copies: list[tuple[Piece, np.ndarray]]  # and whether each copy is mirrored

    @classmethod
    def of(cls, objects: Sequence[Placed]) -> Self:
        """Counts everything before it copies anything."""
        placed = [(piece, one.matrices) for one in objects for piece in one.pieces]
        face_count = sum(len(piece.faces) * len(matrices) for piece, matrices in placed)
        check_counts(triangles=face_count)
        if not face_count:
            has_points = any(len(piece.vertices) for piece, _ in placed)
            raise Refused("no faces (point cloud or lines)" if has_points else "no faces")
        placed = [(piece, matrices) for piece, matrices in placed if len(piece.faces)]
        copies = [(piece, np.linalg.det(matrices[:, :3, :3]) < 0) for piece, matrices in placed]
        shared = placed[0][0].vertices
        if all(piece.vertices is shared for piece, _ in placed) and all(
            np.array_equal(one.matrices, IDENTITY[None]) for one in objects
        ):
            lists = [piece.faces for piece, _ in placed]
            return cls(shared, lists[0] if len(lists) == 1 else np.concatenate(lists), copies)

        geometry = [(*_own_vertices(piece), matrices) for piece, matrices in placed]
        vertex_count = sum(len(vertices) * len(matrices) for vertices, _, matrices in geometry)
        all_vertices, all_faces = np.empty((vertex_count, 3)), np.empty((face_count, 3), np.int32)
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


def _own_vertices(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
    faces = checked_indices(piece.faces, len(piece.vertices))
    if len(piece.vertices) <= faces.size:
        return piece.vertices, faces
    # A few faces of a list of vertices that pieces share.
    return piece.vertices[faces.ravel()], np.arange(faces.size, dtype=np.int32).reshape(-1, 3)
