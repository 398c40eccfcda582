"""COLLADA 1.4 and 1.5."""

from collections.abc import Iterator
from urllib.parse import unquote

import numpy as np
from lxml import etree
from lxml.etree import _Element as Element

from vnn_core.axes import Axis
from vnn_core.errors import Refused
from vnn_core.meshes.formats import check_counts, check_holds
from vnn_core.meshes.markup import parse_xml
from vnn_core.meshes.mesh import Mesh
from vnn_core.meshes.polygons import clip_ears, fan_faces, strip_faces, triangulate
from vnn_core.meshes.scenes import IDENTITY, Part, affine, assemble, placements
from vnn_core.meshes.text import scan_numbers

_UP_AXES: dict[str, Axis] = {"X_UP": "x", "Y_UP": "y", "Z_UP": "z"}
_SURFACES = [f"{{*}}{tag}" for tag in ("triangles", "polylist", "polygons", "tristrips", "trifans")]
_TRANSFORMS = [
    f"{{*}}{tag}" for tag in ("matrix", "translate", "rotate", "scale", "lookat", "skew")
]


def read(data: bytes) -> Mesh:
    root = parse_xml(data)
    if _tag(root) != "COLLADA":
        raise Refused("not a model: XML, but not COLLADA")
    up = _UP_AXES.get(root.findtext("{*}asset/{*}up_axis", "").strip().upper(), "y")
    return assemble(_Document(root).parts(), up)


