"""The container of glTF 2.0: its JSON, buffers and accessors."""

import base64
import json
import posixpath
import re
from typing import Any
from urllib.parse import unquote

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.formats import check_counts, check_holds, check_size
from vnn_core.meshes.side_files import SideFiles

Json = dict[str, Any]

_COMPONENTS = {
    5120: "i1",
    5121: "u1",
    5122: "<i2",
    5123: "<u2",
    5124: "<i4",
    5125: "<u4",
    5126: "<f4",
}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_BLANK_ROWS = 6  # two triangles: one may be an exporter's padding
_MESHOPT_BEST_RATIO = 1024  # four channels that never change take one byte for 256 rows
# Extensions that the reader implements, then those that leave the geometry as it is.
_KNOWN_EXTENSIONS = re.compile(
    r"KHR_draco_mesh_compression|KHR_mesh_quantization|EXT_mesh_gpu_instancing|KHR_node_visibility"
    r"|(EXT|KHR)_meshopt_compression|MSFT_lod|MOZ_hubs_components|OMI_collider"
    r"|[A-Z]+_(materials|texture|lights|techniques?|xmp|animation|physics|audio)_\w+|CESIUM_RTC"
    r"|KHR_(collision_shapes|implicit_shapes|node_hoverability|node_selectability|interactivity)"
)


class GltfFile:
    def __init__(self, data: bytes, side_files: SideFiles) -> None:
        self.side_files = side_files
        self._accessors: dict[int, np.ndarray] = {}
        self._unpacked: dict[int, memoryview] = {}
        self._unpacked_bytes = 0
        self._buffers: dict[int, memoryview] = {}
        text, self._binary = _chunks(data) if data.startswith(b"glTF") else (data, None)
        try:
            self.json: Json = json.loads(text.decode("utf-8-sig", "replace").rstrip("\0"))
        except json.JSONDecodeError as error:
            cause = "truncated or malformed JSON" if error.pos else "not a model: no glTF JSON"
            raise Refused(f"{cause} ({error})") from error
        if str(self.json["asset"].get("version")).partition(".")[0] != "2":
            raise Refused("unsupported format: glTF other than version 2")
        least = str(self.json["asset"].get("minVersion", "2.0"))
        if [int(number) for number in least.split(".")[:2]] > [2, 0]:
            raise Refused(f"unsupported format: its minVersion asks for glTF {least[:20]}, not 2.0")
        for name in self.json.get("extensionsRequired", []):
            if not _KNOWN_EXTENSIONS.fullmatch(name):
                raise Refused(f"unsupported required extension: {name}")

    def get(self, kind: str, index: int) -> Json:
        entries = self.json.get(kind, [])
        if not 0 <= index < len(entries):
            raise Refused(f"broken reference: no entry {index} in {kind}")
        return entries[index]

    def side_file_names(self) -> list[str]:
        """Every buffer in a file of its own, but those that hold only images and animations."""
        animated = {
            sampler[end]
            for animation in self.json.get("animations", [])
            for sampler in animation["samplers"]
            for end in ("input", "output")
        }
        holders = [one for i, one in enumerate(self.json.get("accessors", [])) if i not in animated]
        holders += [
            one["sparse"][half]
            for one in holders
            if "sparse" in one
            for half in ("indices", "values")
        ]
        holders += [
            compressed
            for mesh in self.json.get("meshes", [])
            for primitive in mesh["primitives"]
            if (compressed := extension(primitive, "KHR_draco_mesh_compression"))
        ]
        views = [
            self.get("bufferViews", one["bufferView"]) for one in holders if "bufferView" in one
        ]
        buffers = {(_meshopt(view) or view)["buffer"] for view in views}
        uris = [self.get("buffers", index).get("uri") for index in buffers]
        return sorted({_relative_path(uri) for uri in uris if uri and not uri.startswith("data:")})

    def view(self, index: int) -> memoryview:
        view = self.get("bufferViews", index)
        if not (packed := _meshopt(view)):
            return self._stored(view)
        if index not in self._unpacked:
            self._unpacked[index] = self._unpack(packed)
        return self._unpacked[index]

    def _unpack(self, packed: Json) -> memoryview:
        import meshopt

        count, stride = _size(packed["count"]), _size(packed["byteStride"])
        self._unpacked_bytes += count * stride
        check_size(self._unpacked_bytes)
        stored = self._stored(packed)
        check_holds(count * stride, _MESHOPT_BEST_RATIO * len(stored))
        try:
            rows = meshopt.decode_gltf_buffer(
                bytes(stored), count, stride, packed["mode"], packed.get("filter")
            )
        except (RuntimeError, ValueError) as error:
            raise Refused(f"malformed meshopt data: {error}") from error
        return rows.reshape(-1).view(np.uint8).data

    def _stored(self, view: Json) -> memoryview:
        if view["buffer"] not in self._buffers:
            self._buffers[view["buffer"]] = self._load(view["buffer"])
        buffer, start = self._buffers[view["buffer"]], _size(view.get("byteOffset", 0))
        check_holds(start + _size(view["byteLength"]), len(buffer))
        return buffer[start : start + view["byteLength"]]

    def accessor(self, index: int, decoded: np.ndarray | None = None) -> np.ndarray:
        """An accessor's rows. `decoded` stands in for its buffer view, as Draco's output does."""
        if decoded is not None:
            return self._decode(self.get("accessors", index), decoded)
        if index not in self._accessors:
            self._accessors[index] = self._decode(self.get("accessors", index), None)
        return self._accessors[index]

    def check_written(self, index: int) -> None:
        """Refuses positions or indices that end in zeros, if the rest of their buffer does too."""
        accessor, rows = self.get("accessors", index), self.accessor(index)
        if len(rows) < _BLANK_ROWS or rows[-_BLANK_ROWS:].any() or "bufferView" not in accessor:
            return
        if _meshopt(view := self.get("bufferViews", accessor["bufferView"])):
            return
        start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        last_row = start + (len(rows) - 1) * rows.strides[0]
        if not np.frombuffer(self._buffers[view["buffer"]][last_row:], np.uint8).any():
            raise Refused("unfinished: the end of a buffer was never written")

    def _decode(self, accessor: Json, decoded: np.ndarray | None) -> np.ndarray:
        dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
        shape = _size(accessor["count"]), _WIDTHS[accessor["type"]]
        if decoded is not None:
            values = decoded.reshape(-1, shape[1])
        elif "bufferView" in accessor:
            values = self._rows(accessor, dtype, *shape)
        else:
            check_counts(vertices=shape[0])
            values = np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._rows(sparse["indices"], index_type, _size(sparse["count"]), 1)
            values = values.copy()
            values[rows[:, 0]] = self._rows(sparse["values"], dtype, len(rows), shape[1])
        if accessor.get("normalized") and dtype.kind != "f":
            return np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def _rows(self, holder: Json, dtype: np.dtype, count: int, width: int) -> np.ndarray:
        view, start = self.view(holder["bufferView"]), _size(holder.get("byteOffset", 0))
        row_bytes = width * dtype.itemsize
        stride = _size(self.get("bufferViews", holder["bufferView"]).get("byteStride") or row_bytes)
        if stride < row_bytes:
            raise Refused("malformed: the rows of an accessor overlap")
        check_holds(start + stride * (count - 1) + row_bytes, len(view))
        return np.ndarray((count, width), dtype, view, start, (stride, dtype.itemsize))

    def _load(self, index: int) -> memoryview:
        buffer = self.get("buffers", index)
        if not (uri := buffer.get("uri")):
            for name in buffer.get("extensions", {}):  # a stand-in for compressed data
                raise Refused(f"unsupported required extension: {name}")
            if index or self._binary is None:
                raise Refused("truncated: the binary chunk is missing")
            return self._binary
        if uri.startswith("data:"):
            return memoryview(inline_bytes(uri))
        return memoryview(self.side_files.read(_relative_path(uri)))


