"""USD as text, binary or package: the stage as it is authored, at its first frame."""

import numpy as np

from vnn_core.axes import Axis
from vnn_core.errors import Refused, Unavailable
from vnn_core.meshes.arrays import groups
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.scenes import IDENTITY, INVISIBLE, Node, Scene
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.skins import in_world

try:
    from pxr import Sdf, Tf, Usd, UsdGeom, UsdShade, UsdUtils
except ImportError as error:
    raise Unavailable("USD needs a library that is not installed: pip install usd-core") from error

from vnn_core.meshes.usd_layers import Layers, cause_of
from vnn_core.meshes.usd_materials import Materials
from vnn_core.meshes.usd_rigs import Rigs
from vnn_core.meshes.usd_shapes import polygons_of

_UP_AXES: dict[str, Axis] = {"X": "x", "Y": "y", "Z": "z"}
_MATERIAL_FOLDERS = {"looks", "materials", "mtl"}


def read(data: bytes, side_files: SideFiles) -> Scene:
    _silencer = UsdUtils.CoalescingDiagnosticDelegate()  # takes the warnings while it lives
    try:
        layers = Layers(data, side_files)
        stage, reader = layers.stage, _Reader(layers)
        reader.refuse_gaps()
        has_unit = UsdGeom.StageHasAuthoredMetersPerUnit(stage)
        return Scene(
            reader.children(stage.GetPseudoRoot(), IDENTITY),
            1000 * UsdGeom.GetStageMetersPerUnit(stage) if has_unit else None,
            _UP_AXES.get(UsdGeom.GetStageUpAxis(stage)),
        )
    except Tf.ErrorException as error:
        raise Refused(f"malformed USD: {cause_of(error)}") from error


