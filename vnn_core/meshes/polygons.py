"""Cuts polygons, strips and fans into triangles."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vnn_core.errors import Refused
from vnn_core.kernels import kernel
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.mesh import checked_indices, edge, kernel_points


class Polygons:
    """Polygons cut into triangles that cover them exactly, concave ones too."""

    def __init__(self, vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> None:
        """`corners` holds their vertex indices one after another, `sizes` how many each has."""
        corners = checked_indices(corners, len(vertices)).ravel()
        self.corner_count, self._sizes = len(corners), sizes
        if len(corners) == 3 * len(sizes) and (sizes == 3).all():
            self.faces = corners.reshape(-1, 3)
        else:
            self.places = _cut(vertices, corners, sizes)
            self.faces = corners.take(self.places)

    @cached_property
    def places(self) -> np.ndarray:
        """(F, 3), the triangles as positions in `corners`: for what else a corner has."""
        return np.arange(self.corner_count, dtype=np.int32).reshape(-1, 3)

    @cached_property
    def owners(self) -> np.ndarray:
        """(F,), the polygon that each triangle is cut from."""
        return np.searchsorted(np.cumsum(self._sizes), self.places[:, 0], "right")


def _cut(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    if not ((sizes >= 0) & (sizes <= len(corners))).all():
        raise Refused("malformed: a polygon has an impossible number of corners")
    sizes = sizes.astype(np.int64)
    if sizes.sum() != len(corners):
        raise Refused("malformed: the polygons' sizes do not add up to their corners")
    most = int(np.maximum(sizes - 2, 0).sum())
    check_counts(triangles=most)
    faces, concave = np.empty((most, 3), np.int32), np.zeros(len(sizes), np.bool_)
    count = _fan_out(kernel_points(vertices), corners, sizes, faces, concave)
    for end, size in zip(np.cumsum(sizes)[concave], sizes[concave], strict=True):
        clipped = end - size + clip_ears(vertices[corners[end - size : end]], [np.arange(size)])
        faces[count : count + len(clipped)] = clipped
        count += len(clipped)
    return faces[:count]


def clip_ears(vertices: np.ndarray, rings: Sequence[np.ndarray]) -> np.ndarray:
    """Triangles for one polygon: its outline, then any holes."""
    import mapbox_earcut

    corners = checked_indices(np.concatenate(rings), len(vertices))
    points = vertices[corners].astype(np.float64)
    points -= points[0]
    outline = points[: len(rings[0])]
    moments = outline[:-1].T @ outline[1:]
    normal = (moments - moments.T)[(1, 2, 0), (2, 0, 1)]
    flat = np.delete(points, np.abs(normal).argmax(), axis=1)
    ends = np.cumsum([len(ring) for ring in rings], dtype=np.uint32)
    triangles = mapbox_earcut.triangulate_float64(np.ascontiguousarray(flat), ends)
    return corners[triangles].reshape(-1, 3)


def strip_faces(corners: np.ndarray) -> np.ndarray:
    return np.column_stack([corners[:-2], corners[1:-1], corners[2:]])


def fan_faces(corners: np.ndarray) -> np.ndarray:
    return np.column_stack([corners[:1].repeat(len(corners[2:])), corners[1:-1], corners[2:]])


@kernel
def _fan_out(
    vertices: np.ndarray,
    corners: np.ndarray,
    sizes: np.ndarray,
    faces: np.ndarray,
    concave: np.ndarray,
) -> int:
    """Fills `faces` with fans' corners, marks the polygons that no fan covers; returns the count.

    A fan is exact when none of its triangles faces against their sum. The first two corners are
    tried as its apex, and for a quad one of them always serves.
    """
    count, start = 0, 0
    for polygon in range(len(sizes)):
        size = sizes[polygon]
        folded = False
        for apex in range(2):
            nx = ny = nz = 0.0
            folded = False
            for checking in range(2):
                for step in range(size - 2):
                    a, b = start + apex, start + apex + step + 1
                    last = apex + step + 2
                    c = start + (last if last < size else 0)
                    ux, uy, uz = edge(vertices, corners[a], corners[b])
                    vx, vy, vz = edge(vertices, corners[a], corners[c])
                    x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
                    if not checking:
                        nx, ny, nz = nx + x, ny + y, nz + z
                        row = count + step
                        faces[row, 0], faces[row, 1], faces[row, 2] = a, b, c
                    elif x * nx + y * ny + z * nz < -1e-9 * (nx * nx + ny * ny + nz * nz):
                        folded = True
            if not folded:
                break
        if folded and size > 4:
            concave[polygon] = True
        elif size > 2:
            count += size - 2
        start += size
    return count