def extension(holder: Json, name: str) -> Json:
    return holder.get("extensions", {}).get(name, {})


def inline_bytes(uri: str) -> bytes:
    return base64.b64decode(uri.partition(",")[2] + "==")


def _meshopt(view: Json) -> Json:
    return extension(view, "EXT_meshopt_compression") or extension(view, "KHR_meshopt_compression")


def _size(value: int) -> int:
    if value < 0 or value != int(value):
        raise Refused(f"malformed: {value} is not a size")
    return int(value)


def _chunks(data: bytes) -> tuple[bytes, memoryview | None]:
    """The JSON and the binary chunk of a GLB file."""
    check_holds(20, len(data))
    version, length, json_length = np.frombuffer(data, "<u4", 3, 4).tolist()
    if version != 2:
        raise Refused("unsupported format: glTF other than version 2")
    end = 20 + json_length
    check_holds(max(length, end), len(data))
    has_binary = data[end + 4 : end + 8] == b"BIN\0"
    return data[20:end], memoryview(data)[end + 8 :] if has_binary else None


def _relative_path(uri: str) -> str:
    path = unquote(uri).replace("\\", "/")
    if re.match(r"/|[A-Za-z][A-Za-z\d+.-]*:", path) or "\0" in path:
        raise Refused(f"side file named by a URL or an absolute path: {uri[:200]!r}")
    return posixpath.normpath(path)
