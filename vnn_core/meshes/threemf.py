"""3MF, with the production extension and the slicers' notes on what is not part of the model."""

import io
import posixpath
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import IO
from urllib.parse import unquote

import numpy as np
from lxml.etree import _Element as Element

from vnn_core.errors import Refused
from vnn_core.meshes.formats import MAX_EXPANSION, check_size
from vnn_core.meshes.markup import parse_xml
from vnn_core.meshes.mesh import Mesh
from vnn_core.meshes.scenes import Part, assemble, placements
from vnn_core.meshes.threemf_model import BUILD, Model, ModelObject

_Key = tuple[str, str]  # a model part's name, and an object's id in it

_ALWAYS_SMALL_BYTES = 16 << 20
_NEGATIVE_PART = "unsupported feature: a negative volume, which the slicer subtracts"


def read(data: bytes) -> Mesh:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return assemble(_Package(archive, len(data)).parts(), "z")
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        cause = "truncated or malformed zip archive" if data[:2] == b"PK" else "not a model"
        raise Refused(f"{cause}: {error}") from error


class _Package:
    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive, self._size = archive, size
        self._members = {_part_name(member.filename): member for member in archive.infolist()}
        self._models: dict[str, Model] = {}
        self._expanded = self._compressed = 0

    def parts(self) -> Iterator[Part]:
        root = self._root_name()
        helpers = self._helper_ranges()
        for (name, number), matrices in placements((root, BUILD), self._children).items():
            model_object = self._object((name, number))
            faces = model_object.faces()
            if name == root and number in helpers:
                is_model = np.ones(len(faces), np.bool_)
                for helper in helpers[number]:
                    is_model[helper] = False
                faces = faces[is_model]
            yield Part(model_object.vertices(), faces, matrices)

    def _root_name(self) -> str:
        for relationship in self._notes("_rels/.rels", "{*}Relationship"):
            if relationship.get("Type", "").endswith("/3dmodel"):
                return _part_name(relationship.attrib["Target"])
        return "3d/3dmodel.model"

    def _helper_ranges(self) -> dict[str, list[slice]]:
        """The triangles of each object that PrusaSlicer uses as modifiers or support blockers.

        Bambu Studio and OrcaSlicer make those objects of type "other" instead.
        """
        if self._notes("metadata/model_settings.config", "object/part[@subtype='negative_part']"):
            raise Refused(_NEGATIVE_PART)
        ranges = defaultdict(list)
        path = "object/volume/metadata[@key='volume_type']"
        for note in self._notes("metadata/slic3r_pe_model.config", path):
            if note.get("value") == "NegativeVolume":
                raise Refused(_NEGATIVE_PART)
            if note.get("value") != "ModelPart":
                volume = note.getparent()
                first, last = int(volume.attrib["firstid"]), int(volume.attrib["lastid"])
                ranges[volume.getparent().get("id")].append(slice(first, last + 1))
        return ranges

    def _notes(self, name: str, path: str) -> list[Element]:
        if name not in self._members:
            return []
        with self._open(name) as part:
            return parse_xml(part.read(_ALWAYS_SMALL_BYTES)).findall(path)

    def _children(self, key: _Key) -> Iterator[tuple[_Key, np.ndarray]]:
        for path, number, matrix in self._object(key).components:
            child = _part_name(path) if path else key[0], number
            if self._object(child).is_model:
                yield child, matrix

    def _object(self, key: _Key) -> ModelObject:
        name, number = key
        if name not in self._models:
            with self._open(name) as part:
                self._models[name] = Model(part, sum(m.triangles for m in self._models.values()))
        if number not in self._models[name].objects:
            raise Refused(f"broken reference: no object {number!r} in {name}")
        return self._models[name].objects[number]

    def _open(self, name: str) -> IO[bytes]:
        """Opens a part, within the limits. zipfile yields no more than the size declared."""
        if name not in self._members:
            raise Refused(f"broken reference: the archive has no part {name!r}")
        member = self._members[name]
        if member.flag_bits & 1 or member.compress_type not in (
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        ):
            raise Refused("unsupported feature: an encrypted part, or compression but Deflate")
        self._expanded += member.file_size
        self._compressed = min(self._compressed + member.compress_size, self._size)
        check_size(self._expanded)
        if self._expanded > max(_ALWAYS_SMALL_BYTES, MAX_EXPANSION * self._compressed):
            raise Refused(f"too large: the archive expands over the limit of {MAX_EXPANSION} times")
        return self._archive.open(member)


def _part_name(path: str) -> str:
    return posixpath.normpath(unquote(path).replace("\\", "/")).lstrip("/").lower()
