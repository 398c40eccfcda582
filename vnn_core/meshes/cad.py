"""What the STEP and IGES readers share: from Open CASCADE's faces to coloured triangles."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from OCP.Bnd import Bnd_Box
from OCP.BRep import BRep_Builder, BRep_Tool
from OCP.BRepBndLib import BRepBndLib
from OCP.BRepBuilderAPI import BRepBuilderAPI_Copy
from OCP.BRepMesh import BRepMesh_IncrementalMesh
from OCP.gp import gp_GTrsf, gp_Trsf
from OCP.IMeshTools import IMeshTools_Parameters
from OCP.Message import Message
from OCP.Quantity import Quantity_Color, Quantity_TOC_sRGB
from OCP.ShapeUpgrade import ShapeUpgrade_ShapeDivideClosed
from OCP.TCollection import TCollection_HAsciiString
from OCP.TopAbs import TopAbs_FACE, TopAbs_REVERSED
from OCP.TopLoc import TopLoc_Location
from OCP.TopoDS import TopoDS, TopoDS_Compound, TopoDS_Iterator, TopoDS_Shape

from vnn_core.errors import Refused
from vnn_core.meshes.arrays import joined
from vnn_core.meshes.formats import check_counts
from vnn_core.meshes.materials import PLAIN, Material
from vnn_core.meshes.scenes import INVISIBLE, Node, Piece

Entity = Any  # a record of the file, as Open CASCADE holds it

MILLIMETRES = 1.0  # Open CASCADE converts every file's unit

# How far triangles may be from an edge and from a face, as shares of their component's diagonal.
# Edges decide diameters and walls, and cost little. A dome's triangles multiply in two directions.
_EDGE_DEFLECTION, _FACE_DEFLECTION = 2e-4, 6e-4
_ANGLE_RADIANS = 0.35  # gives the smallest hole 36 sides
# Open CASCADE leaves out a face that it cannot tessellate. Large parts often have a tiny one.
_MAX_LOST_SHARE = 0.01

_LOCK = threading.RLock()  # its parsers and settings are global

Message.DefaultMessenger_s().ChangePrinters().Clear()  # it would write to stdout


class Style(NamedTuple):
    material: Material = PLAIN
    hidden: bool = False

    def within(self, outer: "Style") -> "Style":
        """The nearest colour counts, and what is hidden hides all that it holds."""
        material = outer.material if self.material is PLAIN else self.material
        return Style(material, self.hidden or outer.hidden)


# By `hash(shape)`, which is of the shape's address and place. Shapes have no `==`.
Styles = Mapping[Hashable, Style]
StyledFace = tuple[TopoDS_Shape, Style]
Patch = tuple[np.ndarray, np.ndarray]  # vertices and triangles


class Mesher:
    """Tessellates the components of one file, and counts the faces that it has and has lost."""

    def __init__(self) -> None:
        # Faces are held, since a new shape may get the hash of one that is gone.
        self._meshed: dict[int, TopoDS_Shape] = {}
        self._failed: dict[int, TopoDS_Shape] = {}
        self._triangles = 0

    def node(self, name: str, faces: Iterable[StyledFace]) -> Node:
        shown: list[StyledFace] = []
        hidden: list[StyledFace] = []
        for face, style in faces:
            (hidden if style.hidden else shown).append((face, style))
            check_counts(instances=len(shown) + len(hidden))
        unseen = [Node(name, self._pieces(hidden), hidden=INVISIBLE)] if hidden else []
        return Node(name, self._pieces(shown), unseen)

    def check_whole(self, declared: int) -> None:
        """Refuses a file of `declared` faces if too many were lost, in reading or in meshing."""
        lost = max(declared - len(self._meshed), len(self._failed))
        total = len(self._meshed) + lost
        if lost > _MAX_LOST_SHARE * total:
            raise Refused(f"malformed: {lost:,} of {total:,} faces cannot be tessellated")

    def _pieces(self, faces: list[StyledFace]) -> list[Piece]:
        if not faces:
            return []
        whole = compound(face for face, _ in faces)
        size = diagonal(whole)
        tessellate(whole, size)
        patches = defaultdict(list)
        for face, style in faces:
            if patch := _triangles(face) or _triangles_in_halves(face, size):
                self._meshed[hash(face)] = face
                patches[style.material].append(patch)
                self._triangles += len(patch[1])
                check_counts(triangles=self._triangles)
            elif not style.hidden:
                self._failed[hash(face)] = face
        return [Piece(*joined(group), material) for material, group in patches.items()]


@contextmanager
def open_cascade(format_name: str) -> Iterator[None]:
    """One thread at a time in the library, with its errors as refusals."""
    with _LOCK:
        try:
            yield
        except Exception as error:  # its errors have no base class of their own
            if not type(error).__module__.startswith("OCP"):
                raise
            raise Refused(f"malformed {format_name}: {error or type(error).__name__}") from error


def tessellate(shape: TopoDS_Shape, size: float) -> None:
    """Gives each face its triangles, as fine for a component of any size, and so in any unit."""
    settings = IMeshTools_Parameters()
    settings.Deflection = _EDGE_DEFLECTION * size
    settings.DeflectionInterior = _FACE_DEFLECTION * size
    settings.Angle = _ANGLE_RADIANS
    BRepMesh_IncrementalMesh(shape, settings)


def is_meshed(face: TopoDS_Shape) -> bool:
    return BRep_Tool.Triangulation_s(TopoDS.Face(face), TopLoc_Location()) is not None


def styled_faces(shape: TopoDS_Shape, styles: Styles, outer: Style) -> Iterator[StyledFace]:
    if shape.IsNull():  # asking for its type would crash
        return
    style = styles.get(hash(shape), Style()).within(outer)
    if shape.ShapeType() == TopAbs_FACE:
        yield shape, style
    elif shape.ShapeType().value < TopAbs_FACE.value:  # a compound, a solid or a shell
        for child in children(shape):
            yield from styled_faces(child, styles, style)


def children(shape: TopoDS_Shape) -> Iterator[TopoDS_Shape]:
    iterator = TopoDS_Iterator(shape)
    while iterator.More():
        yield iterator.Value().Oriented(iterator.Value().Orientation())  # a copy that outlives it
        iterator.Next()


def compound(shapes: Iterable[TopoDS_Shape]) -> TopoDS_Compound:
    builder, whole = BRep_Builder(), TopoDS_Compound()
    builder.MakeCompound(whole)
    for shape in shapes:
        builder.Add(whole, shape)
    return whole


def diagonal(shape: TopoDS_Shape) -> float:
    box = Bnd_Box()
    BRepBndLib.Add_s(shape, box)
    return box.SquareExtent() ** 0.5


def matrix(transform: gp_Trsf | gp_GTrsf) -> np.ndarray:
    rows = [[transform.Value(row, column) for column in (1, 2, 3, 4)] for row in (1, 2, 3)]
    return np.array([*rows, (0, 0, 0, 1)])


def entities(model: Any, kind: Any) -> list[Entity]:
    """The file's records of one class and its subclasses, in order."""
    iterator = model.Entities()
    iterator.SelectType(kind.get_type_descriptor_s(), True)
    iterator.Start()
    found = []
    while iterator.More():
        found.append(iterator.Value())
        iterator.Next()
    return found


