"""One model part of a 3MF package. It is streamed, since a tree of it takes 800 bytes a face."""

from collections.abc import Callable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import IO, NamedTuple
from xml.parsers import expat

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.arrays import Growing
from vnn_core.meshes.formats import MAX_LINE_BYTES, MAX_VERTICES, check_counts
from vnn_core.meshes.markup import refuse_entities
from vnn_core.meshes.mesh import checked_indices
from vnn_core.meshes.text import BLOCK_BYTES, scan_numbers
from vnn_core.meshes.threemf_paint import Palette

BUILD = "<build>"  # the id under which the build's items are held as an object's components

_PATH = "http://schemas.microsoft.com/3dmanufacturing/production/2015/06 path"
_KNOWN_EXTENSIONS = ("/core/", "/production/", "/material/", "/slice/", "/trianglesets/")
_UNSUPPORTED = {
    "beamlattice": "a beam lattice",
    "booleanshape": "a boolean shape",
    "displacementmesh": "a displacement mesh",
    "levelset": "a level set",
}
_MILLIMETRES = {
    "micron": 0.001,
    "millimeter": 1,
    "centimeter": 10,
    "inch": 25.4,
    "foot": 304.8,
    "meter": 1000,
}
_CURA_AIDS = ("anti_overhang_mesh", "cutting_mesh", "infill_mesh", "support_mesh")
_XYZ, _CORNERS = itemgetter("x", "y", "z"), itemgetter("v1", "v2", "v3")


class Component(NamedTuple):
    path: str | None  # of the model part that holds it, if that is another
    number: str
    matrix: np.ndarray
    is_printed: bool


@dataclass
class ModelObject:
    attributes: dict[str, str] = field(default_factory=dict)
    is_model: bool = True  # and no support or other aid
    components: list[Component] = field(default_factory=list)
    # For each triangle that has properties: its number, their group, and three indices.
    properties: Growing = field(default_factory=lambda: Growing(np.int32))
    coordinates: Growing = field(default_factory=lambda: Growing(np.float64))
    corners: Growing = field(default_factory=lambda: Growing(np.int32))

    def vertices(self) -> np.ndarray:
        return self.coordinates.array().reshape(-1, 3)

    def faces(self) -> np.ndarray:
        return self.corners.array().reshape(-1, 3)


class ModelPart:
    def __init__(
        self, part: IO[bytes], triangles_elsewhere: int, load: Callable[[str], bytes | None]
    ) -> None:
        self.palette = Palette(load)
        self.unit: float | None = None
        self.objects = {BUILD: ModelObject()}
        self.triangles = self._vertices = self._instances = 0
        self._current = ModelObject()
        self._coordinates: list[str] = []
        self._corners: list[str] = []
        self._properties: list[str] = []
        self._namespaces: dict[str | None, str] = {}
        self._core = self._vertex_tag = self._triangle_tag = ""

        self._parser = parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartNamespaceDeclHandler = self._namespaces.__setitem__
        parser.StartElementHandler = self._start
        parser.EntityDeclHandler = refuse_entities
        try:
            while block := part.read(BLOCK_BYTES):
                parser.Parse(block)
                if part.tell() - parser.CurrentByteIndex > MAX_LINE_BYTES:
                    raise Refused(f"too large: a tag is over the limit of {MAX_LINE_BYTES:,} bytes")
                self._flush()
                check_counts(self._vertices, triangles_elsewhere + self.triangles, self._instances)
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise Refused(f"truncated or malformed XML: {error}") from error
        self._flush()

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == self._triangle_tag:
            self._corners += _CORNERS(attributes)
            if len(attributes) > 3 and (first := attributes.get("p1")):
                self._properties += (
                    str((len(self._current.corners) + len(self._corners)) // 3 - 1),
                    attributes.get("pid") or self._current.attributes.get("pid") or "-1",
                    first,
                    attributes.get("p2") or first,
                    attributes.get("p3") or first,
                )
        elif tag == self._vertex_tag:
            self._coordinates += _XYZ(attributes)
        else:
            self._start_structure(tag, attributes)

    def _start_structure(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition(" ")[2]
        if not self._vertex_tag:
            self._core = tag.removesuffix(name)
            self._vertex_tag, self._triangle_tag = f"{self._core}vertex", f"{self._core}triangle"
            self.unit = _MILLIMETRES.get(attributes.get("unit", "millimeter").lower())
            for prefix in attributes.get("requiredextensions", "").split():
                namespace = self._namespaces.get(prefix, prefix)
                if not any(known in namespace for known in _KNOWN_EXTENSIONS):
                    raise Refused(f"unsupported required extension: {namespace}")
        elif name in _UNSUPPORTED:
            raise Refused(f"unsupported feature: {_UNSUPPORTED[name]}")
        elif tag == f"{self._core}object":
            self._flush()
            self._instances += 1
            is_model = attributes.get("type", "model") in ("model", "surface")
            self._current = ModelObject(attributes, is_model)
            if self.objects.setdefault(attributes["id"], self._current) is not self._current:
                raise Refused(f"malformed: two objects have the id {attributes['id']!r}")
        elif tag in (f"{self._core}component", f"{self._core}item"):
            self._instances += 1
            matrix = np.eye(4)
            if transform := attributes.get("transform"):
                matrix[:3] = scan_numbers(transform.encode()).reshape(4, 3).T
            holder = self.objects[BUILD] if name == "item" else self._current
            is_printed = attributes.get("printable") not in ("0", "false")
            holder.components.append(
                Component(attributes.get(_PATH), attributes["objectid"], matrix, is_printed)
            )
        elif name == "metadata" and attributes.get("name", "").removeprefix("cura:") in _CURA_AIDS:
            self._parser.CharacterDataHandler = self._read_cura_aid
        else:
            self.palette.start(name, attributes)

    def _read_cura_aid(self, text: str) -> None:
        self._current.is_model &= text.strip().lower() != "true"
        self._parser.CharacterDataHandler = None

    def _flush(self) -> None:
        """Turns the attributes gathered so far into numbers."""
        self._vertices += len(self._coordinates) // 3
        self.triangles += len(self._corners) // 3
        self._current.coordinates.extend(_take_numbers(self._coordinates))
        self._current.corners.extend(checked_indices(_take_numbers(self._corners), MAX_VERTICES))
        self._current.properties.extend(_take_numbers(self._properties))


def _take_numbers(words: list[str]) -> np.ndarray:
    numbers = scan_numbers(" ".join(words).encode())
    if len(numbers) != len(words):
        raise Refused("malformed: an attribute of a vertex or triangle is not one number")
    words.clear()
    return numbers
