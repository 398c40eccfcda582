"""Stanford PLY, ASCII and binary.

Both are read as a run of cells: a cell is one byte of a binary file or one number of a text.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from vnn_core.errors import Refused
from vnn_core.kernels import compiled
from vnn_core.meshes.arrays import gather
from vnn_core.meshes.formats import check_counts, check_holds, check_written
from vnn_core.meshes.ply_paint import painted
from vnn_core.meshes.polygons import Polygons, strip_faces
from vnn_core.meshes.scenes import Piece, Scene
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.text import scan_numbers, utf8

_HEADER_END = re.compile(rb"(?i)[\r\n][ \t]*+end_header[ \t]*+(?:\r\n?|\n)")
_BYTE_ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}
_CODES = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8")
_TYPES = {np.dtype(code).name: code for code in _CODES} | dict(
    zip(
        ("char", "uchar", "short", "ushort", "int", "uint", "float", "double"), _CODES, strict=False
    )
)
_INDEX_LISTS = ("vertex_indices", "vertex_index")
_WANTED = {"vertex": ("x", "y", "z"), "face": _INDEX_LISTS, "tristrips": _INDEX_LISTS}


class _Property(NamedTuple):
    name: str
    dtype: np.dtype
    count_dtype: np.dtype | None  # of a list's length


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]


class _Column(NamedTuple):
    values: np.ndarray
    sizes: np.ndarray  # of each row's list


def read(data: bytes, side_files: SideFiles) -> Scene:
    data = utf8(data)
    if data[:64].lstrip()[:3].lower() != b"ply":
        raise Refused("not a model: no PLY header")
    end = _HEADER_END.search(data, 0, 1 << 20)
    if not end:
        raise Refused("truncated: the header does not end")
    binary, elements = _parse_header(data[: end.start()])
    rows = {element.name: element.rows for element in elements}
    check_holds(sum(one.rows * len(one.properties) for one in elements), len(data) - end.end())
    check_counts(rows.get("vertex", 0), rows.get("face", 0))
    if not rows.get("face") and not rows.get("tristrips"):
        raise Refused("no faces (point cloud or lines)")

    cells = (
        np.frombuffer(data, np.uint8, offset=end.end()) if binary else scan_numbers(data, end.end())
    )
    columns, starts, at = {}, {}, 0
    for element in elements:
        starts[element.name] = at, element
        columns[element.name], at = _read_element(cells, at, element, _WANTED.get(element.name, ()))
    if cells[at:].tobytes().strip(b"\0\r\n\t " if binary else b""):
        raise Refused("malformed: the file holds more than its header declares")

    vertices = np.column_stack([columns["vertex"][axis].values for axis in "xyz"])
    polygons, faces = None, []
    if rows.get("face"):
        corners, sizes = _indices(columns["face"])
        check_written(sizes[:, None])
        polygons = Polygons(vertices, corners, sizes)
        faces.append(polygons.faces)
    if rows.get("tristrips"):
        faces.append(_strips(*_indices(columns["tristrips"])))
    piece = Piece(vertices, faces[0] if len(faces) == 1 else np.concatenate(faces))

    def values(kind: str, names: Sequence[str]) -> np.ndarray:
        found = _read_element(cells, *starts[kind], names)[0]
        return np.column_stack([found[name].values.ravel() for name in names])

    has = {one.name: {prop.name for prop in one.properties} for one in elements if one.rows}
    if rows.get("tristrips"):
        has.pop("face", None)
    return Scene.of(*painted(piece, data[: end.start()], has, values, polygons, side_files))


def _indices(columns: dict[str, _Column]) -> _Column:
    if not columns:
        raise Refused("malformed: the faces have no list of vertex indices")
    return next(iter(columns.values()))


def _strips(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    check_counts(triangles=corners.size - 2 * len(sizes) - 3 * int((corners == -1).sum()))
    faces = strip_faces(np.insert(corners.astype(np.int64).ravel(), np.cumsum(sizes), -1))
    return faces[(faces != -1).all(axis=1)]  # -1 starts a new strip


def _parse_header(header: bytes) -> tuple[bool, list[_Element]]:
    """Whether the file is binary, and its elements."""
    order, elements = None, []

    def dtype(name: str) -> np.dtype:
        return np.dtype(order + _TYPES[name] if order else np.float64)

    for line in header.lower().splitlines():
        match line.decode("latin-1").split():
            case ["format", name, *_]:
                order = _BYTE_ORDERS[name]
            case ["element", name, rows, *_]:
                if not rows.isdecimal():
                    raise Refused(f"malformed: {rows!r} is not a count")
                elements.append(_Element(name, int(rows), []))
            case ["property", "list", count_type, item_type, name, *_]:
                elements[-1].properties.append(_Property(name, dtype(item_type), dtype(count_type)))
            case ["property", item_type, name, *_]:
                elements[-1].properties.append(_Property(name, dtype(item_type), None))
    return order is not None, elements


def _read_element(
    cells: np.ndarray, at: int, element: _Element, wanted: Collection[str]
) -> tuple[dict[str, _Column], int]:
    """The wanted properties of the element that starts at a cell, and where it ends."""
    if not element.rows or not element.properties:
        return {}, at
    return _read_table(cells, at, element, wanted) or _read_ragged(cells, at, element, wanted)


def _read_table(
    cells: np.ndarray, at: int, element: _Element, wanted: Collection[str]
) -> tuple[dict[str, _Column], int] | None:
    """Views the element in place, if every row's lists are as long as the first row's."""
    start = offset = at * cells.itemsize
    layout = []
    for prop in element.properties:
        size = 1
        if prop.count_dtype is not None:
            check_holds(offset + prop.count_dtype.itemsize, cells.nbytes)
            size = max(int(np.frombuffer(cells, prop.count_dtype, 1, offset)[0]), 0)
            offset += prop.count_dtype.itemsize
        layout.append((prop, offset, size))
        offset += size * prop.dtype.itemsize
    stride = offset - start
    if start + stride * element.rows > cells.nbytes:
        return None
    columns = {}
    for (name, dtype, count_dtype), offset, size in layout:
        if count_dtype is not None:
            first = offset - count_dtype.itemsize
            if (np.ndarray(element.rows, count_dtype, cells, first, stride) != size).any():
                return None
        if name in wanted:
            values = np.ndarray(
                (element.rows, size), dtype, cells, offset, (stride, dtype.itemsize)
            )
            columns[name] = _Column(values, np.broadcast_to(size, element.rows))
    return columns, at + stride * element.rows // cells.itemsize


def _read_ragged(
    cells: np.ndarray, at: int, element: _Element, wanted: Collection[str]
) -> tuple[dict[str, _Column], int]:
    properties = element.properties
    widths = np.array([prop.dtype.itemsize for prop in properties]) // cells.itemsize
    counts = [prop.count_dtype for prop in properties]
    count_widths = np.array([0 if d is None else d.itemsize for d in counts]) // cells.itemsize
    big_endian = any(d is not None and d.str[0] == ">" for d in counts)

    def walk(index: int) -> tuple[np.ndarray, np.ndarray, int]:
        starts, sizes = np.empty((2, element.rows), np.int64)
        end = _walk(cells, at, widths, count_widths, big_endian, index, starts, sizes)
        check_holds(end, len(cells))
        return starts, sizes, end

    columns = {}
    for index, (name, dtype, _) in enumerate(properties):
        if name in wanted:
            starts, sizes, _ = walk(index)
            from_each_cell = np.ndarray(
                len(cells) - widths[index] + 1, dtype, cells, 0, cells.itemsize
            )
            columns[name] = _Column(gather(from_each_cell, starts, sizes, widths[index]), sizes)
    return columns, walk(0)[2]


@compiled()
def _walk(
    cells: np.ndarray,
    at: int,
    widths: np.ndarray,
    count_widths: np.ndarray,
    big_endian: bool,
    wanted: int,
    starts: np.ndarray,
    sizes: np.ndarray,
) -> int:
    """Fills in where one property lies in each row. Returns the end, past the cells if cut."""
    for row in range(len(starts)):
        for prop in range(len(widths)):
            width = count_widths[prop]
            if at + width > len(cells):
                return len(cells) + 1
            size = 0.0 if width else 1.0
            for digit in range(width):
                size = size * 256 + cells[at + (digit if big_endian else width - 1 - digit)]
            if not 0 <= size <= len(cells):
                return len(cells) + 1
            at += width
            if prop == wanted:
                starts[row], sizes[row] = at, int(size)
            at += int(size) * widths[prop]
    return at
