"""STEP, tessellated by Open CASCADE."""

import os
import re
import tempfile
import threading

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
# Open CASCADE leaves out a face that it cannot tessellate. Large parts often have a tiny one.
_MAX_LOST_SHARE = 0.01

_FACE = re.compile(rb"=\s*(?:ADVANCED_FACE|FACE_SURFACE)\s*\(")
_EXTERNAL_FILE = re.compile(rb"(?i)(?:DOCUMENT_FILE|_WITH_ASSOCIATED_DOCUMENTS)\s*[(/]")
_STDOUT = 1
_STDOUT_LOCK = threading.Lock()


def read(data: bytes) -> Mesh:
    """The mesh, in metres whatever the file's unit."""
    text = utf8(data)
    if b"ISO-10303-21" not in text[:4096]:
        raise Refused("not a model: no STEP header")
    if b"END-ISO-10303-21" not in text:
        raise Refused("truncated: the closing 'END-ISO-10303-21' is missing")
    if _EXTERNAL_FILE.search(text):  # Open CASCADE would open whatever path it names
        raise Refused("unsupported feature: parts in other files; export the assembly as one file")

    glb, log = _tessellate(text)
    if b"Unresolved Reference" in log:
        raise Refused("broken reference: an entity is missing or malformed")
    if not glb:
        raise Refused("no faces: Open CASCADE finds no surface in the file")
    file = GltfFile(glb, {})
    declared = len(_FACE.findall(text))
    lost = declared - sum(len(mesh["primitives"]) for mesh in file.json.get("meshes", []))
    if lost > _MAX_LOST_SHARE * declared and b"INVISIBILITY" not in text:
        raise Refused(f"malformed: {lost:,} of {declared:,} faces cannot be tessellated")
    return assemble(gltf.parts(file), None)


def _tessellate(text: bytes) -> tuple[bytes, bytes]:
    """A GLB file with one primitive per face, and the log, which would otherwise go to stdout."""
    with _STDOUT_LOCK, tempfile.TemporaryFile() as log:
        stdout = os.dup(_STDOUT)
        os.dup2(log.fileno(), _STDOUT)
        try:
            glb = cascadio.load(
                text,
                tol_linear=_DEFLECTION,
                tol_angular=_ANGLE_RADIANS,
                tol_relative=True,
                merge_primitives=False,
                use_parallel=False,
            )
        except RuntimeError as error:
            raise Refused(f"malformed STEP: {error}") from error
        finally:
            os.dup2(stdout, _STDOUT)
            os.close(stdout)
        log.seek(0)
        return glb, log.read()
