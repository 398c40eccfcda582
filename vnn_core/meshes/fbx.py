"""FBX 2011 and later, binary and ASCII, through Assimp."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import assimp_py
import numpy as np

from vnn_core.axes import Axis
from vnn_core.errors import Refused
from vnn_core.meshes.mesh import Mesh
from vnn_core.meshes.scenes import Part, assemble, placements

# Assimp passes over these, or its binding does. Each is the class of an object in the file.
_UNSUPPORTED = {
    b"Cluster": "a skin",
    b"BlendShapeChannel": "morph targets",
    b"NurbsSurface": "NURBS surfaces",
    b"TrimNurbsSurface": "NURBS surfaces",
}
_POLYGON_LIST = re.compile(rb"PolygonVertexIndex(?::\s*\*[1-9]|i(?!\0\0\0\0))")  # not empty


def read(data: bytes) -> Mesh:
    if not data.startswith(b"Kaydara FBX Binary") and b"FBXHeaderExtension" not in data[:4096]:
        raise Refused("not a model: no FBX header")
    for name, feature in _UNSUPPORTED.items():
        if b'"%b" {' % name in data or b"S%b%b" % (len(name).to_bytes(4, "little"), name) in data:
            raise Refused(f"unsupported feature: {feature}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.fbx")
        path.write_bytes(data)
        try:
            scene = assimp_py.import_file(str(path), assimp_py.Process_Triangulate)
        except RuntimeError as error:  # its message may be that of an earlier file
            raise Refused("truncated or malformed FBX, no faces, or older than 2011") from error
        except ValueError as error:
            raise Refused("unsupported feature: lines or points among the faces") from error
    if len(scene.meshes) < len(_POLYGON_LIST.findall(data)):  # Assimp skips what it cannot parse
        raise Refused("malformed FBX: a geometry is broken, or belongs to no node")
    sign = "-" if _setting(data, b"UpAxisSign", 1) < 0 else ""
    return assemble(_parts(scene), cast(Axis, sign + "xyz"[_setting(data, b"UpAxis", 1)]))


def _parts(scene: assimp_py.Scene) -> Iterator[Part]:
    # The root's own matrix is left out: it is Assimp's turn to +Y up.
    placed = placements(
        scene.root_node,
        lambda node: [(child, np.array(child.transformation)) for child in node.children],
    )
    uses = defaultdict(list)
    for node, matrices in placed.items():
        for index in node.mesh_indices or ():
            uses[index].append(matrices)
    for index, stacks in uses.items():
        mesh = scene.meshes[index]
        vertices, faces = (
            np.array(values).reshape(-1, 3) for values in (mesh.vertices, mesh.indices)
        )
        yield Part(vertices, faces, np.concatenate(stacks))


def _setting(data: bytes, name: bytes, default: int) -> int:
    """An integer of GlobalSettings, which the binding does not pass on."""
    binary = re.search(rb"\0%bS\x03\0\0\0int.{0,32}?S\0\0\0\0I(.{4})" % name, data, re.DOTALL)
    if binary:
        return int.from_bytes(binary[1], "little", signed=True)
    text = re.search(rb'"%b",\s*"int",[^\r\n]{0,32},\s*(-?\d+)' % name, data)
    return int(text[1]) if text else default
