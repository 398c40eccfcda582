"""Which vertices and faces are one, and which faces meet. In linear time."""

import numpy as np

from vnn_core.kernels import compiled


def welded(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each position once and each face once, in their first order and winding."""
    bits = (vertices + np.float32(0)).view(np.int32)  # -0.0 becomes 0.0
    faces = first_equal(bits)[faces]
    ordered = np.sort(faces)
    is_first = first_equal(ordered) == np.arange(len(faces))
    faces = faces[is_first & (ordered[:, 0] < ordered[:, 1]) & (ordered[:, 1] < ordered[:, 2])]
    used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
    return vertices[used], (np.cumsum(used, dtype=np.int32) - 1)[faces]


def neighbours(faces: np.ndarray) -> np.ndarray:
    """(F, 3): the face beyond the edge from each corner to the next; -1 unless exactly one is."""
    following = faces[:, [1, 2, 0]]
    ends = np.stack([np.minimum(faces, following), np.maximum(faces, following)], axis=-1)
    first = first_equal(ends.reshape(-1, 2))
    second = np.flatnonzero((first != np.arange(len(first))) & (np.bincount(first)[first] == 2))
    beyond = np.full(len(first), -1)
    beyond[second], beyond[first[second]] = first[second] // 3, second // 3
    return beyond.reshape(-1, 3)


def first_equal(rows: np.ndarray) -> np.ndarray:
    """For each row of int32, the first row that equals it."""
    slots = np.full(2 << len(rows).bit_length(), -1, np.int32)
    first = np.empty(len(rows), np.int32)
    _hash_rows(np.require(rows, np.int32, ("C", "W")), slots, first)
    return first


@compiled()
def _hash_rows(rows: np.ndarray, slots: np.ndarray, first: np.ndarray) -> None:
    for row in range(len(rows)):
        code = 0
        for column in range(rows.shape[1]):
            code = (code ^ rows[row, column]) * 0x2545F4914F6CDD1D
            code ^= code >> 32
        while True:
            code &= len(slots) - 1
            if slots[code] < 0:
                slots[code] = row
            is_equal = True
            for column in range(rows.shape[1]):
                is_equal &= rows[slots[code], column] == rows[row, column]
            if is_equal:
                first[row] = slots[code]
                break
            code += 1
