"""The mesh that the rest of the library works on, and the one check that makes it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from vnn_core.axes import Axis
from vnn_core.errors import Refused
from vnn_core.kernels import helper, kernel
from vnn_core.meshes.appearance import Appearance
from vnn_core.meshes.formats import check_counts

# A triangle this much lower than it is long is a line, up to the rounding of its file.
FLATNESS = 1e-6
# Scanners mark a few lost points as NaN. With more faces lost, what is left is another shape.
MAX_NON_FINITE_SHARE = 0.01
MAX_EXTENT = 1e150  # its square still fits a float64


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles centred on their bounding box and scaled to radius 1, in the file's own axes."""

    vertices: np.ndarray  # float32 (V, 3), finite, each used by a face
    faces: np.ndarray  # int32 (F, 3), none without area
    dimensions: tuple[float, float, float]  # of the bounding box, in the file's units
    area: float  # in the file's units
    up: Axis | None = None  # what the format declares
    unit: float | None = None  # millimetres in one of the file's units, if it declares them
    left_out: tuple[str, ...] = ()  # what the file holds beside this, in words
    paint: Callable[[], Appearance | None] | None = field(default=None, repr=False)
    fallback_unit: float = 1.0  # its format's, for want of `unit` and of one from the user

    @cached_property
    def appearance(self) -> Appearance | None:
        """None if the file has no colour. Textures are read and decoded on first use."""
        return self.paint() if self.paint else None

    @cached_property
    def digest(self) -> str:
        """Of the triangles and their size, however the vertices are numbered or shared."""
        digest = hashlib.sha256(np.array([*self.dimensions, self.unit or 1], np.float32).data)
        for start in range(0, len(self.faces), 1 << 16):
            digest.update(self.vertices.take(self.faces[start : start + (1 << 16)], axis=0).data)
        return digest.hexdigest()[:32]


def checked_mesh(vertices: np.ndarray, faces: np.ndarray, up: Axis | None = None) -> Mesh:
    """Drops what has no surface, so that it cannot spoil the framing, and normalises the rest."""
    return checked_surface(vertices, faces, up)[0]


def checked_surface(
    vertices: np.ndarray, faces: np.ndarray, up: Axis | None = None
) -> tuple[Mesh, np.ndarray]:
    """The checked mesh, and for each of the given faces whether it is in it."""
    check_counts(len(vertices), len(faces))
    if not len(faces):
        raise Refused("no faces (point cloud or lines)" if len(vertices) else "no faces")
    faces = checked_indices(faces, len(vertices)).reshape(-1, 3)
    vertices = kernel_points(vertices)

    kept, used = np.empty_like(faces), np.zeros(len(vertices), np.bool_)
    is_kept = np.zeros(len(faces), np.bool_)
    kept_count, non_finite, area = _keep_surface(vertices, faces, kept, is_kept, used)
    if non_finite == len(faces):
        raise Refused("no finite geometry: every face has a NaN or infinite corner")
    if non_finite > MAX_NON_FINITE_SHARE * len(faces):
        raise Refused(f"{non_finite:,} of {len(faces):,} faces have a NaN or infinite corner")
    if not kept_count:
        raise Refused("no surface area: every face is a point or a line")

    kept = kept[:kept_count]
    if not used.all():
        vertices = vertices.compress(used, axis=0)
        kept = (np.cumsum(used, dtype=np.int32) - 1).take(kept)
    normalised, size = np.empty(vertices.shape, np.float32), np.empty(3)
    _normalise(vertices, normalised, size)
    if size.max() > MAX_EXTENT:
        raise Refused("no finite geometry: the coordinates are too large to measure")
    x, y, z = size.tolist()
    return Mesh(normalised, kept, (x, y, z), area, up), is_kept


def checked_indices(indices: np.ndarray, vertex_count: int) -> np.ndarray:
    """Vertex numbers of any numeric type as int32, once they are known to name a vertex."""
    indices = np.asarray(indices)
    if indices.size and not 0 <= indices.min() <= indices.max() < vertex_count:
        raise Refused("index out of range: a face names a vertex that does not exist")
    whole = np.require(indices, np.int32, ("C", "W", "A"))
    if indices.dtype.kind == "f" and (whole != indices).any():
        raise Refused("malformed face: a vertex index is not a whole number")
    return whole


def kernel_points(points: np.ndarray) -> np.ndarray:
    """Points in one of the two layouts that kernels are compiled for."""
    points = np.asarray(points)
    return np.require(
        points, np.float32 if points.dtype == np.float32 else np.float64, ("C", "W", "A")
    )


@helper
def edge(points: np.ndarray, start: int, end: int) -> tuple[float, float, float]:
    return (
        np.float64(points[end, 0]) - points[start, 0],
        np.float64(points[end, 1]) - points[start, 1],
        np.float64(points[end, 2]) - points[start, 2],
    )


@kernel
def _keep_surface(
    vertices: np.ndarray, faces: np.ndarray, kept: np.ndarray, is_kept: np.ndarray, used: np.ndarray
) -> tuple[int, int, float]:
    """Fills the last three. Returns the counts of kept and non-finite faces, and the area."""
    count, non_finite, area = 0, 0, 0.0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ux, uy, uz = edge(vertices, a, b)
        vx, vy, vz = edge(vertices, a, c)
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        twice_area = np.sqrt(nx * nx + ny * ny + nz * nz)
        if not twice_area < np.inf:
            non_finite += 1
            continue
        wx, wy, wz = vx - ux, vy - uy, vz - uz
        squared_edges = ux * ux + uy * uy + uz * uz + vx * vx + vy * vy + vz * vz
        squared_edges += wx * wx + wy * wy + wz * wz
        if twice_area > FLATNESS * squared_edges / 2:
            kept[count, 0], kept[count, 1], kept[count, 2] = a, b, c
            is_kept[face] = used[a] = used[b] = used[c] = True
            count += 1
            area += twice_area / 2
    return count, non_finite, area


@kernel
def _normalise(vertices: np.ndarray, normalised: np.ndarray, size: np.ndarray) -> None:
    """Fills `normalised` and `size`. Centres in float64, which keeps map coordinates exact."""
    x0 = y0 = z0 = np.inf
    x1 = y1 = z1 = -np.inf
    for row in range(len(vertices)):
        x, y, z = vertices[row, 0], vertices[row, 1], vertices[row, 2]
        x0, y0, z0 = min(x0, x), min(y0, y), min(z0, z)
        x1, y1, z1 = max(x1, x), max(y1, y), max(z1, z)
    size[0], size[1], size[2] = x1 - x0, y1 - y0, z1 - z0
    cx, cy, cz = (x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2
    farthest = 0.0
    for row in range(len(vertices)):
        dx, dy, dz = vertices[row, 0] - cx, vertices[row, 1] - cy, vertices[row, 2] - cz
        farthest = max(farthest, dx * dx + dy * dy + dz * dz)
    scale = 1 / np.sqrt(farthest)
    for row in range(len(vertices)):
        normalised[row, 0] = (vertices[row, 0] - cx) * scale
        normalised[row, 1] = (vertices[row, 1] - cy) * scale
        normalised[row, 2] = (vertices[row, 2] - cz) * scale
