"""Which vertices and faces are one, and which faces meet. In linear time."""

import numpy as np

from vnn_core.kernels import compiled


def welded(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each position once and each face once, in their first winding; and how many are solid.

    The others come last. They were there in both windings, as where two bodies touch.
    """
    bits = (vertices + np.float32(0)).view(np.int32)  # -0.0 becomes 0.0
    faces = first_equal(bits)[faces]
    a, b, c = faces.T
    windings = np.sign(b - a) * np.sign(c - b) * np.sign(c - a)
    first = first_equal(np.sort(faces))
    kept = (first == np.arange(len(faces))) & (windings != 0)
    is_solid = np.bincount(first, windings, len(faces)) != 0
    solid = faces[kept & is_solid]
    faces = np.vstack([solid, faces[kept & ~is_solid]])
    used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
    return vertices[used], (np.cumsum(used, dtype=np.int32) - 1)[faces], len(solid) or len(faces)


def neighbours(faces: np.ndarray) -> np.ndarray:
    """(F, 3): the face beyond the edge from each corner to the next; -1 unless exactly one is."""
    following = faces[:, [1, 2, 0]]
    ends = np.stack([np.minimum(faces, following), np.maximum(faces, following)], axis=-1)
    first = first_equal(ends.reshape(-1, 2))
    second = np.flatnonzero((first != np.arange(len(first))) & (np.bincount(first)[first] == 2))
    beyond = np.full(len(first), -1)
    beyond[second], beyond[first[second]] = first[second] // 3, second // 3
    return beyond.reshape(-1, 3)


@compiled()
def regions(links: np.ndarray) -> np.ndarray:
    """For each row, the first of those that are joined to it. Links go both ways; -1 is none."""
    first, waiting = np.full(len(links), -1), np.empty(len(links), np.int64)
    for start in range(len(links)):
        if first[start] >= 0:
            continue
        first[start], waiting[0], size = start, start, 1
        while size:
            size -= 1
            for other in links[waiting[size]]:
                if other >= 0 and first[other] < 0:
                    first[other], waiting[size] = start, other
                    size += 1
    return first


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
