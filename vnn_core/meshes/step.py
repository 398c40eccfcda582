"""STEP, tessellated by Open CASCADE."""

import re

import cascadio

from vnn_core.errors import Refused
from vnn_core.meshes import gltf
from vnn_core.meshes.gltf_file import GltfFile
from vnn_core.meshes.mesh import Mesh
from vnn_core.meshes.scenes import assemble
from vnn_core.meshes.text import utf8

# Relative to each edge, so that a part gives the same triangles at any size.
_DEFLECTION = 0.01
_ANGLE_RADIANS = 0.35
_STRINGS_AND_COMMENTS = re.compile(rb"'[^']*+'|/\*.*?(?:\*/|\Z)", re.DOTALL)
_EXTERNAL_FILE = re.compile(rb"(?:DOCUMENT_FILE|_WITH_ASSOCIATED_DOCUMENTS)\s*\(")


def read(data: bytes) -> Mesh:
    """The mesh, in metres whatever the file's unit."""
    text = utf8(data)
    _check_whole(text)
    try:
        glb = cascadio.load(
            text,
            tol_linear=_DEFLECTION,
            tol_angular=_ANGLE_RADIANS,
            tol_relative=True,
            use_parallel=False,
        )
    except RuntimeError as error:
        raise Refused(f"malformed STEP: {error}") from error
    if not glb:
        raise Refused("no faces: Open CASCADE finds no surface in the file")
    return assemble(gltf.parts(GltfFile(glb, {})), None)


def _check_whole(text: bytes) -> None:
    """Open CASCADE leaves out what it cannot find, and would open any file that this one names."""
    code = _STRINGS_AND_COMMENTS.sub(b"", text)
    if not code.lstrip().startswith(b"ISO-10303-21"):
        raise Refused("not a model: no STEP header")
    if b"END-ISO-10303-21" not in text:
        raise Refused("truncated: the closing 'END-ISO-10303-21' is missing")
    code = code.replace(b"\r", b"").replace(b"\n", b"")  # a line may break inside any word
    if _EXTERNAL_FILE.search(code):
        raise Refused("unsupported feature: parts in other files; export the assembly as one file")
    defined = {int(number) for number in re.findall(rb"#(\d++)\s*=", code)}
    if missing := {int(number) for number in re.findall(rb"#(\d+)", code)} - defined - {0}:
        raise Refused(f"broken reference: entity #{min(missing)} is not in the file")
