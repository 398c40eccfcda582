"""The default scene of a glTF 2.0 file, in the pose that a viewer shows before any animation."""

from functools import cached_property

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.gltf_file import GltfFile, Json, extension
from vnn_core.meshes.gltf_hiding import hidden_nodes
from vnn_core.meshes.gltf_materials import Materials
from vnn_core.meshes.polygons import fan_faces, strip_faces
from vnn_core.meshes.scenes import IDENTITY, Node, Piece, Scene, affine, placements
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.skins import in_world, skinned

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_POSE = ("translation", "rotation", "scale")


def read(data: bytes, side_files: SideFiles) -> Scene:
    return Scene(_Reader(GltfFile(data, side_files)).roots, unit=1000, up="y")


class _Reader:
    def __init__(self, file: GltfFile) -> None:
        self._file, self._materials = file, Materials(file)
        self._meshes: dict[tuple, list[Piece]] = {}
        self._skins: dict[int, np.ndarray] = {}
        self._triangles = self._copied_vertices = self._instances = 0
        if not file.json.get("nodes"):  # a library of meshes, without a scene
            file.json["nodes"] = [{"mesh": at} for at in range(len(file.json.get("meshes", [])))]
        entries = file.json["nodes"]
        check_counts(instances=len(entries))
        nested = {child for entry in entries for child in entry.get("children", [])}
        self._tops = [index for index in range(len(entries)) if index not in nested]
        roots = self._tops
        if file.json.get("scenes"):
            roots = file.get("scenes", file.json.get("scene", 0)).get("nodes", [])

        nodes, pending, hidden = dict[int, Node](), list(roots), hidden_nodes(file)
        while pending:
            if (index := pending.pop()) not in nodes:
                nodes[index] = self._node(index)
                nodes[index].hidden = hidden.get(index)
                pending += entries[index].get("children", [])
        for index, node in nodes.items():
            node.children += [nodes[child] for child in entries[index].get("children", [])]
        self.roots = [nodes[index] for index in roots]

    def _node(self, index: int) -> Node:
        entry = self._file.get("nodes", index)
        node = Node(str(entry.get("name") or ""), matrix=_matrix(entry))
        if "mesh" not in entry:
            return node
        mesh = self._file.get("meshes", entry["mesh"])
        node.name = node.name or str(mesh.get("name") or "")
        weights, skin = tuple(entry.get("weights") or mesh.get("weights", ())), entry.get("skin")
        if not any("JOINTS_0" in one["attributes"] for one in mesh["primitives"]):
            skin = None
        to_world = IDENTITY if skin is None else self._world[index][0]
        # Nodes that show the same mesh in the same pose share one copy of it.
        key = (entry["mesh"], weights, None if skin is None else index)
        if key not in self._meshes:
            self._meshes[key] = [
                self._piece(primitive, weights, skin, to_world)
                for primitive in mesh["primitives"]
                if "POSITION" in primitive["attributes"]
            ]
        if skin is not None:
            node.children.append(in_world(self._meshes[key], to_world))
        elif (copies := self._copies(entry)) is not None:
            node.children.append(Node(pieces=self._meshes[key], matrix=copies))
        else:
            node.pieces = self._meshes[key]
        return node

    def _copies(self, entry: Json) -> np.ndarray | None:
        attributes = extension(entry, "EXT_mesh_gpu_instancing").get("attributes", {})
        used = {name: attributes[name.upper()] for name in _POSE if name.upper() in attributes}
        if not used:
            return None
        self._instances += max(self._file.get("accessors", at)["count"] for at in used.values())
        check_counts(instances=self._instances)
        return affine(**{name: self._file.accessor(at) for name, at in used.items()})

    def _piece(
        self, primitive: Json, weights: tuple, skin: int | None, to_world: np.ndarray
    ) -> Piece:
        file, attributes = self._file, primitive["attributes"]
        if primitive.get("mode", _TRIANGLES) < _TRIANGLES:  # points or lines
            return Piece(np.zeros((1, 3)), np.empty((0, 3), np.int32))
        self._triangles += _declared(file, primitive)
        check_counts(triangles=self._triangles)
        decoded, faces = _decompressed(file, primitive)

        def column(name: str) -> np.ndarray:
            return file.accessor(attributes[name], decoded.get(name))

        vertices = column("POSITION")
        if vertices.shape[1] != 3:
            raise Refused("malformed: positions do not have three coordinates")
        if faces is None:
            faces = _faces(file, primitive, len(vertices))
            file.check_written(attributes["POSITION"])
        if any(weights) or skin is not None:
            self._copied_vertices += len(vertices)
            check_counts(vertices=self._copied_vertices)
        for weight, target in zip(weights, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                vertices = vertices + float(weight) * file.accessor(target["POSITION"])
        if skin is not None:
            sets = [name for name in attributes if name.startswith("JOINTS_")]
            joints, shares = (
                np.hstack([vertices[:, :0], *(column(kind + name[6:]) for name in sets)])
                for kind in ("JOINTS", "WEIGHTS")
            )
            held = np.broadcast_to(np.arange(len(vertices))[:, None], joints.shape)
            vertices = skinned(vertices, held, joints, shares, self._joints(skin), to_world)
        return self._materials.piece(primitive, vertices, faces, column)

    @cached_property
    def _world(self) -> dict[int | None, np.ndarray]:
        """The place of every node, in any scene: a skin's joints need not be in the one shown."""

        def children(index: int | None) -> list[tuple[int | None, np.ndarray]]:
            below = self._tops if index is None else self._file.get("nodes", index).get("children")
            return [(child, _matrix(self._file.get("nodes", child))) for child in below or ()]

        return placements(None, children)

    def _joints(self, index: int) -> np.ndarray:
        if index not in self._skins:
            skin = self._file.get("skins", index)
            matrices = np.array([self._world[joint][0] for joint in skin["joints"]])
            if "inverseBindMatrices" in skin:
                inverses = self._file.accessor(skin["inverseBindMatrices"])[: len(matrices)]
                matrices = matrices @ inverses.reshape(len(matrices), 4, 4).transpose(0, 2, 1)
            self._skins[index] = matrices
        return self._skins[index]


def _matrix(entry: Json) -> np.ndarray:
    if "matrix" in entry:
        return np.array(entry["matrix"], float).reshape(4, 4).T
    pose = {key: entry[key] for key in _POSE if key in entry}
    return affine(**pose) if pose else IDENTITY


def _declared(file: GltfFile, primitive: Json) -> int:
    """How many triangles a primitive says that it has."""
    accessor = file.get("accessors", primitive.get("indices", primitive["attributes"]["POSITION"]))
    return accessor["count"] // (3 if primitive.get("mode", _TRIANGLES) == _TRIANGLES else 1)


def _faces(file: GltfFile, primitive: Json, vertex_count: int) -> np.ndarray:
    if "indices" in primitive:
        file.check_written(primitive["indices"])
        corners = file.accessor(primitive["indices"]).ravel()
    else:
        corners = np.arange(vertex_count, dtype=np.int32)
    if (mode := primitive.get("mode", _TRIANGLES)) != _TRIANGLES:
        return {_STRIP: strip_faces, _FAN: fan_faces}[mode](corners)
    if len(corners) % 3:
        raise Refused("malformed: a list of triangles has corners left over")
    return corners.reshape(-1, 3)


def _decompressed(
    file: GltfFile, primitive: Json
) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The attributes and triangles that Draco holds, if any."""
    if not (draco := extension(primitive, "KHR_draco_mesh_compression")):
        return {}, None
    import DracoPy

    data, ids = bytes(file.view(draco["bufferView"])), draco["attributes"]
    try:
        mesh = DracoPy.decode(data)
        columns = {name: mesh.get_attribute_by_unique_id(at)["data"] for name, at in ids.items()}
        return columns, mesh.faces
    except Exception as error:  # DracoPy raises plain exceptions among others
        raise Refused(f"malformed Draco data: {error}") from error
