"""COLLADA 1.4 and 1.5, in the pose that is stored apart from any animation."""

import re
from functools import cached_property

import numpy as np
from lxml.etree import _Element as Element

from vnn_core.axes import Axis
from vnn_core.errors import Refused
from vnn_core.meshes.dae_controllers import Controllers
from vnn_core.meshes.dae_file import DaeFile, first, numbers, tag
from vnn_core.meshes.dae_materials import Binding, Materials, bindings
from vnn_core.meshes.dae_surfaces import Surface, surfaces_of
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.scenes import IDENTITY, INVISIBLE, Node, Piece, Scene, affine, placements
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.skins import in_world
from vnn_core.meshes.text import scan_numbers

_UP_AXES: dict[str, Axis] = {"X_UP": "x", "Y_UP": "y", "Z_UP": "z"}
_TRANSFORMS = [
    f"{{*}}{name}" for name in ("matrix", "translate", "rotate", "scale", "lookat", "skew")
]


def read(data: bytes, side_files: SideFiles) -> Scene:
    file = DaeFile(data)
    up = _UP_AXES.get(file.root.findtext("{*}asset/{*}up_axis", "").strip().upper(), "y")
    return Scene(_Reader(file, side_files).nodes(), _millimetres(file), up)


def _millimetres(file: DaeFile) -> float | None:
    if (unit := file.root.find("{*}asset/{*}unit")) is None:
        return None
    (metres,) = scan_numbers((unit.get("meter") or "1").encode())  # the schema's default
    return 1000 * float(metres)


class _Reader:
    def __init__(self, file: DaeFile, side_files: SideFiles) -> None:
        self._file, self._materials = file, Materials(file, side_files)
        self._controllers = Controllers(file, lambda: self._world)
        self._pieces: dict[tuple, list[Piece]] = {}
        self._triangles = 0
        scenes = file.root.findall("{*}library_visual_scenes/{*}visual_scene")
        shown = file.root.find("{*}scene/{*}instance_visual_scene")
        if shown is not None and len(scenes) != 1:
            scenes = [file.find("visual_scene", shown.get("url"))]
        self._scene = scenes[0] if scenes else None

    def nodes(self) -> list[Node]:
        if self._scene is None:
            library = self._file.root.iterfind("{*}library_geometries/{*}geometry")
            return [Node(_name(one), self._shape(one, one, IDENTITY)) for one in library]
        layers = {one.text for one in self._scene.iterfind("{*}evaluate_scene/{*}render/{*}layer")}
        nodes, below, pending = dict[Element, Node](), {}, [self._scene]
        while pending:
            if (element := pending.pop()) not in nodes:
                nodes[element] = self._node(element, layers)
                below[element] = self._below(element)
                pending += below[element]
        for element, node in nodes.items():
            node.children += [nodes[one] for one in below[element]]
        return nodes[self._scene].children

    def _below(self, element: Element) -> list[Element]:
        return [
            one if tag(one) == "node" else self._file.find("node", one.get("url"))
            for one in element.iterchildren("{*}node", "{*}instance_node")
        ]

    @cached_property
    def _world(self) -> dict[Element, np.ndarray]:
        return placements(self._scene, lambda at: [(one, _matrix(one)) for one in self._below(at)])

    def _node(self, element: Element, layers: set[str]) -> Node:
        node = Node(_name(element), matrix=_matrix(element))
        own_layers = set(element.get("layer", "").split())
        switch = element.findtext("{*}extra/{*}technique/{*}visibility", "1").strip().lower()
        is_off = re.fullmatch(r"false|0[0.,]*", switch)
        if is_off or (layers and own_layers and not layers & own_layers):
            node.hidden = INVISIBLE
        for instance in element.iterchildren("{*}instance_geometry", "{*}instance_controller"):
            source = self._file.find(tag(instance).removeprefix("instance_"), instance.get("url"))
            if first(source, "skin") is None:
                node.children.append(Node(pieces=self._shape(source, instance, IDENTITY)))
            else:
                to_world = self._world[element][0]
                node.children.append(in_world(self._shape(source, instance, to_world), to_world))
        if len(node.children) == 1 and node.children[0].matrix is IDENTITY:
            node.pieces = node.children.pop().pieces
        return node

    def _shape(self, source: Element, instance: Element, to_world: np.ndarray) -> list[Piece]:
        """The pieces of a geometry or a controller, with the materials of one use of it."""
        bound = bindings(instance)
        key = (source, bound, None if first(source, "skin") is None else instance)
        if key in self._pieces:
            return self._pieces[key]
        geometry = self._controllers.geometry(source)
        for unsupported in geometry.iterchildren("{*}brep", "{*}convex_mesh"):
            raise Refused(f"unsupported feature: <{tag(unsupported)}> geometry")
        pieces = self._pieces[key] = list[Piece]()
        mesh = first(geometry, "mesh")
        if mesh is None or not (elements := surfaces_of(mesh)):
            return pieces
        vertices, by_symbol = self._controllers.vertices(source, instance, to_world), dict(bound)
        for element in elements:
            check_counts(triangles=self._triangles + int(element.get("count", 0)))
            surface, symbol = Surface(self._file, element, vertices), element.get("material", "")
            self._triangles += len(surface.faces)
            # Where nothing is bound, exporters mean the material of the symbol's own name.
            binding = by_symbol.get(symbol, Binding(symbol))
            pieces.append(self._materials.piece(vertices, surface, binding))
        return pieces


def _name(element: Element) -> str:
    return element.get("name") or element.get("id") or ""


def _matrix(node: Element) -> np.ndarray:
    matrix = IDENTITY
    for transform in node.iterchildren(*_TRANSFORMS):
        matrix = matrix @ _transform(transform)
    return matrix


def _transform(transform: Element) -> np.ndarray:
    values = numbers(transform)
    match tag(transform):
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
