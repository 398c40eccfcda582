"""The materials, textures and vertex colours of an FBX file."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from vnn_core.meshes.arrays import groups
from vnn_core.meshes.fbx_file import FbxFile, Object
from vnn_core.meshes.fbx_records import Record
from vnn_core.meshes.formats import optional
from vnn_core.meshes.materials import PLAIN, Material, Texture, Wrap, srgb
from vnn_core.meshes.names import decoded
from vnn_core.meshes.polygons import Polygons
from vnn_core.meshes.scenes import Piece, Rows
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.surfaces import blended, later, moved_uv, rgb

# The properties of the classic materials, then those of Maya's and 3ds Max's own.
_COLOUR_MAPS = ("DiffuseColor", "baseColor", "TEX_color_map", "base_color_map")
_COLOURS = ("Maya|baseColor", "Maya|base_color", "3dsMax|main|basecolor")
_OPACITY_MAPS = ("TransparentColor", "TransparencyFactor", "opacity", "opacity_map", "cutout_map")


class Materials:
    def __init__(self, file: FbxFile, side_files: SideFiles) -> None:
        self._file, self._side_files = file, side_files
        self._materials: dict[Object, tuple[Material, Object | None]] = {}
        self._is_linear = "Blender" in file.creator  # other writers give sRGB

    def pieces(
        self, geometry: Object, slots: list[Object], vertices: np.ndarray, polygons: Polygons
    ) -> list[Piece]:
        record, pieces = geometry.record, []
        labels = optional(lambda: _slot_of_faces(record, polygons)) if len(slots) > 1 else None
        colour_layer = record.find("LayerElementColor")
        split: Mapping[int, Rows] = {} if labels is None else groups(labels)
        for slot, rows in (split or {0: slice(None)}).items():
            material, mapping = self._get(slots[slot]) if 0 <= slot < len(slots) else (PLAIN, None)
            uv = later(_uv, record, mapping, polygons, rows) if mapping else None
            # Under a texture, vertex colours are data for a game's shaders more often than paint.
            painted = colour_layer and not material.texture
            colours = later(_colours, colour_layer, polygons, rows) if painted else None
            pieces.append(Piece(vertices, polygons.faces[rows], material, uv, colours))
        return pieces

    def _get(self, source: Object) -> tuple[Material, Object | None]:
        if source not in self._materials:
            self._materials[source] = optional(lambda: self._material(source)) or (PLAIN, None)
        return self._materials[source]

    def _material(self, source: Object) -> tuple[Material, Object | None]:
        """A material, and the texture that says how its pictures are laid on."""
        picture, mask = _map(source, _COLOUR_MAPS), _map(source, _OPACITY_MAPS)
        texture = self._texture(picture) if picture else None
        colour = np.ones(3) if picture else self._colour(source)
        if not mask:
            return Material(rgb(colour), texture, _opacity(source)), picture
        # An opacity map that is the colour map itself means that picture's alpha.
        is_own_alpha = picture and _file_names(picture) == _file_names(mask)
        material = Material(
            rgb(colour), texture, mask=None if is_own_alpha else self._texture(mask)
        )
        return blended(material), picture or mask

    def _colour(self, source: Object) -> np.ndarray:
        for name in _COLOURS:
            if name in source.properties:
                return srgb(source.properties[name].values[4:7])
        is_older = "DiffuseColor" not in source.properties and "Diffuse" in source.properties
        colour = source.vector("Diffuse" if is_older else "DiffuseColor", 0.8)
        return srgb(colour) if self._is_linear else colour

    def _texture(self, source: Object) -> Texture:
        wraps: list[Wrap] = ["clamp" if source.number(f"WrapMode{a}") else "repeat" for a in "UV"]
        return Texture(later(self._picture, source), (wraps[0], wraps[1]))

    def _picture(self, source: Object) -> bytes | None:
        names = [name for one in (source, *source.linked("Video")) for name in _file_names(one)]
        for holder in (*source.linked("Video"), *map(self._embedded.get, names)):
            if (
                holder
                and (content := holder.record.find("Content"))
                and (data := content.content())
            ):
                return data
        return next(filter(None, map(self._side_files.find_picture, names)), None)

    @cached_property
    def _embedded(self) -> dict[str, Object]:
        """A picture that several textures use is embedded with only one of them."""
        return {
            name: video
            for video in self._file.objects["Video"]
            if (content := video.record.find("Content")) and any(content.values)
            for name in _file_names(video)
        }


def _map(material: Object, names: tuple[str, ...]) -> Object | None:
    """The texture on the first of these properties that has one; of layers, the lowest."""
    linked = {
        name.rpartition("|")[2]: source
        for source, name in reversed(material.sources)
        if source.kind in ("Texture", "LayeredTexture")
    }
    found = next((linked[name] for name in names if name in linked), None)
    if found and found.kind == "LayeredTexture":
        return next(iter(found.linked("Texture")), None)
    return found


def _file_names(source: Object) -> list[str]:
    names = map(source.record.text, ("RelativeFilename", "FileName", "Filename"))
    return [name for name in names if name]


def _opacity(material: Object) -> float:
    """Writers vary either the factor or the colour. Most add their result, as Opacity."""
    clear = material.number("TransparencyFactor") * material.vector("TransparentColor").mean()
    return float(material.number("Opacity", 1 - clear))


def _slot_of_faces(geometry: Record, polygons: Polygons) -> np.ndarray | None:
    if not (layer := geometry.find("LayerElementMaterial")):
        return None
    slots = layer.numbers("Materials").astype(np.int64)
    if layer.text("MappingInformationType") == "AllSame":
        return np.full(len(polygons.faces), slots[0])
    return slots.take(polygons.owners, mode="clip")


def _at_corners(
    layer: Record, names: tuple[str, str], width: int, polygons: Polygons, rows: Rows
) -> np.ndarray:
    """A layer's values at each corner of some triangles."""
    match layer.text("MappingInformationType"):
        case "ByPolygonVertex":
            at = polygons.places[rows]
        case "ByPolygon":
            at = polygons.owners[rows, None].repeat(3, axis=1)
        case "AllSame":
            at = np.zeros_like(polygons.faces[rows])
        case _:
            at = polygons.faces[rows]
    if layer.text("ReferenceInformationType") != "Direct" and layer.find(names[1]):
        at = layer.numbers(names[1])[at].astype(np.int64)
    return layer.numbers(names[0]).reshape(-1, width)[at]


def _uv(geometry: Record, texture: Object, polygons: Polygons, rows: Rows) -> np.ndarray:
    layers, wanted = geometry.all("LayerElementUV"), decoded(texture.get("UVSet", b"")[0])
    layer = next((one for one in layers if one.text("Name") == wanted), layers[0])
    uv = _at_corners(layer, ("UV", "UVIndex"), 2, polygons, rows)
    if texture.number("UVSwap"):
        uv = uv[..., ::-1]
    turn = np.radians(texture.vector("Rotation")[2])
    return moved_uv(uv, texture.vector("Scaling", 1), turn, texture.vector("Translation"))


def _colours(layer: Record, polygons: Polygons, rows: Rows) -> np.ndarray | None:
    colours = _at_corners(layer, ("Colors", "ColorIndex"), 4, polygons, rows)[..., :3]
    return colours if colours.any() else None  # a set that nobody painted is black
