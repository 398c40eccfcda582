"""Which files are meshes, and how large they may be."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from vnn_core.errors import Refused, Unavailable

if TYPE_CHECKING:
    import numpy as np

T = TypeVar("T")


class Format(NamedTuple):
    suffixes: str
    version: int  # raise it when some file of this format reads as another scene
    may_crash: bool = False  # its library does, on some damaged files
    fallback_unit: float = 1.0  # in millimetres, assumed for a file that declares none


# By the module of this package that reads them, with `read(data, side_files) -> Scene`.
FORMATS = {
    "off": Format(".off", 2),
    "obj": Format(".obj", 2),
    "stl": Format(".stl", 2),
    "ply": Format(".ply", 2),
    "threemf": Format(".3mf", 2),
    "gltf": Format(".gltf .glb", 2),
    "dae": Format(".dae", 3, fallback_unit=1000),
    "fbx": Format(".fbx", 3, fallback_unit=10),
    "usd": Format(".usd .usda .usdc .usdz", 2, may_crash=True, fallback_unit=10),
    "step": Format(".step .stp .stpz", 3, may_crash=True),
    "iges": Format(".iges .igs", 1, may_crash=True),
}
SHOWING_VERSION = 3  # raise it when some scene gives another mesh, whatever its format

READER_OF_SUFFIX = {
    suffix: reader for reader, known in FORMATS.items() for suffix in known.suffixes.split()
}
MESH_SUFFIXES = frozenset(READER_OF_SUFFIX)

# 3D files that a catalog reports as refused, where it would skip any other file.
_UNSUPPORTED = {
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
MAX_SIDE_FILES = 10_000  # asked for by one file; together they may hold MAX_FILE_BYTES
MAX_TEXTURE_PIXELS = 8192 * 16384  # a larger texture is done without
MAX_HELD_TEXELS = 64 << 20  # of all the textures of a shape, which are scaled down to fit
MAX_PARTS = 2_000  # distinct parts of one file
_MAX_BLANK_SHARE = 0.01
ALWAYS_SMALL_BYTES = 16 << 20  # up to here, any expansion is allowed


def format_suffix(name: str) -> str:
    """The extension that tells a file's format, in lower case: `.step` for `a.STEP.gz`."""
    _, dot, extension = name.rpartition("/")[2].lower().removesuffix(".gz").rpartition(".")
    return dot + extension if dot else ""


def reader_version(name: str) -> str:
    """Changes when a file of this name may read differently. Empty if it is no mesh."""
    reader = READER_OF_SUFFIX.get(format_suffix(name))
    return f"{FORMATS[reader].version}.{SHOWING_VERSION}" if reader else ""


def fallback_unit(name: str) -> float:
    """The millimetres assumed in one unit of a file of this name, if it declares none."""
    reader = READER_OF_SUFFIX.get(format_suffix(name))
    return FORMATS[reader].fallback_unit if reader else 1.0


def check_supported(name: str) -> None:
    suffix = format_suffix(name)
    if suffix in UNSUPPORTED_FORMATS:
        raise Refused(
            f"unsupported format: {UNSUPPORTED_FORMATS[suffix]} ({suffix}); "
            "export it as GLB, OBJ, STL or STEP"
        )


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Refused(f"too large: {size:,} bytes, over the limit of {MAX_FILE_BYTES:,}")


def check_expansion(expanded: int, compressed: int) -> None:
    check_size(expanded)
    if expanded > max(ALWAYS_SMALL_BYTES, MAX_EXPANSION * compressed):
        raise Refused(f"too large: the archive expands over the limit of {MAX_EXPANSION} times")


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


def check_written(records: "np.ndarray") -> None:
    """A download or an export that stopped leaves rows of zeros, in a file of the right size."""
    if records[:: len(records) // 512 + 1].any(axis=1).all():
        return
    blank = len(records) - int(records.any(axis=1).sum())
    if max(1, _MAX_BLANK_SHARE * len(records)) < blank < len(records):
        raise Refused(f"unfinished: {blank:,} of {len(records):,} faces were never written")


@contextmanager
def refusing_malformed() -> Iterator[None]:
    """Readers take a file's structure as its specification gives it; this names where it is not."""
    import numpy as np

    try:
        with np.errstate(all="ignore"):  # NaN is judged by `checked_mesh`
            yield
    except KeyError as error:
        raise Refused(f"malformed: a required entry is missing or unknown: {error}") from error
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise Refused(f"malformed: {str(error)[:200]}") from error


def optional(get: Callable[[], T]) -> T | None:
    """Something that the shape can do without: None where the file has it wrong."""
    try:
        with refusing_malformed():
            return get()
    except Unavailable:  # it may be readable another time
        raise
    except Refused:
        return None
