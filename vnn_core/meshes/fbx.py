"""FBX 2011 and later, binary and ASCII, in the pose that is stored apart from any animation."""

from functools import cached_property
from typing import cast

import numpy as np

from vnn_core.axes import Axis
from vnn_core.errors import Refused
from vnn_core.meshes.fbx_file import FbxFile, Object
from vnn_core.meshes.fbx_materials import Materials
from vnn_core.meshes.fbx_transforms import Place, geometry_matrix
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.polygons import Polygons
from vnn_core.meshes.scenes import INVISIBLE, LOWER_DETAIL, Node, Piece, Scene
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.skins import in_world, skinned

_CURVED = ("NurbsSurface", "TrimNurbsSurface", "Nurb", "Nurbs", "Patch")


def read(data: bytes, side_files: SideFiles) -> Scene:
    file = FbxFile(data)
    settings = file.settings
    sign = "-" if settings.number("UpAxisSign", 1) < 0 else ""
    up = cast(Axis, sign + "xyz"[int(settings.number("UpAxis", 1))])
    unit = 10 * float(settings.number("UnitScaleFactor")) or None
    return Scene(_Reader(file, side_files).nodes(), unit, up)


class _Reader:
    def __init__(self, file: FbxFile, side_files: SideFiles) -> None:
        self._file, self._materials = file, Materials(file, side_files)
        self._pieces: dict[tuple, list[Piece]] = {}
        self._vertices = self._triangles = 0
        check_counts(instances=len(file.objects["Model"]))
        self._places = {file.root: Place()}
        self._parents: dict[Object, Object] = {}  # each model comes after its parent
        pending = [file.root]
        for parent in pending:
            for model in parent.linked("Model"):
                if model not in self._places:
                    self._places[model] = self._places[parent].child(model)
                    self._parents[model] = parent
                    pending.append(model)

    def nodes(self) -> list[Node]:
        root, unseen = Node(), set[Object]()
        nodes = {self._file.root: root}
        lod_groups = filter(_is_lod_group, self._parents)
        lower_levels = {model for group in lod_groups for model in group.linked("Model")[1:]}
        for model, parent in self._parents.items():
            place = self._places[model]
            nodes[model] = node = Node(model.name, matrix=place.to_parent)
            inherits = model.number("Visibility Inheritance", 1)
            if not self._is_visible(model) or (parent in unseen and inherits):
                unseen.add(model)
                node.hidden = INVISIBLE
            if model in lower_levels:
                node.hidden = LOWER_DETAIL
            if parent in unseen and model not in unseen:  # shown, though its parent is not
                node.matrix = place.to_world
                root.children.append(node)
            else:
                nodes[parent].children.append(node)
            for geometry in model.linked("Geometry"):
                self._add(geometry, model, node, model in unseen)
        return root.children

    @cached_property
    def _on_hidden_layers(self) -> set[Object]:
        return {
            model
            for layer in self._file.objects["CollectionExclusive"]
            if not layer.number("Show", 1)
            for model in layer.linked("Model")
        }

    def _is_visible(self, model: Object) -> bool:
        is_on = model.number("Visibility", 1) and model.number("Show", 1)
        return bool(is_on) and model not in self._on_hidden_layers

    def _add(self, geometry: Object, model: Object, node: Node, unseen: bool) -> None:
        if geometry.subkind in _CURVED and not unseen:
            raise Refused("unsupported feature: NURBS surfaces; export polygons")
        if geometry.subkind != "Mesh":
            return
        to_node, to_world = geometry_matrix(model), self._places[model].to_world
        clusters = [
            cluster
            for skin in geometry.linked("Deformer", "Skin")[:1]
            for cluster in skin.linked("Deformer", "Cluster")
            if any(bone in self._places for bone in cluster.linked("Model"))
        ]
        materials = model.linked("Material")
        key = (geometry, model if clusters else None, *materials)
        if key not in self._pieces:
            vertices = self._morphed(geometry)
            if clusters:
                vertices = self._skinned(vertices, clusters, to_node, to_world)
            polygons = self._polygons(geometry, vertices)
            self._pieces[key] = self._materials.pieces(geometry, materials, vertices, polygons)
        pieces = self._pieces[key]
        holder = in_world(pieces, to_world) if clusters else Node(pieces=pieces, matrix=to_node)
        if not geometry.number("Primary Visibility", 1):
            holder.hidden = INVISIBLE
        node.children.append(holder)

    def _morphed(self, geometry: Object) -> np.ndarray:
        vertices = geometry.record.numbers("Vertices").astype(float, copy=False).reshape(-1, 3)
        self._vertices += len(vertices)
        check_counts(vertices=self._vertices)
        for deformer in geometry.linked("Deformer", "BlendShape"):
            for channel in deformer.linked("Deformer", "BlendShapeChannel"):
                for shape, weight in _shape_weights(channel):
                    moved = checked_indices(shape.record.numbers("Indexes"), len(vertices))
                    vertices = vertices.copy()
                    vertices[moved] += weight * shape.record.numbers("Vertices").reshape(-1, 3)
        return vertices

    def _skinned(
        self,
        vertices: np.ndarray,
        clusters: list[Object],
        to_node: np.ndarray,
        to_world: np.ndarray,
    ) -> np.ndarray:
        held = [cluster.record.numbers("Indexes") for cluster in clusters]
        weights = np.concatenate([cluster.record.numbers("Weights") for cluster in clusters])
        joints = np.repeat(np.arange(len(clusters)), [len(some) for some in held])
        # A cluster's Transform leads from the mesh's node to the bone, as they were bound.
        matrices = [
            self._places[cluster.linked("Model")[0]].to_world
            @ cluster.record.numbers("Transform").reshape(4, 4).T
            @ to_node
            for cluster in clusters
        ]
        loose = to_world @ to_node
        return skinned(vertices, np.concatenate(held), joints, weights, np.array(matrices), loose)

    def _polygons(self, geometry: Object, vertices: np.ndarray) -> Polygons:
        corners = geometry.record.numbers("PolygonVertexIndex")
        is_last = corners < 0  # of its polygon, and stored with its bits flipped
        is_last[-1:] = True
        sizes = np.diff(np.flatnonzero(is_last), prepend=-1)
        self._triangles += int(np.maximum(sizes - 2, 0).sum())
        check_counts(triangles=self._triangles)
        return Polygons(vertices, np.where(corners < 0, -1 - corners, corners), sizes)


def _is_lod_group(model: Object) -> bool:
    return model.subkind == "LodGroup" or bool(model.linked("NodeAttribute", "LodGroup"))


def _shape_weights(channel: Object) -> list[tuple[Object, float]]:
    """The shapes that a channel mixes in: it passes through each on its way from 0 to 100%."""
    stored = channel.record.find("DeformPercent")
    percent = channel.number("DeformPercent", stored.values[0] if stored else 0)
    shapes = channel.linked("Geometry", "Shape")
    if not percent or not shapes:
        return []
    stops = channel.record.numbers("FullWeights")
    if len(stops) != len(shapes) or len(shapes) == 1:
        return [(shapes[-1], percent / 100)]
    weights = [np.interp(percent, [0, *stops], own) for own in np.eye(len(shapes) + 1)[1:]]
    return [(shape, float(weight)) for shape, weight in zip(shapes, weights, strict=True) if weight]
