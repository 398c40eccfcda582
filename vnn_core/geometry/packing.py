"""A surface as bytes that compress well, and of bounded size."""

import struct

import numpy as np

from vnn_core.geometry.surface import Surface, lengths
from vnn_core.geometry.topology import first_equal, welded

MOST_FACES = 200_000
_HEADER = struct.Struct("<IId9d")  # the counts of vertices and solid faces, the blur, and the axes


def bounded(vertices: np.ndarray, faces: np.ndarray, solid_faces: int, area: float) -> Surface:
    """Past `MOST_FACES`, the vertices in each cell of a grid become the first of them."""
    cell, kept, blur = np.sqrt(area / MOST_FACES), (vertices, faces, solid_faces), 0.0
    while len(kept[1]) > MOST_FACES:
        cell *= 1.5
        merged = vertices[first_equal(np.floor(vertices / cell).astype(np.int32))]
        kept, blur = welded(merged, faces), float(lengths(merged - vertices).max())
    return Surface(*kept, blur)


def pack(surface: Surface, axes: np.ndarray) -> bytes:
    """Coordinates in the file's axes, where they repeat; indices as steps from face to face."""
    steps = np.diff(surface.faces, axis=0, prepend=np.zeros((1, 3), np.int32))
    planes = ((steps << 1) ^ (steps >> 31)).astype("<i4").reshape(-1, 1).view(np.uint8).T
    header = _HEADER.pack(len(surface.vertices), surface.solid_faces, surface.blur, *axes.ravel())
    return header + surface.vertices.T.astype("<f4").tobytes() + planes.tobytes()


def unpack(data: bytes) -> Surface:
    """Along the axes that it was packed with."""
    count, solid_faces, blur, *axes = _HEADER.unpack_from(data)
    vertices = np.frombuffer(data, "<f4", 3 * count, _HEADER.size).reshape(3, -1).T.copy()
    planes = np.frombuffer(data, np.uint8, offset=_HEADER.size + vertices.nbytes).reshape(4, -1)
    folded = planes.T.copy().view("<i4").reshape(-1, 3)
    faces = ((folded >> 1) ^ -(folded & 1)).cumsum(0, dtype=np.int32)
    return Surface(vertices, faces, solid_faces, blur).along(np.reshape(axes, (3, 3)))