def text(string: TCollection_HAsciiString | None) -> str:
    try:
        return "" if string is None else string.ToCString().strip()
    except UnicodeDecodeError as error:  # neither format says which code page it is in
        return error.object.decode("cp1252", "replace").strip()


def srgb(colour: Quantity_Color) -> tuple[float, float, float]:
    red, green, blue = (round(value, 4) for value in colour.Values(Quantity_TOC_sRGB))
    return red, green, blue


@lru_cache(maxsize=4096)  # files repeat a colour for each face, and faces are grouped by material
def material(colour: tuple[float, float, float], opacity: float = 1) -> Material:
    return Material(colour, opacity=opacity)


def _triangles(face: TopoDS_Shape) -> Patch | None:
    location = TopLoc_Location()
    mesh = BRep_Tool.Triangulation_s(TopoDS.Face(face), location)
    if mesh is None or not mesh.NbTriangles():
        return None
    node, triangle = mesh.Node, mesh.Triangle
    vertices = np.array([node(i).Coord() for i in range(1, mesh.NbNodes() + 1)])
    corners = np.array([triangle(i).Get() for i in range(1, mesh.NbTriangles() + 1)], np.int32) - 1
    if not location.IsIdentity():
        placed = matrix(location.Transformation())
        vertices = vertices @ placed[:3, :3].T + placed[:3, 3]
    return vertices, corners[:, ::-1] if face.Orientation() == TopAbs_REVERSED else corners


def _triangles_in_halves(face: TopoDS_Shape, size: float) -> Patch | None:
    """The mesher can fail at the seam of a sound face that goes all round. Halves have none."""
    divider = ShapeUpgrade_ShapeDivideClosed(BRepBuilderAPI_Copy(face).Shape())
    if not divider.Perform():
        return None
    tessellate(halves := divider.Result(), size)
    patches = [_triangles(half) for half, _ in styled_faces(halves, {}, Style())]
    return joined(list(filter(None, patches))) if patches and all(patches) else None
