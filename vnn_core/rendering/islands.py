"""Each face's patch of its picture. A lookup stays in it, so that atlases do not bleed."""

import numpy as np

from vnn_core.kernels import inlined, kernel
from vnn_core.rendering.triangles import stirred


def island_boxes(
    vertices: np.ndarray, faces: np.ndarray, uv: np.ndarray, picture_of: np.ndarray
) -> np.ndarray:
    """(F, 2, 2): the least and most u and v among all faces that are joined to each.

    Faces are joined where they share a corner's place, uv and picture.
    """
    slots = 4 << len(faces).bit_length()
    digests, owners = np.zeros(slots, np.uint64), np.empty(slots, np.int32)
    parents, boxes = np.arange(len(faces)), np.empty((len(faces), 2, 2), np.float32)
    _join(vertices.view(np.uint32), faces, uv.view(np.uint32), picture_of, digests, owners, parents)
    _bound(uv, parents, boxes)
    return boxes.take(parents, axis=0)


@kernel
def _join(
    places: np.ndarray,
    faces: np.ndarray,
    coordinates: np.ndarray,
    picture_of: np.ndarray,
    digests: np.ndarray,
    owners: np.ndarray,
    parents: np.ndarray,
) -> None:
    for face in range(len(faces)):
        for corner in range(3 if picture_of[face] >= 0 else 0):
            digest = np.uint64(picture_of[face] + 1)
            for axis in range(3):
                digest = stirred(digest, places[faces[face, corner], axis])
            for axis in range(2):
                digest = stirred(digest, coordinates[face, corner, axis])
            slot = np.int64(digest) & (len(digests) - 1)
            while digests[slot] and digests[slot] != digest:
                slot = (slot + 1) & (len(digests) - 1)
            if digests[slot]:
                ours, theirs = _root(parents, face), _root(parents, np.int64(owners[slot]))
                parents[max(ours, theirs)] = min(ours, theirs)
            digests[slot], owners[slot] = digest, face


@kernel
def _bound(uv: np.ndarray, parents: np.ndarray, boxes: np.ndarray) -> None:
    """Make each face's parent the first face of its island, and give that one the box."""
    for face in range(len(parents)):
        root = parents[face] = parents[parents[face]]
        for axis in range(2):
            if root == face:
                boxes[root, axis, 0] = boxes[root, axis, 1] = uv[face, 0, axis]
            for corner in range(3):
                boxes[root, axis, 0] = min(boxes[root, axis, 0], uv[face, corner, axis])
                boxes[root, axis, 1] = max(boxes[root, axis, 1], uv[face, corner, axis])


@inlined
def _root(parents: np.ndarray, face: int) -> int:
    while parents[face] != face:
        parents[face] = parents[parents[face]]
        face = parents[face]
    return face
