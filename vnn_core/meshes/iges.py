"""IGES: each subfigure is tessellated once, and placed wherever the file uses it."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from OCP.BRepBuilderAPI import BRepBuilderAPI_Sewing
from OCP.BRepGProp import BRepGProp
from OCP.GProp import GProp_GProps
from OCP.IFSelect import IFSelect_RetDone
from OCP.IGESBasic import (
    IGESBasic_Group,
    IGESBasic_Name,
    IGESBasic_SingularSubfigure,
    IGESBasic_SubfigureDef,
)
from OCP.IGESCAFControl import IGESCAFControl
from OCP.IGESControl import IGESControl_Reader
from OCP.IGESGraph import IGESGraph_Color
from OCP.IGESToBRep import IGESToBRep, IGESToBRep_CurveAndSurface
from OCP.TopAbs import TopAbs_COMPOUND
from OCP.TopoDS import TopoDS_Shape

from vnn_core.errors import Refused
from vnn_core.meshes import cad
from vnn_core.meshes.cad import Entity, Style, StyledFace
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.materials import PLAIN, Material
from vnn_core.meshes.scenes import INVISIBLE, Node, Scene, affine
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.soup import placed
from vnn_core.meshes.text import utf8

_FIRST_LINE = re.compile(rb"[^\r\n]{72}[SG][ 0]{6}1")
_LAST_LINE = re.compile(rb"T[ 0]{6}1")
_SOLID, _FACE, _SHELL = 186, 510, 514
_TOPOLOGY = (_SOLID, _SHELL, _FACE)
# Open CASCADE would leave these out in silence.
_UNSUPPORTED = {
    180: "constructive solids",
    184: "constructive solids",
    430: "constructive solids",
    416: "parts in other files",
}
_SEAM = 1e-5  # the gap that is closed between surfaces, as a share of the component's diagonal


def read(data: bytes, side_files: SideFiles) -> Scene:
    content = utf8(data)
    if not _FIRST_LINE.match(content):
        raise Refused("not a model: no IGES start line; binary and compressed IGES are not read")
    if not _LAST_LINE.search(content[-4096:]):
        raise Refused("truncated: the closing line of the IGES file is missing")
    with cad.open_cascade("IGES"), tempfile.TemporaryDirectory() as folder:
        path, reader = Path(folder, "model.igs"), IGESControl_Reader()
        path.write_bytes(content)  # the library reads IGES only from a file
        if reader.ReadFile(str(path)) != IFSelect_RetDone:
            raise Refused("malformed IGES: its records cannot be parsed")
        root = _Assembly(reader).root()
    if not placed([root]):
        raise Refused("no faces: the file holds only curves, points or annotations")
    return Scene([root], cad.MILLIMETRES, is_assembly=True)


class _Assembly:
    """Walks the groups and subfigures, and has the library convert each solid and surface once."""

    def __init__(self, reader: IGESControl_Reader) -> None:
        self._reader, model = reader, reader.IGESModel()
        self._unit = model.GlobalSection().UnitValue()
        self._numbers = {model.Entity(n): n for n in range(1, model.NbEntities() + 1)}
        kinds = {entity.TypeNumber() for entity in self._numbers}
        for kind in kinds & _UNSUPPORTED.keys():
            raise Refused(f"unsupported feature: {_UNSUPPORTED[kind]}; export it as STEP")
        # Some programs write an assembly without subfigures, as named groups and solids.
        self._is_flat = not any(isinstance(e, IGESBasic_SubfigureDef) for e in self._numbers)
        self._mesher = cad.Mesher()
        self._nodes: dict[tuple[Entity, Material], Node | None] = {}
        self._bodies: dict[Entity, list[StyledFace]] = {}
        self._visits = self._declared = 0

    def root(self) -> Node:
        count = self._reader.NbRootsForTransfer()
        roots = [self._reader.RootForTransfer(number) for number in range(1, count + 1)]
        # A definition is shown only where it is placed, unless the file is a library of them.
        shown = [one for one in roots if not isinstance(one, IGESBasic_SubfigureDef)]
        root = self._node("", shown or roots, PLAIN)
        self._mesher.check_whole(self._declared)
        return root

    def _node(self, name: str, members: list[Entity], inherited: Material) -> Node:
        children: list[Node] = []
        solid: list[StyledFace] = []
        loose: list[StyledFace] = []
        for entity, style in self._leaves(members, Style(inherited), name, children):
            faces = [(face, own.within(style)) for face, own in self._body(entity)]
            (solid if entity.TypeNumber() == _SOLID or style.hidden else loose).extend(faces)
        node = self._mesher.node(name, [*solid, *_sewn(loose)])
        node.children += children
        return node

    def _leaves(
        self, members: Iterable[Entity], outer: Style, name: str, children: list[Node]
    ) -> Iterator[tuple[Entity, Style]]:
        """A component's own solids and surfaces. What it merely places is added to `children`."""
        for entity in filter(None, members):
            self._visits += 1
            check_counts(instances=self._visits)
            style = Style(_material(entity), entity.BlankStatus() == 1).within(outer)
            is_group = isinstance(entity, IGESBasic_Group)
            is_named = self._is_flat and _name(entity) not in ("", name)
            if isinstance(entity, IGESBasic_SingularSubfigure):
                children.append(self._instance(entity.Subfigure(), style, self._placing(entity)))
            elif isinstance(entity, IGESBasic_SubfigureDef):
                children.append(self._instance(entity, style, np.eye(4)))
            elif is_group and (is_named or entity.HasTransf()):
                children.append(self._instance(entity, style, self._placing(entity)))
            elif is_group:
                yield from self._leaves(_members(entity), style, name, children)
            elif is_named and entity.TypeNumber() == _SOLID:
                children.append(self._instance(entity, style, np.eye(4)))
            elif IGESToBRep.IsTopoSurface_s(entity) or entity.TypeNumber() in _TOPOLOGY:
                yield entity, style

    def _instance(self, component: Entity, style: Style, matrix: np.ndarray) -> Node:
        key = component, Style(_material(component)).within(style).material
        if key not in self._nodes:
            self._nodes[key] = None
            self._nodes[key] = self._node(_name(component), _members(component), key[1])
        if (node := self._nodes[key]) is None:
            raise Refused("malformed: a subfigure contains itself")
        return Node(children=[node], matrix=matrix, hidden=INVISIBLE if style.hidden else None)

    def _placing(self, entity: Entity) -> np.ndarray:
        matrix = cad.matrix(entity.CompoundLocation())
        if isinstance(entity, IGESBasic_SingularSubfigure):
            scale = entity.ScaleFactor() if entity.HasScaleFactor() else 1
            matrix = matrix @ affine(entity.Translation().Coord(), scale=(scale,) * 3)
        matrix[:3, 3] *= self._unit
        return matrix

    def _body(self, entity: Entity) -> list[StyledFace]:
        if entity not in self._bodies:
            records = _face_records(entity)
            self._declared += len(records)
            self._bodies[entity] = []
            if self._reader.TransferOne(self._numbers[entity]):
                results = IGESToBRep_CurveAndSurface()
                results.SetTransferProcess(self._reader.WS().TransferReader().TransientProcess())
                styles: cad.Styles = {
                    hash(results.GetShapeResult(r)): Style(_material(r)) for r in records
                }
                shape = self._reader.Shape(self._reader.NbShapes())
                self._bodies[entity] = list(cad.styled_faces(shape, styles, Style()))
        return self._bodies[entity]


