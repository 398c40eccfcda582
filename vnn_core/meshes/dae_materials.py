"""The effects of a COLLADA file, in its common profile."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from lxml.etree import _Element as Element

from vnn_core.meshes.dae_file import DaeFile, child, first, numbers, unquoted
from vnn_core.meshes.dae_surfaces import Surface
from vnn_core.meshes.formats import optional
from vnn_core.meshes.materials import PLAIN, Material, Texture, Wrap, srgb
from vnn_core.meshes.scenes import Piece
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.surfaces import blended, later, moved_uv, rgb

_SHADERS = [f"{{*}}{name}" for name in ("phong", "blinn", "lambert", "constant")]
_WRAPS: dict[str, Wrap] = {"MIRROR": "mirror", "CLAMP": "clamp", "BORDER": "clamp"}
_ONCE_INVERTED = ("FBX COLLADA exporter", "SketchUp", "Illusoft")
_LUMINANCE = (0.212671, 0.71516, 0.072169)


class Binding(NamedTuple):
    """What an <instance_material> says."""

    target: str
    sets: tuple[tuple[str, str], ...] = ()  # an effect's name for coordinates, and the mesh's set


def bindings(instance: Element) -> tuple[tuple[str, Binding], ...]:
    return tuple(
        (one.get("symbol"), Binding(one.get("target", ""), _sets(one)))
        for one in instance.iter("{*}instance_material")
    )


def _sets(bound: Element) -> tuple[tuple[str, str], ...]:
    inputs = bound.iterchildren("{*}bind_vertex_input")
    return tuple((one.get("semantic"), one.get("input_set")) for one in inputs)


class Materials:
    def __init__(self, file: DaeFile, side_files: SideFiles) -> None:
        self._file, self._side_files = file, side_files
        self._materials: dict[str, tuple[Material, Element | None]] = {}

    def piece(self, vertices: np.ndarray, surface: Surface, bound: Binding) -> Piece:
        if (url := bound.target) not in self._materials:
            self._materials[url] = optional(lambda: self._material(url)) or (PLAIN, None)
        material, use = self._materials[url]
        if use is not None:
            source = surface.input("TEXCOORD", dict(bound.sets).get(use.get("texcoord")))
            uv = None if source is None else later(_uv, surface, source, use)
            return Piece(vertices, surface.faces, material, uv)
        source = surface.input("COLOR")
        colours = None if source is None else later(surface.values, source, 3)
        return Piece(vertices, surface.faces, material, colours=colours)

    def _material(self, url: str) -> tuple[Material, Element | None]:
        """A material, and the <texture> that says how its pictures are laid on."""
        shader, effect = self._shader(url)
        paint = first(shader, "diffuse")
        if paint is None:
            paint = first(shader, "emission")
        colour, use = np.ones(3), None if paint is None else first(paint, "texture")
        if use is None and paint is not None:
            colour = _value(effect, paint, [1, 1, 1])[:3]
        texture = None if use is None else self._texture(effect, use)
        is_linear = "Blender" in self._file.exporter  # other writers give sRGB
        shown = rgb(srgb(colour) if is_linear else colour)
        if (mask_use := shader.find("{*}transparent/{*}texture")) is None:
            opacity = _opacity(shader, effect)
            if opacity < 1 and self._is_inverted:
                opacity = 1 - opacity
            return Material(shown, texture, opacity), use
        if use is not None and _image_of(effect, use) == _image_of(effect, mask_use):
            return blended(Material(shown, texture)), use
        if mask_use.getparent().get("opaque") == "RGB_ZERO":  # writers disagree on what is clear
            return Material(shown, texture), use
        material = Material(shown, texture, mask=self._texture(effect, mask_use))
        return blended(material), mask_use if use is None else use

    @cached_property
    def _is_inverted(self) -> bool:
        """Older exporters write 0 for opaque. Then something is clear, and nothing is opaque."""
        instances = self._file.root.iter("{*}instance_geometry", "{*}instance_controller")
        used = {bindings(instance) for instance in instances}
        opacities = [
            _opacity(*found)
            for url in {bound.target for some in used for _, bound in some}
            if (found := later(self._shader, url)())
            and found[0].find("{*}transparent/{*}texture") is None
        ]
        if min(opacities, default=1) > 0 or max(opacities) >= 1:
            return False
        # What has no material is opaque, which settles it unless the exporter is a known one.
        return all(used) or any(name in self._file.exporter for name in _ONCE_INVERTED)

    def _shader(self, url: str) -> tuple[Element, Element]:
        """A material's shader, and the effect that holds it."""
        effect_url = child(self._file.find("material", url), "{*}instance_effect").attrib["url"]
        effect = self._file.find("effect", effect_url)
        shader, *_ = effect.iter(*_SHADERS)
        return shader, effect

    def _texture(self, effect: Element, use: Element) -> Texture:
        sampler = _parameter(effect, use.get("texture"))
        along_u, along_v = (
            _WRAPS.get("" if sampler is None else sampler.findtext(f".//{{*}}wrap_{way}"), "repeat")
            for way in "st"
        )
        return Texture(later(self._picture, _image_of(effect, use)), (along_u, along_v))

    def _picture(self, url: str) -> bytes | None:
        image = self._file.find("image", url)
        for embedded in image.iter("{*}data", "{*}hex"):
            return bytes.fromhex(embedded.text)
        name = "".join(child(image, "{*}init_from").itertext()).strip()
        return self._side_files.find_picture(unquoted(name.removeprefix("file://")))


def _image_of(effect: Element, use: Element) -> str:
    """A texture names a sampler, which names a surface or an image. Some name an image at once."""
    name = use.get("texture", "")
    if (sampler := _parameter(effect, name)) is None:
        return name
    if (image := sampler.find(".//{*}instance_image")) is not None:
        return image.get("url", "")
    name = sampler.findtext(".//{*}source", "").strip()
    holder = _parameter(effect, name)
    return name if holder is None else holder.findtext(".//{*}init_from", "").strip()


def _parameter(effect: Element, sid: str) -> Element | None:
    return next((one for one in effect.iter("{*}newparam") if one.get("sid") == sid), None)


def _value(effect: Element, holder: Element | None, default: list[float]) -> np.ndarray:
    """A colour or a number, given in place or as a parameter of the effect."""
    if holder is not None and (reference := first(holder, "param")) is not None:
        holder = _parameter(effect, reference.get("ref"))
    kinds = ("{*}color", "{*}float", "{*}float3", "{*}float4")
    values = numbers(*holder.iterchildren(*kinds)) if holder is not None else np.empty(0)
    return np.concatenate([values, default[len(values) :]])


def _opacity(shader: Element, effect: Element) -> float:
    clear, factor = first(shader, "transparent"), first(shader, "transparency")
    if clear is None and factor is None:
        return 1
    amount = _value(effect, factor, [1])[0]
    colour = _value(effect, clear, [1, 1, 1, 1])
    mode = "A_ONE" if clear is None else clear.get("opaque", "A_ONE")
    share = amount * (colour[3] if mode.startswith("A_") else np.dot(colour[:3], _LUMINANCE))
    return round(float(share if mode.endswith("ONE") else 1 - share), 4)


def _uv(surface: Surface, source: Element, use: Element) -> np.ndarray:
    def placed(name: str, default: float) -> float:  # the extras of Maya, which others write too
        return [*numbers(*use.iter(f"{{*}}{name}")), default][0]

    return moved_uv(
        surface.values(source, 2),
        (placed("repeatU", 1), placed("repeatV", 1)),
        np.radians(placed("rotateUV", 0)),
        (placed("offsetU", 0), placed("offsetV", 0)),
    )
