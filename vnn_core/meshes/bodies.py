"""The connected bodies of a list of triangles, which is all the structure that an STL has."""

from typing import NamedTuple, Self

import numpy as np

from vnn_core.kernels import helper, kernel
from vnn_core.meshes.mesh import edge

_ODD = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it spreads a key over the high bits


class Bodies(NamedTuple):
    """Triangles are of one body if they share an edge, by position. A row for each body."""

    of_face: np.ndarray  # (F,)
    low: np.ndarray  # (N, 3), the corners of its box
    high: np.ndarray
    area: np.ndarray
    facing: np.ndarray  # (N, 3): its mean normal, of length 1 if it is flat and 0 if it is closed
    volume: np.ndarray  # negative if it faces inwards

    @classmethod
    def of(cls, vertices: np.ndarray, faces: np.ndarray) -> Self:
        points = np.ascontiguousarray(vertices, np.float64) + 0.0  # -0 is 0
        faces = np.ascontiguousarray(faces, np.int32)
        first = np.empty(len(points), np.int32)
        _find_first_alike(points.view(np.uint64), _slots(len(points)), first)
        of_face = np.arange(len(faces), dtype=np.int32)
        by_vertex = np.full((3, len(points)), -1, np.int32)
        _join_at_edges(first.take(faces), np.empty((2, faces.size), np.int32), by_vertex, of_face)
        count = _number(of_face)
        low, high = np.full((count, 3), np.inf), np.full((count, 3), -np.inf)
        sums = np.zeros((count, 5))
        _measure(points, faces, of_face, low, high, sums)
        area = sums[:, 0]
        return cls(of_face, low, high, area, sums[:, 1:4] / area[:, None], sums[:, 4])

    @property
    def is_closed(self) -> np.ndarray:
        return np.linalg.norm(self.facing, axis=1) < 1e-3

    def clusters(self) -> np.ndarray:
        """For each body the number of its cluster: of those whose boxes touch, one to the next."""
        extent = self.high.max(axis=0) - self.low.min(axis=0)
        reach = self.high + 1e-5 * extent.max()
        axis, clusters = int(extent.argmax()), np.arange(len(reach), dtype=np.int32)
        _join_boxes(self.low, reach, self.low[:, axis].argsort(), axis, clusters)
        _number(clusters)
        return clusters


def _slots(count: int) -> np.ndarray:
    return np.full(2 << count.bit_length(), -1, np.int32)


@kernel
def _find_first_alike(bits: np.ndarray, slots: np.ndarray, first: np.ndarray) -> None:
    """For each point, the first that has the same coordinates."""
    last_slot, half = len(slots) - 1, np.uint64(32)
    for row in range(len(bits)):
        key = np.uint64(0)
        for axis in range(3):
            key = (key ^ bits[row, axis] ^ (bits[row, axis] >> half)) * _ODD
            key ^= key >> half
        slot = np.int64((key * _ODD) >> half) & last_slot
        while slots[slot] >= 0:
            a, b, c = bits[slots[slot], 0], bits[slots[slot], 1], bits[slots[slot], 2]
            if a == bits[row, 0] and b == bits[row, 1] and c == bits[row, 2]:
                break
            slot = (slot + 1) & last_slot
        if slots[slot] < 0:
            slots[slot] = row
        first[row] = slots[slot]


@helper
def _root(parents: np.ndarray, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@helper
def _join(parents: np.ndarray, one: int, other: int) -> None:
    one, other = _root(parents, one), _root(parents, other)
    parents[max(one, other)] = min(one, other)


@kernel
def _number(parents: np.ndarray) -> int:
    """Numbers and counts the sets, by their first rows. A parent comes before its children."""
    count = 0
    for row in range(len(parents)):
        if parents[row] == row:
            parents[row] = count
            count += 1
        else:
            parents[row] = parents[parents[row]]
    return count


@kernel
def _join_at_edges(
    faces: np.ndarray, by_edge: np.ndarray, by_vertex: np.ndarray, parents: np.ndarray
) -> None:
    """Chains the edges by their lower vertex, and in each chain joins those that end alike."""
    earlier, ends = by_edge[0], by_edge[1]
    latest, reached_from, reached_by = by_vertex[0], by_vertex[1], by_vertex[2]
    for face in range(len(faces)):
        for corner in range(3):
            a, b, side = faces[face, corner], faces[face, (corner + 1) % 3], 3 * face + corner
            earlier[side], ends[side] = latest[min(a, b)], max(a, b)
            latest[min(a, b)] = side
    for vertex in range(len(latest)):
        side = latest[vertex]
        while side >= 0:
            if reached_from[ends[side]] == vertex:
                _join(parents, reached_by[ends[side]], side // 3)
            reached_from[ends[side]], reached_by[ends[side]] = vertex, side // 3
            side = earlier[side]


@kernel
def _join_boxes(
    low: np.ndarray, high: np.ndarray, order: np.ndarray, axis: int, parents: np.ndarray
) -> None:
    for at, one in enumerate(order):
        for other in order[at + 1 :]:
            if low[other, axis] > high[one, axis]:
                break
            touch = True
            for side in range(3):
                touch &= low[other, side] <= high[one, side] and low[one, side] <= high[other, side]
            if touch:
                _join(parents, one, other)


@kernel
def _measure(
    points: np.ndarray,
    faces: np.ndarray,
    of_face: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fills the boxes, and sums area, normals and volume."""
    for face in range(len(faces)):
        body, a, b, c = of_face[face], faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            p, q, r = points[a, axis], points[b, axis], points[c, axis]
            low[body, axis] = min(low[body, axis], p, q, r)
            high[body, axis] = max(high[body, axis], p, q, r)
        ux, uy, uz = edge(points, a, b)
        vx, vy, vz = edge(points, a, c)
        x, y, z = (uy * vz - uz * vy) / 2, (uz * vx - ux * vz) / 2, (ux * vy - uy * vx) / 2
        px, py, pz = edge(points, faces[0, 0], a)
        sums[body, 0] += np.sqrt(x * x + y * y + z * z)
        sums[body, 1] += x
        sums[body, 2] += y
        sums[body, 3] += z
        sums[body, 4] += (px * x + py * y + pz * z) / 3
