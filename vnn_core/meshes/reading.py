"""From a file's bytes to a checked mesh, or to a refusal that names the cause."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from math import inf
from types import MappingProxyType
from typing import TYPE_CHECKING

from vnn_core.errors import Refused
from vnn_core.meshes.formats import (
    FORMATS,
    MESH_SUFFIXES,
    READER_OF_SUFFIX,
    check_expansion,
    check_size,
    check_supported,
    format_suffix,
    refusing_malformed,
)
from vnn_core.meshes.side_files import SideFiles

if TYPE_CHECKING:
    from vnn_core.meshes.mesh import Mesh
    from vnn_core.meshes.model import Model
    from vnn_core.meshes.scenes import Scene

_NO_SIDE_FILES: Mapping[str, bytes] = MappingProxyType({})
_GZIP = b"\x1f\x8b\x08"
# A file that says what it is goes to that format's reader, whatever it is called.
_SIGNATURES = {
    "gltf": rb"glTF[\x01\x02]\0\0\0",
    "ply": rb"ply\s+(?:format|comment)\s",
    "fbx": rb"Kaydara FBX Binary",
    "usd": rb"#usda 1|PXR-USDC",
    "step": rb"\s*ISO-10303-21;",
    "iges": rb"[^\r\n]{72}S[ 0]{6}1[\r\n]",
    "stl": rb"(?i)\s*+solid[^\r\n]*+\s++facet\s",
    "off": rb"[CN]?OFF\s*\d+\s+\d+\s+\d+\s",
}
_NOT_MODELS = {
    "a Git LFS pointer, not the file: run `git lfs pull`": rb"version https://git-lfs",
    "an HTML page, not a model": rb"(?is)\s*(?:<[?!][^>]*>\s*)*<(?:!doctype html|html|head|body)",
    "a macOS resource fork, not a model": rb"\x00\x05\x16\x07",
    "a gzip archive inside another, not a model: unpack it": _GZIP,
}


def side_file_names(data: bytes, name: str) -> list[str]:
    """The files that hold some of this file's geometry, as POSIX paths from its folder.

    URLs and absolute paths are refused. A path may start with `..`: the caller confines it.
    """
    if format_suffix(name) not in (".gltf", ".glb") and data[:4] != b"glTF":
        return []
    if _reader_name(data := unpacked(data), name) != "gltf":
        return []
    from vnn_core.meshes.gltf_file import GltfFile

    with refusing_malformed():
        return GltfFile(data, SideFiles.of({})).side_file_names()


def read_mesh(data: bytes, name: str, side_files: Mapping[str, bytes] = _NO_SIDE_FILES) -> "Mesh":
    """The whole of what a file shows, given its side files by their paths from its folder."""
    return read_model(data, name, SideFiles.of(side_files)).mesh


def read_model(data: bytes, name: str, side_files: SideFiles, isolated: bool = False) -> "Model":
    """Reads a file once, for its mesh and its parts. Raises only `Refused`."""
    from vnn_core.meshes.model import Model

    return Model(read_scene(data, name, side_files, isolated))


def read_scene(data: bytes, name: str, side_files: SideFiles, isolated: bool = False) -> "Scene":
    """All that a file holds, shown or not. If `isolated`, a library's crash is a refusal too."""
    data = unpacked(data)
    reader_name = _reader_name(data, name)
    if isolated and FORMATS[reader_name].may_crash:
        from vnn_core.meshes.isolation import in_child

        return in_child(partial(read_scene, data, name, side_files))
    read = import_module(f"vnn_core.meshes.{reader_name}").read
    with refusing_malformed():
        scene = read(data, side_files)
    unit = scene.unit if 0 < (scene.unit or 0) < inf else None
    return replace(scene, unit=unit, fallback_unit=FORMATS[reader_name].fallback_unit)


def unpacked(data: bytes) -> bytes:
    """What a gzipped file holds, whatever it is called."""
    if not data.startswith(_GZIP):
        return data
    whole = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while block := file.read(1 << 20):
                whole.write(block)
                check_expansion(whole.tell(), len(data))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Refused(f"truncated or malformed gzip data: {error}") from error
    return whole.getvalue()


def _reader_name(data: bytes, name: str) -> str:
    check_supported(name)
    suffix = format_suffix(name)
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
    return READER_OF_SUFFIX[suffix]