class _Document:
    def __init__(self, root: Element) -> None:
        self._root = root
        # Exporters reuse an id for elements of different kinds.
        self._by_id: dict[tuple[str, str], Element] = {}
        for element in root.iter(
            "{*}geometry", "{*}node", "{*}visual_scene", "{*}source", "{*}float_array"
        ):
            self._by_id.setdefault((_tag(element), element.get("id")), element)

    def parts(self) -> Iterator[Part]:
        placed = placements(self._root, self._children)
        meshes = []
        for element, matrices in placed.items():
            if _tag(element) == "geometry":
                for unsupported in element.iterchildren("{*}brep", "{*}convex_mesh"):
                    raise Refused(f"unsupported feature: <{_tag(unsupported)}> geometry")
                meshes += [(mesh, matrices) for mesh in element.iterchildren("{*}mesh")]
        check_counts(triangles=sum(_declared(mesh) * len(matrices) for mesh, matrices in meshes))
        for mesh, matrices in meshes:
            if surfaces := [
                one for one in mesh.iterchildren(*_SURFACES) if one.get("count") != "0"
            ]:
                vertices = self._vertices(mesh)
                faces = [_faces(surface, vertices) for surface in surfaces]
                yield Part(vertices, np.concatenate(faces), matrices)

    def _children(self, element: Element) -> Iterator[tuple[Element, np.ndarray]]:
        if element is self._root:
            scenes = element.findall("{*}library_visual_scenes/{*}visual_scene")
            shown = element.find("{*}scene/{*}instance_visual_scene")
            if shown is not None and len(scenes) != 1:
                scenes = [self._find("visual_scene", shown.get("url"))]
            for child in scenes[:1] or element.iterfind("{*}library_geometries/{*}geometry"):
                yield child, IDENTITY
            return
        matrix = IDENTITY
        for transform in element.iterchildren(*_TRANSFORMS):
            matrix = matrix @ _matrix(transform)
        for child in element.iterchildren(etree.Element):
            match _tag(child):
                case "node":
                    yield child, matrix
                case "instance_node":
                    yield self._find("node", child.get("url")), matrix
                case "instance_geometry":
                    yield self._find("geometry", child.get("url")), matrix
                case "instance_controller":
                    raise Refused("unsupported feature: a skin or morph targets")

    def _find(self, tag: str, url: str, near: Element | None = None) -> Element:
        """What a URL names. Meshes often repeat the ids of others, so `near` goes first."""
        file, _, name = url.rpartition("#")
        if file and (tag, url[1:]) not in self._by_id:
            raise Refused(f"unsupported feature: geometry in another file, {url[:200]!r}")
        for spelling in (url.removeprefix("#"), unquote(name, "latin-1")):
            for element in () if near is None else near.iter(f"{{*}}{tag}"):
                if element.get("id") == spelling:
                    return element
            if (tag, spelling) in self._by_id:
                return self._by_id[tag, spelling]
        raise Refused(f"broken reference: no <{tag}> is called {name[:200]!r}")

    def _vertices(self, mesh: Element) -> np.ndarray:
        position = _child(mesh, "{*}vertices/{*}input[@semantic='POSITION']")
        source = self._find("source", position.attrib["source"], mesh)
        accessor = _child(source, "{*}technique_common/{*}accessor")
        array = source.find("{*}float_array")
        if array is None:
            array = self._find("float_array", accessor.attrib["source"])
        stride, start = int(accessor.get("stride", 3)), int(accessor.get("offset", 0))
        # A parameter without a name is a column to skip.
        named = [i for i, param in enumerate(accessor.iterfind("{*}param")) if param.get("name")]
        values = _numbers(array)[start:]
        rows = values[: len(values) // stride * stride].reshape(-1, max(stride, 1))
        return rows[:, named[:3] if len(named) >= 3 else [0, 1, 2]]


def _declared(mesh: Element) -> int:
    return sum(int(surface.get("count", 0)) for surface in mesh.iterchildren(*_SURFACES))


def _faces(surface: Element, vertices: np.ndarray) -> np.ndarray:
    # Each corner has one index for each offset that the inputs use.
    stride = 1 + max(int(one.get("offset", 0)) for one in surface.iterfind("{*}input"))
    vertex_input = _child(surface, "{*}input[@semantic='VERTEX']")
    offset = int(vertex_input.get("offset", 0))
    owner = surface.getparent().find("{*}vertices").get("id")
    if unquote(vertex_input.attrib["source"], "latin-1").removeprefix("#") != unquote(
        owner, "latin-1"
    ):
        raise Refused(f"broken reference: no <vertices> is called {vertex_input.get('source')!r}")

    def corners(*lists: Element) -> np.ndarray:
        indices = _numbers(*lists)
        if len(indices) % stride:
            raise Refused("malformed: a list of indices stops inside a corner")
        return indices.reshape(-1, stride)[:, offset]

    lists, kind = surface.findall("{*}p"), _tag(surface)
    if kind in ("tristrips", "trifans"):
        cut = strip_faces if kind == "tristrips" else fan_faces
        return np.concatenate([cut(corners(one)) for one in lists])
    indices = corners(*lists)
    if kind == "triangles":
        check_counts(triangles=len(indices) // 3)
        sizes = np.full(len(indices) // 3, 3)
    elif kind == "polylist":
        sizes = _numbers(*surface.iterfind("{*}vcount"))
    else:
        sizes = np.array([len((one.text or "").split()) // stride for one in lists], int)
    holed = [[corners(ring) for ring in rings] for rings in surface.iterfind("{*}ph")]
    check_holds(int(surface.get("count", 0)), len(sizes) + len(holed))
    faces = [triangulate(vertices, indices, sizes), *(clip_ears(vertices, one) for one in holed)]
    return np.concatenate(faces)


def _matrix(transform: Element) -> np.ndarray:
    values = _numbers(transform)
    match _tag(transform):
        case "matrix":
            return values.reshape(4, 4)
        case "translate":
            return affine(translation=values.reshape(3))
        case "scale":
            return affine(scale=values.reshape(3))
        case "rotate":
            axis, half_angle = values[:3], np.radians(values[3]) / 2
            if not axis.any():
                return IDENTITY
            sine = axis / np.linalg.norm(axis) * np.sin(half_angle)
            return affine(rotation=(*sine, np.cos(half_angle)))
        case "lookat":
            eye, target, up = values.reshape(3, 3)
            right = np.cross(up, eye - target)
            axes = np.array([right, np.cross(eye - target, right), eye - target])
            matrix = affine(translation=eye)
            matrix[:3, :3] = axes.T / np.linalg.norm(axes, axis=1)
            return matrix
    raise Refused("unsupported feature: a <skew> transform")


def _numbers(*elements: Element) -> np.ndarray:
    return scan_numbers(" ".join(element.text or "" for element in elements).encode())


def _child(element: Element, path: str) -> Element:
    if (child := element.find(path)) is None:
        raise Refused(f"malformed: <{_tag(element)}> has no {path.replace('{*}', '')}")
    return child


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
