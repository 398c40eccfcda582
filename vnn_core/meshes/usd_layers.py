"""Composes a USD stage from the source's own files.

The library would open any path that a layer names. So it is never given one: each layer is read
here, held under an anonymous name, and has its references rewritten to such names.
"""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pxr import Sdf, Tf, Usd

from vnn_core.errors import Refused, Unavailable
from vnn_core.meshes.formats import MAX_SIDE_FILES, check_counts, check_expansion, format_suffix
from vnn_core.meshes.packages import ZIP, Package
from vnn_core.meshes.side_files import SideFiles
from vnn_core.meshes.text import utf8

_IN_PACKAGE = re.compile(r"(.+?\.usdz)\[(.+)\]", re.IGNORECASE)


class Layers:
    def __init__(self, data: bytes, side_files: SideFiles) -> None:
        self.has_clips = False
        self.unread: dict[Sdf.Layer, Refused] = {}  # an empty layer stands in for each
        self._files: dict[Sdf.Layer, SideFiles] = {}  # what each layer's own paths start from
        self._by_path: dict[tuple, Sdf.Layer] = {}
        self._packages: dict[bytes, tuple[str, SideFiles]] = {}
        self._expanded, self._size = 0, len(data)
        self._sizes: dict[tuple[Sdf.Layer, Sdf.Path], int] = {}
        self._pending: list[Sdf.Layer] = []
        root = self._load(data, side_files)
        self._variables = root.expressionVariables
        for layer in self._pending:
            self._rewrite(layer)
        self._by_name = {layer.identifier: layer for layer in [*self._files, *self.unread]}
        for layer in self._files:
            if not set(layer.GetCompositionAssetDependencies()) <= {"", *self._by_name}:
                raise Refused("unsupported feature: a kind of reference that cannot be confined")
        self._prims_under(root, Sdf.Path.absoluteRootPath)
        self.stage = Usd.Stage.Open(root, sessionLayer=None)

    def picture(self, layer: Sdf.Layer, name: str) -> bytes | None:
        files, name = self._enter(self._files[layer], self._evaluated(name))
        return files.find_picture(name)

    def _load(self, data: bytes, files: SideFiles) -> Sdf.Layer:
        if data.startswith(ZIP):
            first, files = self._package(data)
            data, files = files.read(first), files.beside(first)
        is_binary = data.startswith(b"PXR-USDC")
        if not is_binary and not (data := utf8(data).lstrip()).startswith(b"#usda"):
            raise Refused("not a model: no USD header")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, "layer.usdc" if is_binary else "layer.usda")
            path.write_bytes(data)
            try:
                layer = Sdf.Layer.OpenAsAnonymous(str(path))
            except Tf.ErrorException as error:
                cause = cause_of(error).replace(str(path), "")
                raise Refused(f"truncated or malformed USD: {cause}") from error
        if not layer:
            raise Refused("truncated or malformed USD")
        self._files[layer] = files
        self._pending.append(layer)
        return layer

    def _package(self, data: bytes) -> tuple[str, SideFiles]:
        """The name of a USDZ's first layer, and its files."""
        if data not in self._packages:
            package = Package(data, "USDZ")
            self._expanded += sum(member.file_size for member in package.members)
            check_expansion(self._expanded, self._size)  # of all the packages together
            names = {SideFiles.of({}).path(one.filename): one for one in package.members}

            def member(path: str) -> bytes:
                if path not in names:
                    raise Refused(f"side file {path!r} is missing from the USDZ package")
                return package.read(names[path])

            layers = [one for one in names if format_suffix(one) in (".usd", ".usda", ".usdc")]
            if not layers:
                raise Refused("not a model: a zip archive that holds no USD layer")
            self._packages[data] = layers[0], SideFiles(member)
        return self._packages[data]

    def _enter(self, files: SideFiles, name: str) -> tuple[SideFiles, str]:
        """Follows `a.usdz[b.usda]` into the package."""
        while inside := _IN_PACKAGE.fullmatch(name):
            files, name = self._package(files.read(inside[1]))[1], inside[2]
        return files, name

    def _evaluated(self, name: str) -> str:
        if not Sdf.VariableExpression.IsExpression(name):
            return name
        return str(Sdf.VariableExpression(name).Evaluate(self._variables).value or name)

    def _confined(self, name: str, files: SideFiles) -> str:
        """The anonymous name of the layer that a path names."""
        name = self._evaluated(name)
        key = (files.source, files.path(name))
        if key not in self._by_path:
            if len(self._by_path) >= MAX_SIDE_FILES:
                raise Refused(f"too large: over the limit of {MAX_SIDE_FILES:,} USD layers")
            try:
                files, inner = self._enter(files, name)
                data = files.read(inner)
                self._size += len(data)
                layer = self._load(data, files.beside(inner))
            except Unavailable:
                raise
            except Refused as cause:  # it may lie in a variant that is not chosen
                layer = Sdf.Layer.CreateAnonymous()
                if format_suffix(name) != ".mtlx":  # which holds only materials
                    self.unread[layer] = cause.about(f"USD layer {name[:200]!r}")
                self._files[layer] = files
            self._by_path[key] = layer
        return self._by_path[key].identifier

    def _rewrite(self, layer: Sdf.Layer) -> None:
        files = self._files[layer]

        def confined(arc: Sdf.Reference | Sdf.Payload) -> Sdf.Reference | Sdf.Payload:
            name = arc.assetPath and self._confined(arc.assetPath, files)
            return type(arc)(name, arc.primPath, arc.layerOffset)

        shifts = {
            self._confined(name, files): Sdf.LayerOffset(shift.offset, shift.scale)
            for name, shift in zip(layer.subLayerPaths, layer.subLayerOffsets, strict=True)
        }
        layer.subLayerPaths = list(shifts)
        for at, shift in enumerate(shifts.values()):
            layer.subLayerOffsets[at] = shift
        specs = list(layer.rootPrims)
        for spec in specs:
            if spec.hasReferences:
                spec.referenceList.ModifyItemEdits(confined)
            if spec.hasPayloads:
                spec.payloadList.ModifyItemEdits(confined)
            if spec.HasInfo("clips"):  # animation in further files
                spec.ClearInfo("clips")
                self.has_clips = True
            specs += spec.nameChildren
            specs += [one.primSpec for each in spec.variantSets for one in each.variants]

    def _prims_under(self, layer: Sdf.Layer, path: Sdf.Path) -> int:
        """About how many prims an arc brings in: a few nested ones can describe billions."""
        if (layer, path) not in self._sizes:
            self._sizes[layer, path] = 0  # the library breaks cycles
            spec = layer.GetPrimAtPath(path)
            size = self._prims_in(spec) if spec else 0
            size += sum(self._prims_under(self._by_name[one], path) for one in layer.subLayerPaths)
            check_counts(instances=size)
            self._sizes[layer, path] = max(size, 1)
        return self._sizes[layer, path]

    def _prims_in(self, spec: Sdf.PrimSpec) -> int:
        brought = sum(self._prims_under(*target) for target in self._targets(spec))
        size = 1 + (0 if spec.instanceable else brought)
        size += sum(map(self._prims_in, spec.nameChildren))
        for each in spec.variantSets:
            size += max((self._prims_in(one.primSpec) for one in each.variants), default=0)
        return size

    def _targets(self, spec: Sdf.PrimSpec) -> Iterator[tuple[Sdf.Layer, Sdf.Path]]:
        for arcs in (spec.referenceList, spec.payloadList):
            for arc in arcs.GetAddedOrExplicitItems():
                layer = self._by_name[arc.assetPath] if arc.assetPath else spec.layer
                if path := arc.primPath or layer.GetDefaultPrimAsPath():
                    yield layer, path
        for paths in (spec.inheritPathList, spec.specializesList):
            for path in paths.GetAddedOrExplicitItems():
                yield spec.layer, path


def cause_of(error: Tf.ErrorException) -> str:
    """The library's words, without the place in its source."""
    return " ".join(error.args[0].commentary.split())[:200]
