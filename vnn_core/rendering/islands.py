"""Each face's patch of its picture. A lookup stays in it, so that atlases do not bleed."""

import numpy as np

from vnn_core.rendering.lanes import inlined, kernel
from vnn_core.rendering.triangles import stirred


@kernel
def island_boxes(
    vertices: np.ndarray, faces: np.ndarray, uv: np.ndarray, picture_of: np.ndarray
) -> np.ndarray:
    """(F, 2, 2): the least and most u and v among all faces that are joined to each.

    Faces are joined where they share a corner's place, uv and picture.
    """
    places, coordinates = vertices.view(np.uint32), uv.view(np.uint32)
    bits = int(np.log2(len(faces))) + 3
    digests, owners = np.zeros(1 << bits, np.uint64), np.empty(1 << bits, np.int32)
    parents = np.arange(len(faces))
    for face in range(len(faces)):
        for corner in range(3 if picture_of[face] >= 0 else 0):
            digest = np.uint64(picture_of[face] + 1)
            for axis in range(3):
                digest = stirred(digest, places[faces[face, corner], axis])
            for axis in range(2):
                digest = stirred(digest, coordinates[face, corner, axis])
            slot = np.int64(digest >> np.uint64(64 - bits))
            while digests[slot] and digests[slot] != digest:
                slot = (slot + 1) & (len(digests) - 1)
            if digests[slot]:
                ours, theirs = _root(parents, face), _root(parents, owners[slot])
                parents[max(ours, theirs)] = min(ours, theirs)
            digests[slot], owners[slot] = digest, face

    boxes = np.empty((len(faces), 2, 2), np.float32)
    for face in range(len(faces)):  # A root is the first face of its island.
        root = parents[face] = parents[parents[face]]
        for axis in range(2):
            if root == face:
                boxes[root, axis, 0] = boxes[root, axis, 1] = uv[face, 0, axis]
            for corner in range(3):
                boxes[root, axis, 0] = min(boxes[root, axis, 0], uv[face, corner, axis])
                boxes[root, axis, 1] = max(boxes[root, axis, 1], uv[face, corner, axis])
    for face in range(len(faces)):
        for axis in range(2):
            for end in range(2):
                boxes[face, axis, end] = boxes[parents[face], axis, end]
    return boxes


@inlined
def _root(parents: np.ndarray, face: int) -> int:
    while parents[face] != face:
        parents[face] = parents[parents[face]]
        face = parents[face]
    return face
