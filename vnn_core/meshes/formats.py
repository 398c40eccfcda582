"""Which files are meshes, and how large they may be."""

from vnn_core.errors import Refused

# Part of the key of stored views: raise it when some file reads as a different mesh.
READER_VERSION = 1

MESH_SUFFIXES = frozenset(
    {".off", ".obj", ".stl", ".ply", ".gltf", ".glb", ".3mf", ".dae", ".step", ".stp", ".fbx"}
)

# 3D files that a catalog reports as refused, where it would skip any other file.
_UNSUPPORTED = {
    "USD": ".usd .usda .usdc .usdz",
    "IGES": ".iges .igs",
    "Blender": ".blend",
    "3ds Max": ".3ds .max",
    "Maya": ".ma .mb",
    "Cinema 4D": ".c4d",
    "LightWave": ".lwo .lws",
    "Modo": ".lxo",
    "ZBrush": ".ztl .zpr",
    "SketchUp": ".skp",
    "Rhino": ".3dm",
    "SolidWorks": ".sldprt .sldasm",
    "Inventor": ".ipt .iam",
    "Fusion": ".f3d .f3z",
    "CATIA": ".catpart .catproduct .3dxml",
    "NX or Creo": ".prt",
    "Parasolid": ".x_t .x_b",
    "ACIS": ".sat .sab",
    "JT": ".jt",
    "FreeCAD": ".fcstd",
    "Open CASCADE": ".brep",
    "OpenSCAD": ".scad",
    "AutoCAD": ".dwg .dxf",
    "Revit": ".rvt .rfa",
    "IFC": ".ifc",
    "VRML or X3D": ".wrl .wrz .vrml .x3d .x3db .x3dv",
    "AMF": ".amf",
    "Alembic": ".abc",
    "VTK": ".vtk .vtp .vtu",
    "VRM": ".vrm",
    "bare Draco": ".drc",
    "zipped COLLADA": ".kmz .zae",
    "zipped STEP": ".stpz",
    "U3D": ".u3d",
    "voxel": ".vox .binvox",
    "point cloud": ".pcd .las .laz .e57 .xyz .splat",
}
UNSUPPORTED_FORMATS = {
    suffix: name for name, suffixes in _UNSUPPORTED.items() for suffix in suffixes.split()
}
UNSUPPORTED_SUFFIXES = frozenset(UNSUPPORTED_FORMATS)

MAX_FILE_BYTES = 3 << 30  # ten million triangles take up to 2.8 GB as ASCII STL
MAX_TRIANGLES = 25_000_000  # after instancing
MAX_VERTICES = 3 * MAX_TRIANGLES
MAX_INSTANCES = 1_000_000  # nodes of a scene, after instancing
MAX_EXPANSION = 250  # of a zipped part; meshes expand 5 to 30 times
MAX_LINE_BYTES = 64 << 20
MAX_NUMBERS = 170_000_000  # in an ASCII PLY file or one COLLADA list
MAX_XML_TAGS = 12_000_000  # in a COLLADA file


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Refused(f"too large: {size:,} bytes, over the limit of {MAX_FILE_BYTES:,}")


def check_counts(vertices: int = 0, triangles: int = 0, instances: int = 0) -> None:
    for count, limit, things in (
        (triangles, MAX_TRIANGLES, "triangles"),
        (vertices, MAX_VERTICES, "vertices"),
        (instances, MAX_INSTANCES, "instances"),
    ):
        if count > limit:
            raise Refused(f"too large: {count:,} {things}, over the limit of {limit:,}")


def check_holds(needed: int, held: int) -> None:
    """Compares what a header promises with what follows it, in any unit."""
    if needed > held:
        raise Refused("truncated: the header claims more than the file holds")
