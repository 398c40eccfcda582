"""Geomview's Object File Format, with the variants that add colours and normals."""

import re

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.arrays import Growing, gather
from vnn_core.meshes.formats import check_counts, check_holds
from vnn_core.meshes.materials import looked_up
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.polygons import Polygons
from vnn_core.meshes.scenes import Piece, Scene
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.text import colours_at, points, scan_lines, utf8

_GAP = rb"(?:\s|#[^\r\n]*+)*+"
# ModelNet glues the first count to the keyword.
_HEADER = re.compile(
    rb"%b(?P<keyword>[a-z4]{0,6}OFF)?%b(?:(?P<vertices>\d++)%b(?P<faces>\d++)[ \t]*(?P<edges>\d*))?"
    % (_GAP, _GAP, _GAP),
    re.IGNORECASE,
)


def read(data: bytes, side_files: SideFiles) -> Scene:
    text = utf8(data)
    header = _HEADER.match(text)
    if not header or not header["faces"]:
        raise Refused("not a text OFF file: the counts of vertices and faces are missing")
    if re.search(rb"[4n]OFF", header["keyword"] or b""):
        raise Refused("unsupported feature: OFF in other than three dimensions")
    vertex_count, face_count = int(header["vertices"]), int(header["faces"])
    line_count = vertex_count + face_count
    check_holds(2 * line_count, len(text))
    check_counts(vertex_count, face_count)

    vertices = np.empty((vertex_count, 3))
    corners, sizes = Growing(np.int32), Growing(np.int32)
    vertex_colours, face_colours = Growing(np.float32), Growing(np.float32)
    keyword = (header["keyword"] or b"").upper()
    colour_column = 6 if b"N" in keyword else 3
    seen = 0
    for lines in scan_lines(text, header.end()):
        if seen + len(lines.sizes) > line_count + int(header["edges"] or 0):
            raise Refused("malformed: the file has more lines than its header declares")
        first_face = min(max(vertex_count - seen, 0), len(lines.sizes))
        vertices[seen : seen + first_face] = points(lines, slice(first_face))
        if b"C" in keyword and first_face:
            has_colour = lines.sizes[:first_face] >= colour_column + 3
            starts = lines.starts[:first_face] + colour_column
            vertex_colours.extend(colours_at(lines, starts, has_colour))
        faces = slice(first_face, max(line_count - seen, 0))
        if (lines.sizes[faces.stop :] > 2).any():  # only edges may follow the faces
            raise Refused("malformed: the file has more faces than its header declares")
        starts = lines.starts[faces]
        declared = lines.values.take(starts)
        size = declared.astype(np.int64)
        if not ((size == declared) & (size >= 0) & (size < lines.sizes[faces])).all():
            raise Refused("truncated or malformed: a face has fewer corners than it declares")
        if (has_colour := lines.sizes[faces] > size + 3).any():
            face_colours.extend_at(3 * len(sizes), colours_at(lines, starts + size + 1, has_colour))
        sizes.extend(size)
        corners.extend(checked_indices(gather(lines.values, starts + 1, size), vertex_count))
        seen += len(lines.sizes)
        check_counts(triangles=len(corners) - 2 * len(sizes))
    check_holds(line_count, seen)
    polygons = Polygons(vertices, corners.array(), sizes.array())

    def colours() -> np.ndarray | None:
        if len(face_colours):
            return looked_up(face_colours.array(), polygons.owners[:, None])
        return looked_up(vertex_colours.array(), polygons.faces)

    has_colours = len(face_colours) or len(vertex_colours)
    return Scene.of(Piece(vertices, polygons.faces, colours=colours if has_colours else None))
