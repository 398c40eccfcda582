"""Which vertices and faces are one, and which faces meet. In linear time."""

import numpy as np

from vnn_core.kernels import inlined, kernel


def welded(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each position once and each face once, in their first winding; and how many are solid.

    The others come last. They were there in both windings, as where two bodies touch.
    """
    bits = (vertices + np.float32(0)).view(np.int32)  # -0.0 becomes 0.0
    faces = first_equal(bits).take(faces)
    keys, windings = np.empty(faces.shape, np.int32), np.empty(len(faces), np.int32)
    _sort_corners(faces, keys, windings)
    first = first_equal(keys)
    kept = (first == np.arange(len(faces))) & (windings != 0)
    is_solid = np.bincount(first, windings, len(faces)) != 0
    solid = faces.compress(kept & is_solid, axis=0)
    faces = np.vstack([solid, faces.compress(kept & ~is_solid, axis=0)])
    used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
    if not used.all():
        vertices = vertices.compress(used, axis=0)
        faces = (np.cumsum(used, dtype=np.int32) - 1).take(faces)
    return vertices, faces, len(solid) or len(faces)


@kernel
def _sort_corners(faces: np.ndarray, keys: np.ndarray, windings: np.ndarray) -> None:
    """A winding is 1 or -1, or 0 if two corners are one."""
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        keys[face, 0], keys[face, 1] = min(min(a, b), c), max(max(a, b), c)
        keys[face, 2] = a + b + c
        is_odd = (a > b) ^ (b > c) ^ (a > c)
        windings[face] = (1 - 2 * is_odd) * ((a != b) & (b != c) & (a != c))


def neighbours(faces: np.ndarray) -> np.ndarray:
    """(F, 3): the face beyond the edge from each corner to the next; -1 unless exactly one is."""
    beyond = np.full(faces.size, -1, np.int32)
    by_vertex = np.full((4, faces.max() + 1), -1, np.int32)
    _pair_edges(faces, np.empty((2, faces.size), np.int32), by_vertex, beyond)
    return beyond.reshape(-1, 3)


@kernel
def _pair_edges(
    faces: np.ndarray, by_edge: np.ndarray, by_vertex: np.ndarray, beyond: np.ndarray
) -> None:
    """Chains the edges by their lower vertex, and in each chain pairs those that end alike."""
    earlier, ends = by_edge[0], by_edge[1]
    latest, reached_from, first, second = by_vertex[0], by_vertex[1], by_vertex[2], by_vertex[3]
    for face in range(len(faces)):
        for corner in range(3):
            a, b, edge = faces[face, corner], faces[face, (corner + 1) % 3], 3 * face + corner
            start = np.uint32(min(a, b))
            earlier[edge], ends[edge], latest[start] = latest[start], max(a, b), edge
    for vertex in range(len(latest)):
        edge = latest[vertex]
        while edge >= 0:
            end = np.uint32(ends[edge])
            if reached_from[end] != vertex:
                reached_from[end], first[end], second[end] = vertex, edge, -1
            elif second[end] < 0:
                second[end], beyond[edge], beyond[first[end]] = edge, first[end] // 3, edge // 3
            else:
                beyond[first[end]] = beyond[second[end]] = -1
            edge = earlier[edge]


def regions(links: np.ndarray) -> np.ndarray:
    """For each row, the first of those that are joined to it. Links go both ways; -1 is none."""
    first = np.full(len(links), -1)
    _flood(links, first, np.empty_like(first))
    return first


@kernel
def _flood(links: np.ndarray, first: np.ndarray, waiting: np.ndarray) -> None:
    for start in range(len(links)):
        if first[start] >= 0:
            continue
        first[start], waiting[0], size = start, start, 1
        while size:
            size -= 1
            row = waiting[size]
            for column in range(links.shape[1]):
                other = links[row, column]
                if other >= 0 and first[other] < 0:
                    first[other], waiting[size] = start, other
                    size += 1


def first_equal(rows: np.ndarray) -> np.ndarray:
    """For each row of three int32, the first row that equals it."""
    slots = np.full(2 << len(rows).bit_length(), -1, np.int32)
    first = np.empty(len(rows), np.int32)
    _hash_rows(np.require(rows, np.int32, ("C", "W")), slots, first)
    return first


@kernel
def _hash_rows(rows: np.ndarray, slots: np.ndarray, first: np.ndarray) -> None:
    for row in range(len(rows)):
        code = 0
        for column in range(3):
            code = (code ^ rows[row, column]) * 0x2545F4914F6CDD1D
            code ^= code >> 32
        slot = code & (len(slots) - 1)
        while slots[slot] >= 0 and _differ(rows, slots[slot], row):
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = row
        first[row] = slots[slot]


@inlined
def _differ(rows: np.ndarray, a: int, b: int) -> bool:
    return (rows[a, 0] != rows[b, 0]) | (rows[a, 1] != rows[b, 1]) | (rows[a, 2] != rows[b, 2])
