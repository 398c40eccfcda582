"""The colours and textures of a 3MF model: groups of them, into which each corner points."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from vnn_core.meshes.arrays import groups
from vnn_core.meshes.materials import PLAIN, Material, Texture, Wrap
from vnn_core.meshes.scenes import Piece

_WRAPS: dict[str | None, Wrap] = {"mirror": "mirror", "clamp": "clamp", "none": "clamp"}
_GROUP_TAGS = ("basematerials", "colorgroup", "texture2d", "texture2dgroup", "multiproperties")
_COLOUR = re.compile(r"#([0-9A-Fa-f]{6})([0-9A-Fa-f]{2})?")


@dataclass
class _Group:
    attributes: dict[str, str]
    entries: list[str] = field(default_factory=list)


class Palette:
    """Gathers a model part's property groups as it is parsed."""

    def __init__(self, load: Callable[[str], bytes | None]) -> None:
        self._load = load
        self._groups: dict[str, _Group] = {}
        self._current = _Group({})
        self._tables: dict[str, np.ndarray] = {}
        self._materials: dict[str, Material] = {}

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if name in _GROUP_TAGS:
            self._current = self._groups[attributes.get("id", "")] = _Group(attributes)
        elif name in ("base", "color"):
            self._current.entries.append(
                attributes.get("displaycolor", attributes.get("color", ""))
            )
        elif name == "tex2coord":
            self._current.entries.append(f"{attributes.get('u', 0)} {attributes.get('v', 0)}")
        elif name == "multi":
            self._current.entries.append(attributes.get("pindices", ""))

    def plain(self, group: str | None, index: str | None) -> Material:
        """The material of an object, where its triangles name none."""
        entries = self._groups[group].entries if group in self._groups else []
        at = int(index) if index and index.isdecimal() else 0
        return coloured(entries[at]) if at < len(entries) else PLAIN

    def painted(self, piece: Piece, properties: np.ndarray) -> list[Piece]:
        """`properties` has for each face its group and three indices, or -1.

        Colours leave the piece whole, so that it stays closed. Each texture has its own piece.
        """
        properties = properties.copy()
        is_textured = np.zeros(len(properties), np.bool_)
        for rows in self._by_group(properties):
            self._take_top_layer(properties, rows)
            is_textured[rows] = "texid" in self._group(properties[rows[0], 0]).attributes
        base = piece.material.colour
        material = Material(opacity=0) if self._is_clear(properties, piece.material) else PLAIN
        colours = partial(self._colours, properties, base)
        whole = Piece(piece.vertices, piece.faces, material, colours=colours)
        pieces = [whole.only(np.flatnonzero(~is_textured)) if is_textured.any() else whole]
        for rows in self._by_group(properties):
            if is_textured[rows[0]]:
                material = self._textured(self._group(properties[rows[0], 0]).attributes["texid"])
                uv = partial(self._values, properties[rows])
                pieces.append(Piece(piece.vertices, piece.faces[rows], material, uv))
        return pieces

    def _is_clear(self, properties: np.ndarray, base: Material) -> bool:
        """Whether no face has a material that can be seen."""

        def is_clear(group: int, index: int) -> bool:
            return not (base if group < 0 else self.plain(str(group), str(index))).opacity

        return all(is_clear(group, index) for group, index in properties[:, :2])

    def _group(self, number: int) -> _Group:
        return self._groups.get(str(number)) or _Group({})

    def _by_group(self, properties: np.ndarray) -> list[np.ndarray]:
        return [rows for n, rows in groups(properties[:, 0]).items() if self._group(n).entries]

    def _take_top_layer(self, properties: np.ndarray, rows: np.ndarray) -> None:
        group = self._group(properties[rows[0], 0])
        if layers := group.attributes.get("pids", "").split():
            top = [
                int((one.split() + ["0"] * len(layers))[len(layers) - 1]) for one in group.entries
            ]
            properties[rows, 1:] = np.take(top, properties[rows, 1:], mode="clip")
            properties[rows, 0] = int(layers[-1])

    def _values(self, properties: np.ndarray) -> np.ndarray:
        """The colour or the uv at each corner of faces of one group."""
        group, key = self._group(properties[0, 0]), str(properties[0, 0])
        if key not in self._tables:
            is_uv = "texid" in group.attributes
            rows = [one.split() if is_uv else coloured(one).colour for one in group.entries]
            self._tables[key] = np.array(rows, np.float32)
        return self._tables[key].take(properties[:, 1:], axis=0, mode="clip")

    def _colours(self, properties: np.ndarray, base: tuple[float, ...]) -> np.ndarray:
        colours = np.full((len(properties), 3, 3), base, np.float32)
        for rows in self._by_group(properties):
            if "texid" not in self._group(properties[rows[0], 0]).attributes:
                colours[rows] = self._values(properties[rows])
        return colours

    def _textured(self, number: str) -> Material:
        if number not in self._materials:
            picture = self._groups.get(number, _Group({})).attributes
            u, v = (_WRAPS.get(picture.get(f"tilestyle{axis}"), "repeat") for axis in "uv")
            texture = Texture(partial(self._load, picture.get("path", "")), (u, v))
            self._materials[number] = Material(texture=texture)
        return self._materials[number]


def coloured(text: str) -> Material:
    """The material of `#RRGGBB` or `#RRGGBBAA`."""
    if not (match := _COLOUR.match(text)):
        return PLAIN
    red, green, blue = (value / 255 for value in bytes.fromhex(match[1]))
    return Material((red, green, blue), opacity=int(match[2] or "FF", 16) / 255)