class _Reader:
    def __init__(self, layers: Layers) -> None:
        self._layers, self._stage = layers, layers.stage
        self._time = Usd.TimeCode.EarliestTime()
        if self._stage.HasAuthoredMetadata("startTimeCode"):
            self._time = Usd.TimeCode(self._stage.GetStartTimeCode())
        self._materials, self._rigs = Materials(layers, self._time), Rigs(self._time)
        self._nodes: dict[Usd.Prim, Node] = {}
        self._prototypes: dict[tuple, list[Node]] = {}
        self._vertices = self._triangles = self._instances = 0

    def refuse_gaps(self) -> None:
        """A layer that could not be read is a gap in the shape, unless nothing of it would show."""
        if not self._layers.unread:
            return
        needed = {name for one in self._stage.GetUsedLayers() for name in one.subLayerPaths}
        for error in self._stage.GetCompositionErrors():
            if self._could_show(self._stage.GetPrimAtPath(error.rootSite.path)):
                needed.update(str(error).split("@"))  # it gives the layers' names between these
        for layer, cause in self._layers.unread.items():
            if layer.identifier in needed:
                raise cause

    def _could_show(self, prim: Usd.Prim) -> bool:
        while prim and not prim.IsPseudoRoot():
            is_look = prim.IsA(UsdShade.NodeGraph) or prim.GetName().lower() in _MATERIAL_FOLDERS
            if is_look or self._hidden(prim) or self._hidden_by_purpose(prim):
                return False
            prim = prim.GetParent()
        return True

    def children(self, prim: Usd.Prim, to_world: np.ndarray) -> list[Node]:
        return [
            self._node(child, to_world)
            for child in prim.GetFilteredChildren(
                Usd.TraverseInstanceProxies(Usd.PrimAllPrimsPredicate)
            )
            if child.GetSpecifier() == Sdf.SpecifierDef and not child.IsA(UsdShade.NodeGraph)
        ]

    def _hidden(self, prim: Usd.Prim) -> str | None:
        if not prim.IsActive():
            return "inactive"
        visibility = prim.GetAttribute("visibility")
        return INVISIBLE if visibility and visibility.Get(self._time) == "invisible" else None

    def _hidden_by_purpose(self, prim: Usd.Prim) -> str | None:
        """A prim may have another purpose than its parent, so only what is drawn is asked."""
        image = UsdGeom.Imageable(prim)
        if (purpose := image.ComputePurpose()) == "default":
            return None
        if purpose != "render":
            return "a proxy" if purpose == "proxy" else "a guide"
        is_off = image.ComputeEffectiveVisibility(purpose, self._time) == "invisible"
        return INVISIBLE if is_off else None

    def _node(self, prim: Usd.Prim, parent_to_world: np.ndarray) -> Node:
        if prim in self._nodes:
            return self._nodes[prim]
        check_counts(instances=len(self._nodes))
        self._nodes[prim] = node = Node(prim.GetDisplayName() or prim.GetName())
        node.hidden = self._hidden(prim)
        if placed := UsdGeom.Xformable(prim):
            node.matrix = np.array(placed.GetLocalTransformation(self._time)).T
            if placed.GetResetXformStack():
                node.matrix = np.linalg.pinv(parent_to_world) @ node.matrix
        to_world = parent_to_world @ node.matrix
        if prim.IsA(UsdGeom.PointInstancer):  # its children are shown only as its prototypes
            node.hidden = node.hidden or self._hidden_by_purpose(prim)
            node.children = self._scattered(UsdGeom.PointInstancer(prim))
            return node
        if prim.IsInstance():
            key = (
                prim.GetPrototype(),
                self._hidden_by_purpose(prim),
                *self._materials.inherited(prim),
            )
            if key not in self._prototypes:
                self._prototypes[key] = self.children(prim, to_world)
            node.children = list(self._prototypes[key])
        else:
            node.children = self.children(prim, to_world)
        if prim.IsA(UsdGeom.Gprim):
            node.hidden = node.hidden or self._hidden_by_purpose(prim)
            self._add_surface(prim, node, to_world)
        return node

    def _add_surface(self, prim: Usd.Prim, node: Node, to_world: np.ndarray) -> None:
        if prim.IsA(UsdGeom.NurbsPatch) and self._could_show(prim):
            raise Refused("unsupported feature: NURBS surfaces; export polygons")
        vertices, corners, sizes = polygons_of(prim, self._time)
        if not len(vertices) and self._layers.has_clips and self._could_show(prim):
            raise Refused("unsupported feature: geometry in USD value clips")
        self._vertices += len(vertices)
        self._triangles += int(np.maximum(sizes - 2, 0).sum())
        check_counts(self._vertices, self._triangles)
        vertices, is_in_world = self._rigs.posed(prim, vertices)
        pieces = self._materials.pieces(prim, vertices, corners, sizes)
        if is_in_world:
            node.children.append(in_world(pieces, to_world))
        else:
            node.pieces = pieces

    def _scattered(self, instancer: UsdGeom.PointInstancer) -> list[Node]:
        chosen = np.array(instancer.GetProtoIndicesAttr().Get(self._time) or (), int)
        self._instances += len(chosen)
        check_counts(instances=self._instances)
        if not len(chosen):
            return []
        matrices = instancer.ComputeInstanceTransformsAtTime(
            self._time, self._time, instancer.ExcludeProtoXform, instancer.IgnoreMask
        )
        if len(matrices) != len(chosen):
            raise Refused("malformed USD: a point instancer's lists do not agree")
        matrices = np.array(matrices).transpose(0, 2, 1)
        is_shown = np.array(instancer.ComputeMaskAtTime(self._time) or [True] * len(chosen))
        paths, nodes = instancer.GetPrototypesRel().GetForwardedTargets(), []
        for index, rows in groups(chosen).items():
            if not (prototype := self._stage.GetPrimAtPath(paths[index])):
                raise Refused(f"broken reference: no prim is called {str(paths[index])[:200]!r}")
            below = [self._node(prototype, IDENTITY)]
            for some, hidden in ((rows[is_shown[rows]], None), (rows[~is_shown[rows]], INVISIBLE)):
                if len(some):
                    nodes.append(Node(children=below, matrix=matrices[some], hidden=hidden))
        return nodes
