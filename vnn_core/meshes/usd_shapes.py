"""The polygons of a USD mesh, or of one of USD's simple solids."""

import numpy as np
from pxr import Usd, UsdGeom

from vnn_core.errors import Refused

Shape = tuple[np.ndarray, np.ndarray, np.ndarray]  # vertices, polygons' corners, and their sizes

_SEGMENTS = 32  # round a circle
_CUBE_CORNERS = [0, 1, 3, 2, 4, 6, 7, 5, 0, 4, 5, 1, 2, 3, 7, 6, 0, 2, 6, 4, 1, 5, 7, 3]
_NO_POLYGONS = np.empty(0, np.int32), np.empty(0, np.int32)


def polygons_of(prim: Usd.Prim, time: Usd.TimeCode) -> Shape:
    """A subdivision surface gives its control mesh, and curves and points give no polygons."""

    def get(name: str, default: object = ()) -> np.ndarray:
        value = attribute.Get(time) if (attribute := prim.GetAttribute(name)) else None
        return np.asarray(default if value is None else value)

    if prim.IsA(UsdGeom.PointBased):
        vertices = get("points")
        if vertices.size and vertices.shape[1:] != (3,):
            raise Refused(f"malformed USD: the points of {prim.GetPath()} are no list of 3D points")
        vertices = vertices.reshape(-1, 3)
        if prim.IsA(UsdGeom.TetMesh):
            faces = np.asarray(UsdGeom.TetMesh.ComputeSurfaceFaces(UsdGeom.TetMesh(prim), time))
            return vertices, faces.ravel(), np.full(len(faces), 3)
        if not prim.IsA(UsdGeom.Mesh) or not len(vertices):
            return vertices, *_NO_POLYGONS
        return vertices, get("faceVertexIndices").astype(np.int32), get("faceVertexCounts")

    kind = prim.GetTypeName().removesuffix("_1")
    if kind == "Cube":
        signs = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
        return signs * get("size"), np.array(_CUBE_CORNERS), np.full(6, 4)
    axis = str(get("axis", "Z"))
    if kind == "Plane":
        square = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) / 2
        flat = square * (get("width"), get("length"), 0)
        return (
            flat[:, {"X": [2, 1, 0], "Y": [0, 2, 1], "Z": [0, 1, 2]}[axis]],
            np.arange(4),
            np.array([4]),
        )
    radius, half = get("radius", 0), get("height", 0) / 2
    bottom, top = get("radiusBottom", radius), get("radiusTop", radius)
    if kind in ("Sphere", "Capsule"):
        angles = np.linspace(0, np.pi / 2, _SEGMENTS // 4 + 1)
        cap = np.column_stack([np.sin(angles), np.cos(angles)])  # from the pole to the equator
        outline = np.vstack([(cap * bottom + (0, half)) * (1, -1), (cap * top + (0, half))[::-1]])
    elif kind in ("Cylinder", "Cone"):
        outline = np.array(
            [(0, -half), (bottom, -half), (0 if kind == "Cone" else top, half), (0, half)]
        )
    else:
        return np.empty((0, 3)), *_NO_POLYGONS
    return _turned(outline, "ZXY".index(axis))


def _turned(outline: np.ndarray, shift: int) -> Shape:
    """The surface that an outline of radii and heights sweeps round Z, or a later axis."""
    angles = np.arange(_SEGMENTS) * 2 * np.pi / _SEGMENTS
    radii, heights = outline.T[..., None]
    rings = np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights)
    vertices = np.roll(np.stack(rings, axis=-1).reshape(-1, 3), shift, axis=1)
    grid = np.arange(len(vertices)).reshape(-1, _SEGMENTS)
    after = np.roll(grid, -1, axis=1)
    quads = np.stack([grid[:-1], after[:-1], after[1:], grid[1:]], axis=-1)
    return vertices, quads.ravel(), np.full(quads.size // 4, 4)
