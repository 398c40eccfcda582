"""Points and vectors for kernels, as tuples of three float64."""

import numpy as np

from vnn_core.kernels import inlined

Point = tuple[float, float, float]
Triangle = tuple[Point, Point, Point]


@inlined
def point_at(points: np.ndarray, row: int) -> Point:
    at = np.uint64(row)  # This spares the test for a negative index.
    return np.float64(points[at, 0]), np.float64(points[at, 1]), np.float64(points[at, 2])


@inlined
def corners_of(vertices: np.ndarray, faces: np.ndarray, face: int) -> Triangle:
    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
    return point_at(vertices, a), point_at(vertices, b), point_at(vertices, c)


@inlined
def minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def apart(a: Point, b: Point) -> float:
    offset = minus(a, b)
    return np.sqrt(dot(offset, offset))


@inlined
def normal_of(corners: Triangle) -> tuple[Point, float]:
    """A normal whose length is twice the triangle's area, and that length."""
    normal = cross(minus(corners[1], corners[0]), minus(corners[2], corners[0]))
    return normal, np.sqrt(dot(normal, normal))
