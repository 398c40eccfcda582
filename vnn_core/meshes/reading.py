"""From a file's bytes to a checked mesh, or to a refusal that names the cause."""

import codecs
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import TYPE_CHECKING

from vnn_core.errors import Refused
from vnn_core.meshes.formats import MESH_SUFFIXES, UNSUPPORTED_FORMATS, check_size

if TYPE_CHECKING:
    from vnn_core.meshes.mesh import Mesh

_NO_SIDE_FILES: Mapping[str, bytes] = MappingProxyType({})
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_READER_OF_SUFFIX = {".glb": "gltf", ".stp": "step", ".3mf": "threemf"}
# A file that says what it is goes to that format's reader, whatever it is called.
_SIGNATURES = {
    "gltf": rb"glTF[\x01\x02]\0\0\0",
    "ply": rb"ply\s+(?:format|comment)\s",
    "fbx": rb"Kaydara FBX Binary",
    "step": rb"\s*ISO-10303-21;",
    "stl": rb"(?i)\s*+solid[^\r\n]*+\s++facet\s",
    "off": rb"[CN]?OFF\s*\d+\s+\d+\s+\d+\s",
}
_NOT_MODELS = {
    "a Git LFS pointer, not the file: run `git lfs pull`": rb"version https://git-lfs",
    "an HTML page, not a model": rb"(?is)\s*(?:<[?!][^>]*>\s*)*<(?:!doctype html|html|head|body)",
    "a macOS resource fork, not a model": rb"\x00\x05\x16\x07",
    "a gzip archive, not a model: unpack it": rb"\x1f\x8b\x08",
}


def side_file_names(data: bytes, name: str) -> list[str]:
    """The files that hold some of this file's geometry, as POSIX paths from its folder.

    URLs and absolute paths are refused. A path may start with `..`: the caller confines it.
    """
    if PurePosixPath(name).suffix.lower() not in (".gltf", ".glb") and data[:4] != b"glTF":
        return []
    if _reader_name(data, name) != "gltf":
        return []
    from vnn_core.meshes.gltf_file import GltfFile

    with _refusing_malformed():
        return GltfFile(data, _NO_SIDE_FILES).side_file_names()


def read_mesh(data: bytes, name: str, side_files: Mapping[str, bytes] = _NO_SIDE_FILES) -> "Mesh":
    """Reads a file, given the bytes of each of its `side_file_names`. Raises only `Refused`."""
    import numpy as np

    reader_name = _reader_name(data, name)
    reader = import_module(f"vnn_core.meshes.{reader_name}")
    with _refusing_malformed(), np.errstate(all="ignore"):  # NaN is judged by `checked_mesh`
        return reader.read(data, side_files) if reader_name == "gltf" else reader.read(data)


@contextmanager
def _refusing_malformed() -> Iterator[None]:
    """Readers take a file's structure as its specification gives it; this names where it is not."""
    try:
        yield
    except KeyError as error:
        raise Refused(f"malformed: a required entry is missing or unknown: {error}") from error
    except _MALFORMED as error:
        raise Refused(f"malformed: {str(error)[:200]}") from error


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
