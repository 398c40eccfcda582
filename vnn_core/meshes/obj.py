"""Wavefront OBJ."""

import re
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.arrays import Growing, gather, groups
from vnn_core.meshes.formats import MAX_VERTICES, check_counts
from vnn_core.meshes.materials import PLAIN, looked_up
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.mtl import Entry, read_libraries
from vnn_core.meshes.polygons import Polygons
from vnn_core.meshes.scenes import Node, Piece, Rows, Scene, changed
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.text import Lines, colours_at, label, points, scan_lines, utf8

_KEYWORDS, _LABELS = (b"v", b"f", b"surf"), (b"o", b"g", b"usemtl", b"mtllib")
_VERTEX, _FACE, _SURFACE, _OBJECT, _GROUP, _MATERIAL, _LIBRARY = range(7)
_MOST_GROUPS = 20_000  # with more, they are patches and not things
# Only a number can continue a line that matters. A comment may end in a Windows path.
_CONTINUATION = re.compile(rb"\\[ \t]*+(?:\r\n?|\n)(?=[ \t]*+[-+.\d])")
_OPEN_LAST_LINE = re.compile(rb"[\r\n][ \t]*+(v[tn]?|f)((?:[ \t][^\r\n#]*+)?)\Z")
_MAX_UNUSED_SHARE = 0.05


class _Run(NamedTuple):
    """What holds for the faces that follow."""

    object: str = ""
    group: str = ""
    material: str = ""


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
    colours, runs, libraries = Growing(np.float32), {0: _Run()}, []  # runs by their first polygon
    run = runs[0]
    for lines in scan_lines(text, keywords=_KEYWORDS, labels=_LABELS):
        if (lines.kinds == _SURFACE).any():
            raise Refused("unsupported feature: free-form surfaces; export polygons")
        is_vertex = lines.kinds == _VERTEX
        is_face, size, indices = _polygons(lines, len(coordinates) // 3)
        if (has_colour := (lines.sizes >= 6) & is_vertex).any():
            starts = lines.starts[is_vertex] + 3
            colours.extend_at(len(coordinates), colours_at(lines, starts, has_colour[is_vertex]))
        if len(labelled := np.flatnonzero(lines.kinds >= _OBJECT)):
            firsts = len(sizes) + np.cumsum(is_face)[labelled]
            columns = lines.kinds[labelled], lines.values[lines.starts[labelled]], firsts
            for kind, position, first in zip(*(column.tolist() for column in columns), strict=True):
                name = label(text, position)
                if kind == _LIBRARY:
                    libraries.append(name)
                elif kind == _OBJECT:
                    runs[first] = run = _Run(name, "", run.material)
                else:
                    runs[first] = run = run._replace(**{_Run._fields[kind - _OBJECT]: name})
        coordinates.extend(points(lines, is_vertex))
        corners.extend(checked_indices(indices - 1, MAX_VERTICES))
        sizes.extend(size)
        check_counts(len(coordinates) // 3, len(corners) - 2 * len(sizes))
    if not len(coordinates):
        raise Refused("not a model: no OBJ vertices")

    vertices = coordinates.array().reshape(-1, 3)
    polygons = Polygons(vertices, corners.array(), sizes.array())
    faces = polygons.faces
    if len(faces) and _is_cut(text, faces, len(vertices)):
        raise Refused("truncated: the file stops in the middle of a line")

    uv = cache(lambda: _uv(text, polygons.places))
    painted = cache(lambda: looked_up(colours.array(), faces)) if len(colours) else None
    materials = (
        read_libraries(libraries, side_files) if any(r.material for r in runs.values()) else {}
    )
    whole = Piece(vertices, faces, uv=uv, colours=painted)
    return Scene(_nodes(whole, _shares(runs, polygons, len(sizes)), materials), is_plate=True)


def _shares(runs: dict[int, _Run], polygons: Polygons, count: int) -> dict[_Run, Rows]:
    """The triangles of each distinct run among `count` polygons."""
    if len({one[:2] for one in runs.values()}) > _MOST_GROUPS:
        runs = {first: _Run(material=one.material) for first, one in runs.items()}
    runs = {first: one for first, one in runs.items() if first < count} or {0: _Run()}
    numbers = {one: number for number, one in enumerate(dict.fromkeys(runs.values()))}
    if len(numbers) == 1:
        return {runs[0]: slice(None)}
    of_polygon = np.repeat([numbers[one] for one in runs.values()], np.diff([*runs, count]))
    rows = groups(of_polygon[polygons.owners])
    return {one: rows[number] for one, number in numbers.items() if number in rows}


def _nodes(whole: Piece, shares: dict[_Run, Rows], materials: dict[str, Entry]) -> list[Node]:
    objects: dict[str, Node] = {}
    members: dict[tuple[str, str], Node] = {}
    for (name, group, material_name), rows in shares.items():
        node = objects.setdefault(name, Node(name))
        if group and (name, group) not in members:
            node.children.append(members.setdefault((name, group), Node(group)))
        piece, entry = whole.only(rows), materials.get(material_name, Entry(PLAIN))
        is_mapped = entry.material.texture or entry.material.mask
        uv = changed(piece.uv, entry.placed) if is_mapped else None
        # Scanners give their coloured vertices a grey material, which viewers ignore.
        material = entry.material
        if piece.colours and material is not PLAIN:
            material = replace(material, colour=(1, 1, 1))
        members.get((name, group), node).pieces.append(replace(piece, material=material, uv=uv))
    return list(objects.values())


def _polygons(lines: Lines, earlier: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which lines are polygons, their sizes, and their indices from 1, after `earlier` vertices."""
    is_face = (lines.kinds == _FACE) & (lines.sizes >= 3)
    size = lines.sizes[is_face]
    indices = gather(lines.values, lines.starts[is_face], size)
    relative = indices < 0
    if relative.any():  # counted back from the last vertex before the face
        before = earlier + np.cumsum(lines.kinds == _VERTEX)[is_face]
        indices += relative * np.repeat(before + 1, size)
    return is_face, size, indices


def _uv(text: bytes, positions: np.ndarray) -> np.ndarray | None:
    """A second scan, which grey views are spared. Broken coordinates cost only the texture."""
    table, corners = Growing(np.float32), Growing(np.int32)
    table.extend(np.zeros(2))  # for corners without any
    try:
        for lines in scan_lines(text, keywords=(b"vt", b"f"), second_field=b"f"):
            corners.extend(_polygons(lines, len(table) // 2 - 1)[2].clip(0, MAX_VERTICES))
            is_vertex = lines.kinds == _VERTEX
            if is_vertex.any() and len(lines.values):
                pairs = lines.values.take(lines.starts[is_vertex, None] + (0, 1), mode="clip")
                table.extend(pairs * (lines.sizes[is_vertex, None] > (0, 1)))
    except Refused:
        return None
    if len(table) == 2:
        return None
    return table.array().reshape(-1, 2).take(corners.array()[positions], axis=0, mode="clip")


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
