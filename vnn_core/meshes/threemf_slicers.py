"""What PrusaSlicer, Bambu Studio and OrcaSlicer note beside a project's model."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from lxml.etree import _Element as Element

from vnn_core.meshes.markup import parse_xml
from vnn_core.meshes.materials import PLAIN, Material
from vnn_core.meshes.names import decoded
from vnn_core.meshes.threemf_paint import coloured

SLICER_AID = "a support or a slicer's modifier"

_MODEL_KINDS = ("ModelPart", "normal_part")
_NEGATIVE_KINDS = ("NegativeVolume", "negative_part")
_PRUSA_COLOURS = re.compile(rb"; (?:extruder|filament)_colour = (.*#.*)")


class Volume(NamedTuple):
    name: str
    hidden: str | None
    negative: bool
    material: Material
    faces: slice  # PrusaSlicer's are ranges of one mesh


class Project:
    def __init__(self, read: Callable[[str], bytes]) -> None:
        """`read` gives a part of the package, or nothing."""
        self.names: dict[str, str] = {}  # by object
        self.ranges: dict[str, list[Volume]] = {}  # by object
        self.components: dict[tuple[str, str], Volume] = {}  # by object and component
        self._filaments = _filaments(read)
        for name in ("metadata/slic3r_pe_model.config", "metadata/model_settings.config"):
            for holder in parse_xml(data).iterfind("object") if (data := read(name)) else ():
                self._add(holder)

    def _add(self, holder: Element) -> None:
        number, notes = holder.get("id"), _notes(holder)
        self.names[number] = notes.get("name", "")
        for element in holder.iterchildren("volume", "part"):
            own = _notes(element)
            is_old_modifier = own.get("modifier") == "1"
            kind = element.get("subtype") or own.get("volume_type")
            negative = kind in _NEGATIVE_KINDS
            is_aid = is_old_modifier if kind is None else not negative and kind not in _MODEL_KINDS
            extruder = own.get("extruder", "").strip("0") and own["extruder"]  # 0 is the object's
            volume = Volume(
                own.get("name", ""),
                SLICER_AID if is_aid else None,
                negative,
                self._filaments.get(extruder or notes.get("extruder", "1"), PLAIN),
                slice(int(element.get("firstid", 0)), int(element.get("lastid", -1)) + 1),
            )
            if element.tag == "volume":
                self.ranges.setdefault(number, []).append(volume)
            else:
                self.components[number, element.get("id")] = volume


def _notes(element: Element) -> dict[str, str]:
    return {
        one.get("key"): one.get("value", "").strip() for one in element.iterchildren("metadata")
    }


def _filaments(read: Callable[[str], bytes]) -> dict[str, Material]:
    """By extruder. A lone filament is only what was in the printer."""
    colours = []
    with suppress(ValueError, AttributeError):
        colours = json.loads(read("metadata/project_settings.config")).get("filament_colour", [])
    if not colours and (line := _PRUSA_COLOURS.search(read("metadata/slic3r_pe.config"))):
        colours = decoded(line[1].strip()).replace('"', "").split(";")
    materials = [Material(coloured(str(colour)).colour) for colour in colours]
    return {str(number): one for number, one in enumerate(materials, 1) if len(materials) > 1}
