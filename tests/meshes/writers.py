"""Writes triangles in each format, for the tests and the readers' benchmark."""

import io
import json
import struct
import zipfile

import numpy as np

CORE_3MF = "http://schemas.microsoft.com/3dmanufacturing/core/2015/02"


def rows(template, array):
    blocks = np.array_split(array, len(array) // 50_000 + 1)
    return b"".join(template * len(block) % tuple(block.ravel().tolist()) for block in blocks)


def off(vertices, faces):
    head = b"OFF\n%d %d 0\n" % (len(vertices), len(faces))
    return head + rows(b"%.6f %.6f %.6f\n", vertices) + rows(b"3 %d %d %d\n", faces)


def obj(vertices, faces):
    return rows(b"v %.6f %.6f %.6f\n", vertices) + rows(b"f %d %d %d\n", faces + 1)


def ascii_stl(vertices, faces):
    # Each vertex is formatted once, which keeps ten million triangles affordable.
    lines = np.array(rows(b"  vertex %e %e %e\n", vertices).splitlines(keepends=True), object)
    facet = b"facet normal 0.000000e+00 0.000000e+00 1.000000e+00\n outer loop\n%b%b%b"
    return b"solid s\n%bendsolid s\n" % rows(facet + b" endloop\nendfacet\n", lines[faces])


def binary_stl(vertices, faces):
    records = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")])
    records["corners"] = vertices.astype("<f4")[faces]
    return bytes(80) + struct.pack("<I", len(faces)) + records.tobytes()


def ply_header(encoding, vertex_count, face_count):
    return (
        f"ply\nformat {encoding} 1.0\nelement vertex {vertex_count}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {face_count}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode()


def ascii_ply(vertices, faces):
    body = off(vertices, faces).split(b"\n", 2)[2]
    return ply_header("ascii", len(vertices), len(faces)) + body


def binary_ply(vertices, faces):
    records = np.empty(len(faces), [("size", "u1"), ("corners", "<i4", 3)])
    records["size"], records["corners"] = 3, faces
    head = ply_header("binary_little_endian", len(vertices), len(faces))
    return head + vertices.astype("<f4").tobytes() + records.tobytes()


def glb(vertices, faces, extra=(), **changes):
    """Accessors 0 and 1 are the mesh, `extra` arrays follow, and `changes` replace JSON entries."""
    arrays = [vertices.astype("<f4"), faces.astype("<u4").reshape(-1, 1), *extra]
    starts = np.cumsum([0] + [array.nbytes for array in arrays]).tolist()
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "accessors": [
            {
                "bufferView": index,
                "componentType": {"float32": 5126, "uint32": 5125, "uint8": 5121}[array.dtype.name],
                "count": len(array),
                "type": {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[array.shape[1]],
            }
            for index, array in enumerate(arrays)
        ],
        "bufferViews": [
            {"buffer": 0, "byteOffset": start, "byteLength": array.nbytes}
            for start, array in zip(starts, arrays, strict=False)
        ],
        "buffers": [{"byteLength": starts[-1]}],
    }
    text = json.dumps(document | changes).encode()
    text += b" " * (-len(text) % 4)
    head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + starts[-1], len(text), b"JSON")
    binary_head = struct.pack("<I4s", starts[-1], b"BIN\0")
    return b"".join([head, text, binary_head, *(array.tobytes() for array in arrays)])


def mesh_3mf(vertices, faces):
    return b"<mesh><vertices>%b</vertices><triangles>%b</triangles></mesh>" % (
        rows(b'<vertex x="%.6f" y="%.6f" z="%.6f"/>\n', vertices),
        rows(b'<triangle v1="%d" v2="%d" v3="%d"/>\n', faces),
    )


def model_3mf(objects, attributes=b""):
    """A model part that builds object 1."""
    return b'<model xmlns="%b" %b><resources>%b</resources>%b</model>' % (
        CORE_3MF.encode(),
        attributes,
        objects,
        b'<build><item objectid="1"/></build>',
    )


def package_3mf(model, others=(), level=1):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {"3D/3dmodel.model": model, **dict(others)}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, level)
    return buffer.getvalue()


def threemf(vertices, faces):
    return package_3mf(model_3mf(b'<object id="1">%b</object>' % mesh_3mf(vertices, faces)))


DAE = b"""<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<library_geometries><geometry id="g"><mesh>
<source id="p"><float_array id="a" count="%d">%b</float_array><technique_common>
<accessor source="#a" count="%d" stride="3">
<param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
</accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>%b
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s">%b</visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>"""
DAE_INPUT = b'<input semantic="VERTEX" source="#v" offset="0"/>'


def dae(vertices, faces, nodes=b'<node id="n"><instance_geometry url="#g"/></node>', surface=None):
    surface = surface or b'<triangles count="%d">%b<p>%b</p></triangles>' % (
        len(faces),
        DAE_INPUT,
        rows(b"%d %d %d ", faces),
    )
    return DAE % (vertices.size, rows(b"%.6f %.6f %.6f ", vertices), len(vertices), surface, nodes)


FBX = b"""; FBX 7.4.0 project file
FBXHeaderExtension:  {
\tFBXVersion: 7400
}
GlobalSettings:  {
\tProperties70:  {
\t\tP: "UpAxis", "int", "Integer", "",2
\t\tP: "UpAxisSign", "int", "Integer", "",1
\t\tP: "FrontAxis", "int", "Integer", "",1
\t\tP: "FrontAxisSign", "int", "Integer", "",-1
\t\tP: "UnitScaleFactor", "double", "Number", "",2.54
\t}
}
Objects:  {
\tGeometry: 1, "Geometry::", "Mesh" {
\t\tVertices: *%d {
\t\t\ta: %b
\t\t}
\t\tPolygonVertexIndex: *%d {
\t\t\ta: %b
\t\t}
\t}
\tModel: 2, "Model::shape", "Mesh" {
\t\tVersion: 232
\t\tProperties70:  {
\t\t\tP: "Lcl Scaling", "Lcl Scaling", "", "A",1,1,2
\t\t}
\t}
}
Connections:  {
\tC: "OO",2,0
\tC: "OO",1,2
}
"""


def fbx(vertices, faces):
    """ASCII, +Z up, stored at half its height under a node that doubles it."""
    indices = np.column_stack([faces[:, :-1], ~faces[:, -1]]).reshape(-1, 1)
    coordinates = rows(b"%.6f,%.6f,%.6f,", vertices * (1, 1, 0.5))
    return FBX % (vertices.size, coordinates[:-1], faces.size, rows(b"%d,", indices)[:-1])


WRITERS = {
    "text.off": off,
    "text.obj": obj,
    "text.stl": ascii_stl,
    "binary.stl": binary_stl,
    "text.ply": ascii_ply,
    "binary.ply": binary_ply,
    "binary.glb": glb,
    "zipped.3mf": threemf,
    "text.dae": dae,
}


def terrain(triangles):
    """A bumpy square grid, like a scan, with about this many triangles."""
    side = round((triangles / 2) ** 0.5) + 1
    x, y = np.mgrid[:side, :side].reshape(2, -1)
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, (side * side, 3))
    vertices = np.column_stack([x, y, 3 * np.sin(x / 7) * np.cos(y / 9)]) + jitter
    corner = np.arange(side * side, dtype=np.int32).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    steps = np.array([0, side, 1, 1, side, side + 1], np.int32)
    return vertices, (corner + steps).reshape(-1, 3)
