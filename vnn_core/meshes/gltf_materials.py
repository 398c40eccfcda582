"""The base colours, textures and alpha modes of a glTF file."""

import re
from collections.abc import Callable
from functools import cache, partial
from urllib.parse import unquote

import numpy as np

from vnn_core.meshes.formats import optional
from vnn_core.meshes.gltf_file import GltfFile, Json, extension, inline_bytes
from vnn_core.meshes.materials import PLAIN, Material, Texture, Wrap, srgb
from vnn_core.meshes.scenes import Piece
from vnn_core.meshes.surfaces import blended, later, moved_uv, rgb

Column = Callable[[str], np.ndarray]  # a primitive's attribute, by its name

_WRAPS: dict[int, Wrap] = {33071: "clamp", 33648: "mirror", 10497: "repeat"}
_IMAGE_EXTENSIONS = ("EXT_texture_webp", "EXT_texture_avif", "MSFT_texture_dds")
# Unity's first exporter wrote sRGB where glTF asks for linear light.
_WRITES_SRGB = re.compile(r"UniGLTF(-1\.\d+)?")


class Materials:
    def __init__(self, file: GltfFile) -> None:
        self._file = file
        self._is_srgb = _WRITES_SRGB.fullmatch(str(file.json["asset"].get("generator")))
        self._materials: dict[int, tuple[Material, Json]] = {}
        self._image = cache(partial(_image, file))

    def piece(
        self, primitive: Json, vertices: np.ndarray, faces: np.ndarray, column: Column
    ) -> Piece:
        material, use = PLAIN, Json()
        if (index := primitive.get("material")) is not None:
            if index not in self._materials:
                self._materials[index] = optional(lambda: self._material(index)) or (PLAIN, {})
            material, use = self._materials[index]
        uv = later(_uv, use, column, faces) if material.texture else None
        colours = later(_colours, column, faces) if "COLOR_0" in primitive["attributes"] else None
        return Piece(vertices, faces, material, uv, colours)

    def _material(self, index: int) -> tuple[Material, Json]:
        """A material, and how it uses its texture."""
        entry = self._file.get("materials", index)
        if older := extension(entry, "KHR_materials_pbrSpecularGlossiness"):
            factor, use = older.get("diffuseFactor"), older.get("diffuseTexture", {})
        else:
            base = entry.get("pbrMetallicRoughness", {})
            factor, use = base.get("baseColorFactor"), base.get("baseColorTexture", {})
        *colour, alpha = factor or (1, 1, 1, 1)
        mode = entry.get("alphaMode", "OPAQUE")
        if not any(colour) and mode == "OPAQUE" and "emissiveFactor" in entry:  # as in many scans
            colour, use = entry["emissiveFactor"], entry.get("emissiveTexture", {})
        shown = rgb(colour if self._is_srgb else srgb(colour))
        texture = optional(lambda: self._texture(use["index"])) if use else None
        if mode == "BLEND":
            material = Material(shown, texture, float(alpha))
            return blended(material) if texture else material, use
        if mode == "MASK":
            cutoff = float(entry.get("alphaCutoff", 0.5))
            if alpha < cutoff:
                return Material(shown, texture, opacity=0), use
            if texture and cutoff > 0:  # what is left of it is opaque
                return Material(shown, texture, cutoff=cutoff / alpha), use
        return Material(shown, texture), use

    def _texture(self, index: int) -> Texture:
        entry = self._file.get("textures", index)
        sampler = self._file.get("samplers", entry["sampler"]) if "sampler" in entry else {}
        along_u, along_v = (_WRAPS.get(sampler.get(way, 0), "repeat") for way in ("wrapS", "wrapT"))
        holders = [entry, *(extension(entry, name) for name in _IMAGE_EXTENSIONS)]
        sources = [holder["source"] for holder in holders if "source" in holder]
        return Texture(later(self._image, sources[0]), (along_u, along_v))


def _image(file: GltfFile, index: int) -> bytes | None:
    image = file.get("images", index)
    if "bufferView" in image:
        return bytes(file.view(image["bufferView"]))
    if (uri := image["uri"]).startswith("data:"):
        return inline_bytes(uri)
    return file.side_files.find_picture(unquote(uri))


def _uv(use: Json, column: Column, faces: np.ndarray) -> np.ndarray:
    transform = extension(use, "KHR_texture_transform")
    uv = moved_uv(
        column(f"TEXCOORD_{transform.get('texCoord', use.get('texCoord', 0))}"),
        transform.get("scale", (1, 1)),
        -transform.get("rotation", 0),  # glTF's v points down the picture
        transform.get("offset", (0, 0)),
    )
    return (uv * (1, -1) + (0, 1)).astype(np.float32)[faces]


def _colours(column: Column, faces: np.ndarray) -> np.ndarray:
    return srgb(column("COLOR_0")[:, [0, 1, 2]])[faces]
