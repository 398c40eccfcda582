"""Which vertices and faces are one, and which faces meet. In linear time."""

import numpy as np

from vnn_core.kernels import compiled


def welded(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each position once and each face once, in their first winding; and how many are solid.

    The others come last. They were there in both windings, as where two bodies touch.
    """
    bits = (vertices + np.float32(0)).view(np.int32)  # -0.0 becomes 0.0
    faces = first_equal(bits).take(faces)
    a, b, c = faces.T
    windings = np.sign(b - a) * np.sign(c - b) * np.sign(c - a)
    least, most = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    first = first_equal(np.column_stack([least, a + b + c, most]))
    kept = (first == np.arange(len(faces))) & (windings != 0)
    is_solid = np.bincount(first, windings, len(faces)) != 0
    solid = faces.compress(kept & is_solid, axis=0)
    faces = np.vstack([solid, faces.compress(kept & ~is_solid, axis=0)])
    used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
    return (
        vertices.compress(used, axis=0),
        (np.cumsum(used, dtype=np.int32) - 1).take(faces),
        len(solid) or len(faces),
    )


def neighbours(faces: np.ndarray) -> np.ndarray:
    """(F, 3): the face beyond the edge from each corner to the next; -1 unless exactly one is."""
    following = np.roll(faces, -1, axis=1)
    ends = np.stack([np.minimum(faces, following), np.maximum(faces, following)], axis=-1)
    return _paired(first_equal(ends.reshape(-1, 2))).reshape(-1, 3)


@compiled()
def _paired(first: np.ndarray) -> np.ndarray:
    uses, beyond = np.zeros(len(first), np.int32), np.full(len(first), -1, np.int32)
    for edge in first:
        uses[edge] += 1
    for edge in range(len(first)):
        if first[edge] != edge and uses[first[edge]] == 2:
            beyond[edge], beyond[first[edge]] = first[edge] // 3, edge // 3
    return beyond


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
