"""Small STEP and IGES files: written by Open CASCADE, or record by record."""

import io
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from OCP.BRepAlgoAPI import BRepAlgoAPI_Cut
from OCP.BRepPrimAPI import BRepPrimAPI_MakeBox, BRepPrimAPI_MakeCylinder
from OCP.gp import gp_Trsf, gp_Vec
from OCP.IGESCAFControl import IGESCAFControl_Writer
from OCP.Quantity import Quantity_Color, Quantity_ColorRGBA, Quantity_TOC_sRGB
from OCP.STEPCAFControl import STEPCAFControl_Writer
from OCP.TCollection import TCollection_ExtendedString
from OCP.TDataStd import TDataStd_Name
from OCP.TDocStd import TDocStd_Document
from OCP.TopLoc import TopLoc_Location
from OCP.XCAFDoc import XCAFDoc_ColorSurf, XCAFDoc_DocumentTool

from vnn_core.meshes.reading import read_model
from vnn_core.meshes.side_files import SideFiles

SCENES = Path(__file__).parents[1] / "data" / "scenes"


def read(data, name, files=None):
    return read_model(data, name, SideFiles.of(files or {}))


def counts(model):
    return {part.name: part.count for part in model.parts(every=False)}


def colours(mesh):
    return set(map(tuple, mesh.appearance.colours.reshape(-1, 3).tolist()))


def box(x, y, z):
    return BRepPrimAPI_MakeBox(x, y, z).Shape()


def tube(diameter, wall, length):
    outer, bore = (BRepPrimAPI_MakeCylinder(diameter / 2 - cut, length) for cut in (0, wall))
    return BRepAlgoAPI_Cut(outer.Shape(), bore.Shape()).Shape()


class Document:
    def __init__(self):
        self.document = TDocStd_Document(TCollection_ExtendedString("XCAF"))
        self.shapes = XCAFDoc_DocumentTool.ShapeTool_s(self.document.Main())
        self.colours = XCAFDoc_DocumentTool.ColorTool_s(self.document.Main())

    def add(self, name, shape=None):
        label = self.shapes.NewShape() if shape is None else self.shapes.AddShape(shape, False)
        TDataStd_Name.Set_s(label, TCollection_ExtendedString(name, True))
        return label

    def place(self, assembly, part, *at):
        shift = gp_Trsf()
        shift.SetTranslation(gp_Vec(*at))
        return self.shapes.AddComponent(assembly, part, TopLoc_Location(shift))

    def paint(self, label, *rgb, alpha=1):
        colour = Quantity_ColorRGBA(Quantity_Color(*rgb, Quantity_TOC_sRGB), alpha)
        self.colours.SetColor(label, colour, XCAFDoc_ColorSurf)

    def step(self):
        self.shapes.UpdateAssemblies()
        writer, stream = STEPCAFControl_Writer(), io.BytesIO()
        writer.Transfer(self.document)
        writer.WriteStream(stream)
        return stream.getvalue()

    def iges(self):
        self.shapes.UpdateAssemblies()
        with tempfile.TemporaryDirectory() as folder:
            IGESCAFControl_Writer().Perform(self.document, f"{folder}/a.igs")
            return Path(folder, "a.igs").read_bytes()


def step_of(shape):
    document = Document()
    document.add("part", shape)
    return document.step()


def with_records(step, records):
    head, _, tail = step.rpartition(b"ENDSEC;")
    return head + records.encode() + b"ENDSEC;" + tail


class Iges:
    def __init__(self, unit="2,2HMM"):
        self.unit, self.directory, self.parameters = unit, [], []

    def add(self, kind, *values, form=0, colour=0, matrix=0, blank=False):
        """Returns the number that other records know this one by."""
        number, first = len(self.directory) + 1, len(self.parameters) + 1
        fields = [f"{value}," for value in (kind, *values)]
        fields[-1] = fields[-1][:-1] + ";"
        self.parameters += [field.ljust(64) + f"{number:8}" for field in fields]
        for row in (
            (kind, first, 0, 0, 0, 0, matrix, 0, f"0{blank:d}000000"),
            (kind, 0, colour, len(fields), form, "", "", "", 0),
        ):
            self.directory.append("".join(f"{field:>8}" for field in row))
        return number

    def box(self, *sides, **attributes):
        """Six loose surfaces, of which half face inwards."""
        knots, surfaces = (0.0, 0.0, 1.0, 1.0) * 2, []
        for axis, end in product(range(3), (0, 1)):
            corners = [(*uv[:axis], end, *uv[axis:]) for uv in product((0, 1), repeat=2)]
            points = [float(at * side) for c in corners for at, side in zip(c, sides, strict=True)]
            values = (1, 1, 1, 1, 0, 0, 1, 0, 0, *knots, *[1.0] * 4, *points, 0.0, 1.0, 0.0, 1.0)
            surfaces.append(self.add(128, *values, **attributes))
        return surfaces

    def subfigure(self, name, members, **attributes):
        return self.add(308, 0, f"{len(name)}H{name}", len(members), *members, **attributes)

    def place(self, subfigure, *at, **attributes):
        return self.add(408, subfigure, *map(float, at), 1.0, **attributes)

    def bytes(self):
        header = [
            ",,1Ha,1Ha,1Ha,1Ha,32,38,7,99,15,1Ha,1.,",
            f"{self.unit},1,0.1,,1E-6,1000.,,,11,0;",
        ]
        sections = {"S": [""], "G": header, "D": self.directory, "P": self.parameters}
        sections["T"] = ["".join(f"{key}{len(lines):7}" for key, lines in sections.items())]
        return "".join(
            f"{line:72}{key}{number:7}\n"
            for key, lines in sections.items()
            for number, line in enumerate(lines, 1)
        ).encode("cp1252")


def volume(mesh):
    """Signed, so it is right only if every face looks the same way."""
    scale = max(mesh.dimensions) / np.ptp(mesh.vertices, axis=0).max()
    return np.linalg.det(mesh.vertices[mesh.faces].astype(float) * scale).sum() / 6
