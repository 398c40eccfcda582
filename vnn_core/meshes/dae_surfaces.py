"""The triangles of a COLLADA <mesh>, and the values at their corners."""

import numpy as np
from lxml.etree import _Element as Element

from vnn_core.errors import Refused
from vnn_core.meshes.dae_file import (
    DaeFile,
    child,
    index_rows,
    inputs,
    needed_input,
    numbers,
    offset,
    tag,
    unquoted,
)
from vnn_core.meshes.formats import check_counts, check_holds
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.polygons import Polygons, clip_ears, fan_faces, strip_faces

_KINDS = [f"{{*}}{name}" for name in ("triangles", "polylist", "polygons", "tristrips", "trifans")]


def surfaces_of(mesh: Element) -> list[Element]:
    return [one for one in mesh.iterchildren(*_KINDS) if one.get("count") != "0"]


class Surface:
    """One list of polygons, all of one material."""

    def __init__(self, file: DaeFile, element: Element, vertices: np.ndarray) -> None:
        self._file, self._element = file, element
        self._shared = child(element.getparent(), "{*}vertices")
        url = needed_input(element, "VERTEX").attrib["source"]
        if unquoted(url).removeprefix("#") != unquoted(self._shared.get("id")):
            raise Refused(f"broken reference: no <vertices> is called {url!r}")
        self._vertex_column = offset(element, "VERTEX")
        self._corners, self._places = self._cut(vertices)
        self.faces = checked_indices(self._at_corners(self._vertex_column), len(vertices))

    def input(self, semantic: str, wanted_set: str | None = None) -> Element | None:
        found = inputs(self._element, semantic) + inputs(self._shared, semantic)
        chosen = [one for one in found if wanted_set and one.get("set") == wanted_set]
        return next(iter(chosen or found), None)

    def values(self, source: Element, width: int) -> np.ndarray:
        """What an input gives at each corner of each face."""
        near = self._element.getparent()
        table = self._file.table(self._file.find("source", source.attrib["source"], near), width)
        is_shared = source.getparent() is self._shared
        column = self._vertex_column if is_shared else int(source.get("offset", 0))
        # SketchUp marks a corner that has no texture with -1.
        return table.take(self._at_corners(column).astype(int), axis=0, mode="clip")

    def _at_corners(self, column: int) -> np.ndarray:
        indices = self._corners[:, column]
        return indices.reshape(-1, 3) if self._places is None else indices[self._places]

    def _cut(self, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The indices of every corner, and triangles that name them, unless they come in threes."""
        element, kind = self._element, tag(self._element)
        lists = list(element.iterchildren("{*}p"))
        holed = [list(rings) for rings in element.iterchildren("{*}ph")]
        corners = index_rows(element, *lists, *(ring for rings in holed for ring in rings))
        used = corners[:, self._vertex_column]

        def size(one: Element) -> int:
            return len((one.text or "").split()) // corners.shape[1]

        if kind == "triangles":
            check_counts(triangles=len(used) // 3)
            check_holds(int(element.get("count", 0)), len(used) // 3)
            if len(used) % 3:
                raise Refused("malformed: a list of triangles has corners left over")
            return corners, None
        if kind == "polylist":
            sizes = numbers(*element.iterfind("{*}vcount"))
        else:
            sizes = np.array([size(one) for one in lists], int)
        if kind in ("tristrips", "trifans"):
            cut = strip_faces if kind == "tristrips" else fan_faces
            runs = np.split(np.arange(len(used)), np.cumsum(sizes)[:-1])
            return corners, np.concatenate([cut(run) for run in runs])
        check_holds(int(element.get("count", 0)), len(sizes) + len(holed))
        start = int(sizes.sum()) if holed else len(used)
        places = [Polygons(vertices, used[:start], sizes).places]
        for rings in holed:
            ends = np.cumsum([size(ring) for ring in rings])
            points = vertices[checked_indices(used[start : start + ends[-1]], len(vertices))]
            places.append(start + clip_ears(points, np.split(np.arange(ends[-1]), ends[:-1])))
            start += ends[-1]
        return corners, np.concatenate(places) if holed else places[0]