def _members(component: Entity) -> list[Entity]:
    if isinstance(component, IGESBasic_SubfigureDef):
        return [component.AssociatedEntity(n + 1) for n in range(component.NbEntities())]
    if isinstance(component, IGESBasic_Group):
        return [component.Entity(n + 1) for n in range(component.NbEntities())]
    return [component]


def _face_records(body: Entity) -> list[Entity]:
    if body.TypeNumber() == _SOLID:
        shells = [body.Shell(), *(body.VoidShell(n + 1) for n in range(body.NbVoidShells()))]
        return [face for shell in shells for face in _face_records(shell)]
    if body.TypeNumber() == _SHELL:
        return [body.Face(n + 1) for n in range(body.NbFaces())]
    return [body]


def _name(entity: Entity) -> str:
    if isinstance(entity, IGESBasic_SubfigureDef):
        return cad.text(entity.Name())
    has_name = entity.NbTypedProperties(IGESBasic_Name.get_type_descriptor_s()) == 1
    return cad.text(entity.NameValue()) if has_name else ""  # its label says only what kind it is


def _material(entity: Entity) -> Material:
    if isinstance(colour := entity.Color(), IGESGraph_Color):
        red, green, blue = (min(max(percent / 100, 0), 1) for percent in colour.RGBIntensity())
        return cad.material((red, green, blue))
    if entity.RankColor() > 0:
        return cad.material(cad.srgb(IGESCAFControl.DecodeColor_s(entity.RankColor())))
    return PLAIN


def _sewn(faces: list[StyledFace]) -> list[StyledFace]:
    """Most files hold a solid as loose surfaces. Joined, they share edges and face outwards."""
    if len(faces) < 2:
        return faces
    size = cad.diagonal(cad.compound(face for face, _ in faces))
    # Without the cutting of edges, which takes exponential time where several overlap.
    sewing = BRepBuilderAPI_Sewing(_SEAM * size, option3=False)
    for face, _ in faces:
        sewing.Add(face)
    sewing.Perform()
    styles: cad.Styles = {hash(sewing.Modified(face)): style for face, style in faces}
    whole = sewing.SewedShape()
    if whole.IsNull():
        return faces
    cad.tessellate(whole, size)
    shells = cad.children(whole) if whole.ShapeType() == TopAbs_COMPOUND else [whole]
    sewn = [one for shell in shells for one in cad.styled_faces(_outwards(shell), styles, Style())]
    # Sewing can spoil a face that was sound alone.
    return sewn if len(sewn) == len(faces) and all(cad.is_meshed(f) for f, _ in sewn) else faces


def _outwards(shell: TopoDS_Shape) -> TopoDS_Shape:
    volume = GProp_GProps()
    BRepGProp.VolumeProperties_s(shell, volume, UseTriangulation=True)
    return shell.Reversed() if volume.Mass() < 0 else shell
