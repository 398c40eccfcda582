"""Wavefront OBJ."""

import re

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.arrays import Growing, gather
from vnn_core.meshes.formats import MAX_VERTICES, check_counts
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.polygons import triangulate
from vnn_core.meshes.scenes import Scene
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.text import points, scan_lines, utf8

_KEYWORDS = (b"v", b"f", b"surf")
_VERTEX, _FACE, _SURFACE = range(3)
# Only a number can continue a line that matters. A comment may end in a Windows path.
_CONTINUATION = re.compile(rb"\\[ \t]*+(?:\r\n?|\n)(?=[ \t]*+[-+.\d])")
_OPEN_LAST_LINE = re.compile(rb"[\r\n][ \t]*+(v[tn]?|f)((?:[ \t][^\r\n#]*+)?)\Z")
_MAX_UNUSED_SHARE = 0.05


def read(data: bytes, side_files: SideFiles) -> Scene:
    text = utf8(data)
    if text[:64].count(0) > 8:
        raise Refused("not a model: binary data where OBJ text should be")
    if b"\0" in text and bytes(512) in text:
        raise Refused("truncated: part of the file was never written")
    if b"\\" in text:
        text = _CONTINUATION.sub(b" ", text)

    if len(text) > 8 * MAX_VERTICES:  # counting is cheaper than holding that many
        check_counts(vertices=text.count(b"\nv "))

    coordinates, corners, sizes = Growing(np.float64), Growing(np.int32), Growing(np.int32)
    for lines in scan_lines(text, keywords=_KEYWORDS):
        if (lines.kinds == _SURFACE).any():
            raise Refused("unsupported feature: free-form surfaces; export polygons")
        is_vertex = lines.kinds == _VERTEX
        is_face = (lines.kinds == _FACE) & (lines.sizes >= 3)
        size = lines.sizes[is_face]
        indices = gather(lines.values, lines.starts[is_face], size)
        relative = indices < 0
        if relative.any():  # counted back from the last vertex before the face
            before = len(coordinates) // 3 + np.cumsum(is_vertex)[is_face]
            indices += relative * np.repeat(before + 1, size)
        coordinates.extend(points(lines, is_vertex))
        corners.extend(checked_indices(indices - 1, MAX_VERTICES))
        sizes.extend(size)
        check_counts(len(coordinates) // 3, len(corners) - 2 * len(sizes))
    if not len(coordinates):
        raise Refused("not a model: no OBJ vertices")

    vertices = coordinates.array().reshape(-1, 3)
    faces = triangulate(vertices, corners.array(), sizes.array())
    if len(faces) and _is_cut(text, faces, len(vertices)):
        raise Refused("truncated: the file stops in the middle of a line")
    return Scene.of(vertices, faces)


def _is_cut(text: bytes, faces: np.ndarray, vertex_count: int) -> bool:
    """OBJ declares no counts, and a whole file may lack its last line end too.

    A cut shows in a last face that is incomplete, or in the vertices of the faces that it lost.
    """
    last = _OPEN_LAST_LINE.search(text[-4096:])
    if not last:
        return False
    words = last[2].split()
    if last[1] == b"f" and (len(words) < 3 or words[-1].count(b"/") < words[-2].count(b"/")):
        return True
    used = np.zeros(vertex_count, np.bool_)
    used[faces] = True
    return (~used).sum() > max(1, _MAX_UNUSED_SHARE * vertex_count)
