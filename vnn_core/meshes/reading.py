"""From a file's bytes to a checked mesh, or to a refusal that names the cause."""

import codecs
import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import TYPE_CHECKING

from vnn_core.errors import Refused
from vnn_core.meshes.formats import MESH_SUFFIXES, UNSUPPORTED_FORMATS, check_size

if TYPE_CHECKING:
    from vnn_core.meshes.mesh import Mesh

_NO_SIDE_FILES: Mapping[str, bytes] = MappingProxyType({})
_READER_OF_SUFFIX = {".glb": "gltf", ".stp": "step", ".3mf": "threemf"}
# A file that says what it is goes to that format's reader, whatever it is called.
_SIGNATURES = {
    "gltf": rb"glTF[\x01\x02]\0\0\0",
    "ply": rb"ply\s+(?:format|comment)\s",
    "fbx": rb"Kaydara FBX Binary",
    "step": rb"\s*ISO-10303-21;",
    "stl": rb"(?i)\s*solid[^\r\n]*\s+facet\s",
    "off": rb"[CN]?OFF\s*\d+\s+\d+\s+\d+\s",
}
_NOT_MODELS = {
    "a Git LFS pointer, not the file: run `git lfs pull`": rb"version https://git-lfs",
    "an HTML page, not a model": rb"(?is)\s*(?:<[?!][^>]*>\s*)*<(?:!doctype html|html|head|body)",
    "a macOS resource fork, not a model": rb"\x00\x05\x16\x07",
    "a gzip archive, not a model: unpack it": rb"\x1f\x8b\x08",
}


def side_file_names(data: bytes, name: str) -> list[str]:
    """The files that hold some of this file's geometry, as paths from its folder."""
    return []


def read_mesh(data: bytes, name: str, side_files: Mapping[str, bytes] = _NO_SIDE_FILES) -> "Mesh":
    """Reads a file, given the bytes of each of its `side_file_names`. Raises only `Refused`."""
    reader = import_module(f"vnn_core.meshes.{_reader_name(data, name)}")
    return reader.read(data)


def _reader_name(data: bytes, name: str) -> str:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in UNSUPPORTED_FORMATS:
        raise Refused(
            f"unsupported format: {UNSUPPORTED_FORMATS[suffix]} ({suffix}); "
            "export it as GLB, OBJ, STL or STEP"
        )
    if suffix not in MESH_SUFFIXES:
        raise Refused(f"not a model: the name ends in none of {' '.join(sorted(MESH_SUFFIXES))}")
    check_size(len(data))
    if not data or data.isspace():
        raise Refused("empty file")
    head = data[:1024].removeprefix(codecs.BOM_UTF8)
    for cause, signature in _NOT_MODELS.items():
        if re.match(signature, head):
            raise Refused(cause)
    for reader, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return reader
    return _READER_OF_SUFFIX.get(suffix, suffix[1:])
