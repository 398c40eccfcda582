"""The colours of USD: preview surfaces and their like, textures, and display colours."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from pxr import Sdf, Tf, Usd, UsdGeom, UsdShade

from vnn_core.meshes.arrays import groups
from vnn_core.meshes.materials import PLAIN, Material, Texture, Wrap, srgb
from vnn_core.meshes.polygons import Polygons
from vnn_core.meshes.scenes import Piece, Rows
from vnn_core.meshes.surfaces import blended, later, moved_uv, rgb
from vnn_core.meshes.usd_layers import Layers

T = TypeVar("T")

# The inputs of UsdPreviewSurface, then those of MaterialX's surfaces and of Omniverse's.
_COLOURS = ("diffuseColor", "base_color", "diffuse_texture", "diffuse_color_constant")
_WRAPS: dict[str, Wrap] = {"clamp": "clamp", "black": "clamp", "mirror": "mirror"}
_UV_NAMES = ("st", "st0", "st_0", "UVMap", "uv")


class _File(NamedTuple):
    layer: Sdf.Layer  # which its path starts from
    path: str


class _Look(NamedTuple):
    material: Material = PLAIN
    picture: UsdShade.Shader | None = None  # says how the texture is laid on
    colours: str | None = "displayColor"  # the primvar that paints it


class Materials:
    def __init__(self, layers: Layers, time: Usd.TimeCode) -> None:
        self._layers, self._time = layers, time
        self._looks: dict[Usd.Prim, _Look] = {}

    def inherited(self, instance: Usd.Prim) -> list:
        """What makes one instance look different from another of the same prototype."""
        primvars = UsdGeom.PrimvarsAPI(instance).FindPrimvarsWithInheritance()
        if (bound := _bound(instance)) and bound.IsInstanceProxy():
            bound = bound.GetPrimInPrototype()
        return [bound, *((one.GetName(), str(one.Get(self._time))) for one in primvars)]

    def pieces(
        self, prim: Usd.Prim, vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray
    ) -> list[Piece]:
        polygons, holders = Polygons(vertices, corners, sizes), [prim]
        labels = np.zeros(len(sizes), np.int32)  # into `holders`, or -1 for a hole
        for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets():
            labels[self._polygons(subset.GetIndicesAttr(), len(sizes))] = len(holders)
            holders.append(subset.GetPrim())
        labels[self._polygons(prim.GetAttribute("holeIndices"), len(sizes))] = -1
        split: Mapping[int, Rows] = (
            groups(labels[polygons.owners]) if labels.any() else {0: slice(None)}
        )
        if prim.GetAttribute("orientation").Get() == "leftHanded":
            polygons.places, polygons.faces = polygons.places[:, ::-1], polygons.faces[:, ::-1]
        return [
            self._piece(prim, self._look(holders[label]), vertices, polygons, rows)
            for label, rows in split.items()
            if label >= 0
        ]

    def _polygons(self, attribute: Usd.Attribute, count: int) -> np.ndarray:
        listed = np.array((attribute and attribute.Get(self._time)) or (), int)
        return listed[(listed >= 0) & (listed < count)]

    def _piece(
        self, prim: Usd.Prim, look: _Look, vertices: np.ndarray, polygons: Polygons, rows: Rows
    ) -> Piece:
        material, primvars, uv, colours = look.material, UsdGeom.PrimvarsAPI(prim), None, None
        if look.picture:
            uv = _later(lambda: self._uv(primvars, look.picture, polygons, rows))
        if look.colours and (paint := _primvar(primvars, look.colours)):
            colours = _later(lambda: srgb(self._at_corners(paint, polygons, rows)[..., :3]))
        if material is PLAIN and (clear := _primvar(primvars, "displayOpacity")):
            opacity = float(np.max(clear.Get(self._time) or 1))
            material = Material(opacity=opacity) if opacity < 1 else PLAIN
        return Piece(vertices, polygons.faces[rows], material, uv, colours)

    def _look(self, holder: Usd.Prim) -> _Look:
        if not (bound := _bound(holder)):
            return _Look()
        if bound not in self._looks:
            self._looks[bound] = _later(lambda: self._read(UsdShade.Material(bound)))() or _Look()
        return self._looks[bound]

    def _read(self, source: UsdShade.Material) -> _Look:
        surfaces = (source.ComputeSurfaceSource(context)[0] for context in ("", "mtlx", "mdl"))
        if not (surface := next(filter(None, surfaces), None)):
            return _Look()
        paints = (self._source(surface, name) for name in _COLOURS)
        paint = next((one for one in paints if one is not None), None)
        colour, picture, texture, primvar = (1, 1, 1), None, None, None
        if isinstance(paint, _File):
            picture, texture = surface, Texture(later(self._layers.picture, *paint))
        elif not isinstance(paint, UsdShade.Shader):
            colour, primvar = (colour, "displayColor") if paint is None else (paint, None)
        elif texture := self._texture(paint):
            picture, colour = paint, self._value(paint, "scale", colour)
        else:
            primvar = self._primvar_name(paint) or "displayColor"

        shown, opacity = rgb(srgb(list(colour)[:3])), self._source(surface, "opacity")
        threshold = float(self._value(surface, "opacityThreshold", 0))
        if not isinstance(opacity, UsdShade.Shader):
            opacity = 1.0 if opacity is None else float(np.mean(opacity))
            opacity = float(opacity >= threshold) if threshold else opacity
            return _Look(Material(shown, texture, opacity), picture, primvar)
        is_own_alpha = picture and self._source(opacity, "file") == self._source(picture, "file")
        mask = None if is_own_alpha else self._texture(opacity)
        if not mask and not is_own_alpha:
            return _Look(Material(shown, texture), picture, primvar)
        material = Material(shown, texture, cutoff=threshold, mask=mask)
        return _Look(material if threshold else blended(material), picture or opacity, primvar)

    def _source(self, shader: UsdShade.Shader, name: str) -> Any:
        """What feeds an input: another shader, a picture, a value, or nothing."""
        given = shader.GetInput(name)
        for attribute in given.GetValueProducingAttributes() if given else ():
            if UsdShade.Output.IsOutput(attribute):
                return UsdShade.Shader(attribute.GetPrim())
            if attribute.GetTypeName() != Sdf.ValueTypeNames.Asset:
                return attribute.Get(self._time)
            # Asked for the value itself, the library would look for the file.
            for spec in attribute.GetPropertyStack(self._time):
                if spec.default is not None:
                    return _File(spec.layer, spec.default.path) if spec.default.path else None
        return None

    def _value(self, shader: UsdShade.Shader, name: str, default: Any = None) -> Any:
        found = self._source(shader, name)
        return default if found is None or isinstance(found, UsdShade.Shader) else found

    def _texture(self, shader: UsdShade.Shader) -> Texture | None:
        if not isinstance(found := self._source(shader, "file"), _File):
            return None
        along_u, along_v = (
            _WRAPS.get(self._value(shader, one) or self._value(shader, other), "repeat")
            for one, other in (("wrapS", "uaddressmode"), ("wrapT", "vaddressmode"))
        )
        return Texture(later(self._layers.picture, *found), (along_u, along_v))

    def _primvar_name(self, reader: UsdShade.Shader) -> str | None:
        return self._value(reader, "varname") or self._value(reader, "geomprop")

    def _uv(
        self, primvars: UsdGeom.PrimvarsAPI, shader: UsdShade.Shader, polygons: Polygons, rows: Rows
    ) -> np.ndarray | None:
        """Follows a texture's coordinates back, through any transforms, to a primvar."""
        feeds = (self._source(shader, name) for name in ("st", "texcoord", "in"))
        if feed := next((one for one in feeds if isinstance(one, UsdShade.Shader)), None):
            uv = self._uv(primvars, feed, polygons, rows)
            if uv is None or shader.GetIdAttr().Get() != "UsdTransform2d":
                return uv
            turn = np.radians(self._value(shader, "rotation", 0))
            scale, shift = (
                self._value(shader, "scale", (1, 1)),
                self._value(shader, "translation", (0, 0)),
            )
            return moved_uv(uv, scale, turn, shift)
        for name in filter(None, (self._primvar_name(shader), *_UV_NAMES)):
            if primvar := _primvar(primvars, name):
                return self._at_corners(primvar, polygons, rows)[..., :2]
        return None

    def _at_corners(self, primvar: UsdGeom.Primvar, polygons: Polygons, rows: Rows) -> np.ndarray:
        values = np.atleast_2d(primvar.ComputeFlattened(self._time))
        match primvar.GetInterpolation() if len(values) > 1 else "constant":
            case "faceVarying":
                return values[polygons.places[rows]]
            case "vertex" | "varying":
                return values[polygons.faces[rows]]
            case "uniform":
                return values[polygons.owners[rows, None]]
        return np.broadcast_to(values[0], (len(polygons.faces[rows]), 1, values.shape[1]))


def _primvar(primvars: UsdGeom.PrimvarsAPI, name: str) -> UsdGeom.Primvar | None:
    found = primvars.FindPrimvarWithInheritance(name)
    return found if found and found.HasAuthoredValue() else None


def _bound(prim: Usd.Prim) -> Usd.Prim | None:
    material, _ = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial("preview")
    return material.GetPrim() if material else None


def _later(get: Callable[[], T]) -> Callable[[], T | None]:
    def forgiving() -> T | None:
        try:
            return get()
        except Tf.ErrorException:
            return None

    return later(forgiving)
