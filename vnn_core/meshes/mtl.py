"""The material libraries of OBJ."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vnn_core.meshes.materials import Material, Texture, srgb
from vnn_core.meshes.names import bare_name, decoded
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.text import utf8

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBERS = re.compile(_NUMBER)
_OPTION = re.compile(
    rf"-(?:(s|o|t|mm|bm|boost|texres)((?:\s+{_NUMBER}(?=\s)){{1,3}})"
    r"|(clamp|blendu|blendv|cc|imfchan|type|colorspace)\s+(\S+))\s+"
)
_MAX_BYTES = 64 << 20


class Entry(NamedTuple):
    material: Material
    scale: tuple[float, ...] = (1, 1)  # of its uv
    offset: tuple[float, ...] = (0, 0)

    def placed(self, uv: np.ndarray) -> np.ndarray:
        return uv * self.scale + self.offset


def read_libraries(lines: list[str], side_files: SideFiles) -> dict[str, Entry]:
    """The materials in the files that `mtllib` lines name. A missing file has none."""
    entries: dict[str, Entry] = {}
    for line in dict.fromkeys(lines):
        # A line may list several files, but more often it is one name with spaces in it.
        whole = next(filter(side_files.find, filter(None, (line, bare_name(line)))), None)
        for name in [whole] if whole else line.split():
            if data := side_files.find(name):
                entries = _library(data[:_MAX_BYTES], side_files.beside(name)) | entries
    return entries


def _library(data: bytes, side_files: SideFiles) -> dict[str, Entry]:
    statements: dict[str, dict[str, str]] = {}
    current: dict[str, str] = {}
    text = utf8(data)
    for line in text.splitlines():
        if words := line.split(None, 1):
            keyword, rest = decoded(words[0]).lower(), decoded(b"".join(words[1:]).strip())
            if keyword == "newmtl":
                current = statements.setdefault(rest, {})
            current[keyword] = rest
    is_linear = text.startswith(b"# Blender")  # which writes its own numbers as they are
    return {name: _entry(one, is_linear, side_files) for name, one in statements.items()}


def _entry(statements: dict[str, str], is_linear: bool, side_files: SideFiles) -> Entry:
    colour = np.resize(_numbers(statements.get("kd", "")) or 1, 3)
    transparency = _numbers(statements.get("tr", "")) or [0]
    opacity = (_numbers(statements.get("d", "")) or [1 - transparency[0]])[0]
    material = Material(tuple((srgb(colour) if is_linear else colour).tolist()), opacity=opacity)
    options: dict[str, str] = {}
    if "map_d" in statements:
        mask, options = _texture(statements["map_d"], side_files)
        material = replace(material, mask=mask, cutoff=0.1, opacity=1)
    if "map_kd" in statements:  # exporters leave any Kd beside a texture, even black
        texture, options = _texture(statements["map_kd"], side_files)
        material = replace(material, colour=(1, 1, 1), texture=texture)
    scale, offset = _numbers(options.get("s", "")), _numbers(options.get("o", ""))
    return Entry(material, (*scale, 1, 1)[:2], (*offset, 0, 0)[:2])


def _texture(statement: str, side_files: SideFiles) -> tuple[Texture, dict[str, str]]:
    options, at = {}, 0
    while option := _OPTION.match(statement, at):
        options[option[1] or option[3]], at = option[2] or option[4], option.end()
    texture = side_files.texture(statement[at:].strip('"'))
    is_clamped = options.get("clamp") == "on"
    return replace(texture, wrap=("clamp", "clamp")) if is_clamped else texture, options


def _numbers(text: str) -> list[float]:
    return [float(number.replace(",", ".")) for number in _NUMBERS.findall(text[:200])][:3]
