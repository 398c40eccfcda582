"""STL, binary and ASCII."""

import re

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.arrays import Growing, groups
from vnn_core.meshes.formats import MAX_TRIANGLES, check_counts, check_holds, check_written
from vnn_core.meshes.polygons import Polygons
from vnn_core.meshes.scenes import Corners, Node, Piece, Scene
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.text import label, points, scan_lines, utf8

_HEADER_BYTES = 84
_TRIANGLE = np.dtype([("normal", "V12"), ("corners", "V36"), ("attribute", "<u2")])
_ASCII_START = re.compile(rb"(?i)\b(?:facet\s+normal|outer\s+loop|end\s*solid)\b")
_ASCII_END = re.compile(rb"(?i)end\s*solid(?![\s\S]*\n\s*(?:facet|solid|vertex)\b)")
_KEYWORDS = (b"vertex", b"endloop")
_VERTEX, _END_LOOP, _SOLID = range(3)
_MOST_SOLIDS = 20_000  # with more, they are patches and not things
_TOP_BIT = 0x8000


def read(data: bytes, side_files: SideFiles) -> Scene:
    # Many binary files start with "solid" too, so their size and their zero bytes decide.
    count = int.from_bytes(data[80:_HEADER_BYTES], "little")
    if len(data) != _HEADER_BYTES + count * _TRIANGLE.itemsize:
        head = utf8(data[:2048])
        if _ASCII_START.search(head) and b"\0" not in head[80:].rstrip(b"\0"):
            return _read_ascii(utf8(data))
        if b"\0" not in head and not head.lstrip().lower().startswith(b"solid"):
            raise Refused("not a model: neither binary nor ASCII STL")
    return _read_binary(data, count)


def _read_binary(data: bytes, count: int) -> Scene:
    held, remainder = divmod(len(data) - _HEADER_BYTES, _TRIANGLE.itemsize)
    if not count and not remainder and data.count(0, _HEADER_BYTES) < len(data) - _HEADER_BYTES:
        count = held  # written as a stream, the count never filled in
    check_holds(count, held)
    check_counts(triangles=count)
    trailer = data[_HEADER_BYTES + count * _TRIANGLE.itemsize :]
    if trailer and len(trailer) == data.count(b"\r\n") == data.count(b"\n"):
        raise Refused("malformed: a binary file whose line ends were converted as if it were text")
    if not remainder and trailer.strip(b"\0"):
        raise Refused("malformed: the file has more triangles than its header declares")
    records = np.frombuffer(data, _TRIANGLE, count, _HEADER_BYTES)
    check_written(records.view(np.uint8).reshape(count, _TRIANGLE.itemsize))
    corners = records["corners"].copy().view("<f4").reshape(-1, 3)
    faces = np.arange(3 * count, dtype=np.int32).reshape(-1, 3)
    return Scene.of(Piece(corners, faces, colours=_colours(data[:80], records["attribute"])))


def _colours(header: bytes, attributes: np.ndarray) -> Corners | None:
    """Five bits each. Magics has red lowest, and sets the top bit for its header's colour.

    VisCAM and SolidView have blue lowest, and set the top bit where there is a colour.
    """
    magics = re.search(rb"(?s)COLOR=(...).", header)
    if not magics and not (attributes[:: len(attributes) // 4096 + 1] & _TOP_BIT).any():
        return None

    def colours() -> np.ndarray:
        own = (attributes[:, None, None] >> ((0, 5, 10) if magics else (10, 5, 0)) & 31) / 31
        is_set = attributes[:, None, None] >= _TOP_BIT
        if magics:
            return np.where(is_set | (not attributes.any()), np.array(list(magics[1])) / 255, own)
        return np.where(is_set, own, 1)

    return colours


def _read_ascii(text: bytes) -> Scene:
    if not _ASCII_END.search(text[-4096:]):
        raise Refused("truncated: the closing 'endsolid' is missing")
    if len(text) > 40 * MAX_TRIANGLES:  # counting is cheaper than holding that many
        check_counts(triangles=text.count(b"endloop"))
    coordinates, loop_ends = Growing(np.float64), Growing(np.int32)
    firsts, names = [0], [""]  # of each solid
    for lines in scan_lines(text, keywords=_KEYWORDS, labels=(b"solid",)):
        if (is_solid := lines.kinds == _SOLID).any():
            firsts += (len(loop_ends) + np.cumsum(lines.kinds == _END_LOOP)[is_solid]).tolist()
            names += [label(text, at) for at in lines.values[lines.starts[is_solid]]]
        is_vertex = lines.kinds == _VERTEX
        loop_ends.extend(len(coordinates) // 3 + np.cumsum(is_vertex)[lines.kinds == _END_LOOP])
        coordinates.extend(points(lines, is_vertex))
        check_counts(len(coordinates) // 3, len(loop_ends))
    vertices = coordinates.array().reshape(-1, 3)
    sizes = np.diff(loop_ends.array(), prepend=0)
    if (sizes < 3).any() or (not len(sizes) and b"vertex" in text[:4096].lower()):
        raise Refused("malformed: a facet does not have three vertices, each on its own line")
    polygons = Polygons(vertices, np.arange(len(vertices), dtype=np.int32), sizes)
    whole = Piece(vertices, polygons.faces)
    if not 2 < len(names) <= _MOST_SOLIDS:
        return Scene.of(whole)
    solids = groups(np.searchsorted(firsts, polygons.owners, "right") - 1)
    nodes = [Node(names[number], [whole.only(rows)]) for number, rows in solids.items()]
    return Scene(nodes, is_plate=True)
