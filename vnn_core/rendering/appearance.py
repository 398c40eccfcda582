"""A file's colours and textures, as trimesh reads them."""

import io
import logging
import posixpath
from collections import defaultdict
from collections.abc import Callable
from urllib.parse import unquote

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual.color import to_float
from trimesh.visual.material import PBRMaterial

from vnn_core.errors import Refused, Unavailable
from vnn_core.rendering.surfaces import Appearance, Surface, normals_and_areas

COLOURED_FORMATS = ("obj", "ply", "glb", "gltf", "dae")
TEXTURE_FORMATS = ("PNG", "JPEG", "MPO", "WEBP", "BMP", "TGA", "TIFF", "GIF")
TEXTURE_SIDE = 2048

# Otherwise Python prints trimesh's traceback for each missing texture.
logging.getLogger("trimesh").addHandler(logging.NullHandler())


def load_appearance(data: bytes, name: str, read_side_file: Callable[[str], bytes]) -> Appearance:
    """The surfaces of a file that `read_mesh` has accepted; none if it has no colour to be read.

    `read_side_file` takes a path from the file's folder. What it refuses for good is done
    without.
    """
    kind = name.rpartition(".")[2].lower()
    if kind not in COLOURED_FORMATS:
        return []
    side_files = _SideFiles(read_side_file, escaped=kind not in ("obj", "ply"))
    try:
        scene = trimesh.load_scene(io.BytesIO(data), kind, resolver=side_files, process=False)
        surfaces = _surfaces(scene, gamma=2.2 if kind in ("glb", "gltf") else 1)
    except Exception:  # noqa: BLE001 - trimesh raises errors of every kind
        surfaces = []
    if side_files.failure:
        raise side_files.failure
    coloured = any(s.texture is not None or s.colours.min() < 1 for s in surfaces)
    return surfaces if coloured else []


class _SideFiles(dict):
    """trimesh's only way to other files. It swallows their errors, so they are kept here."""

    def __init__(self, read: Callable[[str], bytes], escaped: bool) -> None:
        self.read, self.escaped = read, escaped
        self.folder = ""
        self.failure: BaseException | None = None

    def __getitem__(self, name: str) -> bytes:
        path = (unquote(name) if self.escaped else name).strip().replace("\\", "/")
        try:
            data = self.read(posixpath.normpath(posixpath.join(self.folder, path)))
        except BaseException as failure:  # A broken source must not pass for a missing texture.
            if isinstance(failure, Unavailable) or not isinstance(failure, Refused):
                self.failure = failure
            raise
        if path.lower().endswith(".mtl"):  # It names textures from its own folder.
            self.folder = posixpath.dirname(path)
        return data

    get = __getitem__  # type: ignore[assignment]


def _surfaces(scene: trimesh.Scene, gamma: float) -> Appearance:
    """One surface for each texture. glTF's colours are linear, and need `gamma` for display."""
    textures: dict[int, np.ndarray | None] = {}
    pieces = defaultdict(list)
    for node in scene.graph.nodes_geometry:
        matrix, geometry = scene.graph[node]
        part = scene.geometry[geometry]
        if not isinstance(part, trimesh.Trimesh) or not len(part.faces):
            continue
        colours, uv, image = _paint(part)
        if id(image) not in textures:
            textures[id(image)] = _texture(image)
        corners = trimesh.transform_points(part.vertices, matrix)[part.faces]
        kept = normals_and_areas(corners)[1] > 0
        if kept.any():
            colours = np.broadcast_to(colours, corners.shape)[kept] ** (1 / gamma)
            pieces[id(image)].append((corners[kept], colours, uv[part.faces[kept]]))
    return [
        Surface(*map(np.concatenate, zip(*parts, strict=True)), textures[key])  # type: ignore[call-arg]
        for key, parts in pieces.items()
    ]


def _paint(part: trimesh.Trimesh) -> tuple[np.ndarray, np.ndarray, Image.Image | None]:
    """A part's colours, which broadcast to its corners, its vertices' uv, and its texture."""
    visual, colours, no_uv = part.visual, np.ones(3), np.zeros((len(part.vertices), 2))
    if isinstance(visual, trimesh.visual.ColorVisuals):
        if visual.kind == "vertex":
            colours = to_float(visual.vertex_colors)[part.faces, :3]
        elif visual.kind == "face":
            colours = to_float(visual.face_colors)[:, None, :3]
        return colours, no_uv, None
    assert isinstance(visual, trimesh.visual.TextureVisuals)
    material = visual.material
    if isinstance(material, PBRMaterial):
        image = material.baseColorTexture
        if material.baseColorFactor is not None:
            colours = to_float(material.baseColorFactor)[:3]
    else:
        image = material.image
        if image is None and "kd" in material.kwargs:
            colours = to_float(material.diffuse)[:3]
    if "color" in visual.vertex_attributes:
        colours = colours * to_float(visual.vertex_attributes["color"])[part.faces, :3]
    return (colours, no_uv, None) if visual.uv is None else (colours, visual.uv[:, :2], image)


def _texture(image: Image.Image | None) -> np.ndarray | None:
    # The grey picture that trimesh makes up for a missing texture has no format.
    if image is None or image.format not in TEXTURE_FORMATS:
        return None
    image = image.convert("RGB")
    image.thumbnail((TEXTURE_SIDE, TEXTURE_SIDE))
    return np.asarray(image)
