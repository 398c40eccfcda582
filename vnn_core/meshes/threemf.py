"""3MF, with the production extension and the slicers' notes on what is not part of the model."""

import posixpath
from dataclasses import replace
from urllib.parse import unquote
from zipfile import ZipInfo

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.formats import ALWAYS_SMALL_BYTES, optional
from vnn_core.meshes.markup import parse_xml
from vnn_core.meshes.materials import PLAIN
from vnn_core.meshes.packages import Package
from vnn_core.meshes.scenes import Node, Piece, Scene
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.threemf_model import BUILD, Component, ModelObject, ModelPart
from vnn_core.meshes.threemf_slicers import SLICER_AID, Project, Volume

_Key = tuple[str, str]  # a model part's name, and an object's id in it


def read(data: bytes, side_files: SideFiles) -> Scene:
    return _Reader(Package(data)).scene()


class _Reader:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._members = {_part_name(member.filename): member for member in package.members}
        self._models: dict[str, ModelPart] = {}
        self._nodes: dict[_Key, Node] = {}
        self._unfilled: list[_Key] = []
        self._root = self._root_name()
        self._project = Project(self._note)

    def scene(self) -> Scene:
        build = self._node((self._root, BUILD))
        while self._unfilled:
            self._fill(self._unfilled.pop())
        # The volumes of a slicer's object are one print, where a CAD export's are parts.
        is_assembly = not self._project.names or sum(not n.hidden for n in build.children) > 1
        return Scene(build.children, self._models[self._root].unit, "z", is_assembly, is_plate=True)

    def _root_name(self) -> str:
        notes = self._note("_rels/.rels")
        for relationship in parse_xml(notes).iterfind("{*}Relationship") if notes else ():
            if relationship.get("Type", "").endswith("/3dmodel"):
                return _part_name(relationship.attrib["Target"])
        return "3d/3dmodel.model"

    def _note(self, name: str) -> bytes:
        if name not in self._members:
            return b""
        with self._package.open(self._members[name]) as part:
            return part.read(ALWAYS_SMALL_BYTES)

    def _picture(self, path: str) -> bytes | None:
        return optional(lambda: self._package.read(self._member(_part_name(path))))

    def _node(self, key: _Key) -> Node:
        if key not in self._nodes:
            noted = self._project.names.get(key[1]) if key[0] == self._root else None
            self._nodes[key] = Node(noted or self._object(key).attributes.get("name", ""))
            self._unfilled.append(key)
        return self._nodes[key]

    def _fill(self, key: _Key) -> None:
        node, held = self._nodes[key], self._object(key)
        node.children = [self._instance(key, component) for component in held.components]
        if not len(held.coordinates):
            return
        palette = self._models[key[0]].palette
        material = palette.plain(held.attributes.get("pid"), held.attributes.get("pindex"))
        piece = Piece(held.vertices(), held.faces(), material)
        if volumes := self._project.ranges.get(key[1]) if key[0] == self._root else None:
            node.children += [_volume(one, piece.only(one.faces)) for one in volumes]
            is_loose = np.ones(len(piece.faces), np.bool_)
            for volume in volumes:
                is_loose[volume.faces] = False
            node.pieces = [piece.only(np.flatnonzero(is_loose))] if is_loose.any() else []
        elif len(held.properties):
            given = held.properties.array().reshape(-1, 5)
            properties = np.full((len(piece.faces), 4), -1, np.int32)
            properties[given[:, 0]] = given[:, 1:]
            node.pieces = palette.painted(piece, properties)
        else:
            node.pieces = [piece]

    def _instance(self, parent: _Key, component: Component) -> Node:
        key = _part_name(component.path) if component.path else parent[0], component.number
        held, shared = self._object(key), self._node(key)
        volume = self._project.components.get((parent[1], component.number))
        if volume and parent[0] == self._root and not held.components:
            node = _volume(volume, Piece(held.vertices(), held.faces()))
        else:
            node = Node(children=[shared], hidden=None if held.is_model else SLICER_AID)
        node.matrix = component.matrix
        if parent[1] == BUILD:
            node.name = shared.name
        if not component.is_printed:
            node.hidden = "not printed"
        return node

    def _object(self, key: _Key) -> ModelObject:
        name, number = key
        if name not in self._models:
            with self._package.open(self._member(name)) as part:
                elsewhere = sum(model.triangles for model in self._models.values())
                self._models[name] = ModelPart(part, elsewhere, self._picture)
        if number not in self._models[name].objects:
            raise Refused(f"broken reference: no object {number!r} in {name}")
        return self._models[name].objects[number]

    def _member(self, name: str) -> ZipInfo:
        if name not in self._members:
            raise Refused(f"broken reference: the archive has no part {name!r}")
        return self._members[name]


def _volume(volume: Volume, piece: Piece) -> Node:
    pieces = [piece if volume.material is PLAIN else replace(piece, material=volume.material)]
    return Node(volume.name, pieces, hidden=volume.hidden, negative=volume.negative)


def _part_name(path: str) -> str:
    return posixpath.normpath(unquote(path).replace("\\", "/")).lstrip("/").lower()
