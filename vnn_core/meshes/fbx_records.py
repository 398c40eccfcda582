"""The records of FBX 7, binary and ASCII."""

import base64
import re
import struct
import zlib
from functools import cached_property
from typing import Any

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.formats import MAX_NUMBERS, check_expansion, check_holds
from vnn_core.meshes.names import decoded
from vnn_core.meshes.text import scan_numbers, utf8

MAX_RECORDS = 12_000_000  # in an ASCII file; those of a binary one are skipped until they matter

_BINARY = b"Kaydara FBX Binary"
_TYPES = {"Y": "<h", "C": "<B", "I": "<i", "L": "<q", "F": "<f", "D": "<d", "B": "<B"}
_TEXT_RECORD = re.compile(
    rb"""(?:\s++|;[^\r\n]*+)*+
    (?: (?P<end>\}|\Z)
      | (?P<name>\w++):[ \t]*+
        (?: \*(?P<count>\d++)\s*+\{\s*+(?:a:)?
          | (?P<values>(?:"[^"]*+"|[^"{}\r\n;]++|\s++(?=[",\d-]))*+)(?P<open>\{)? ))""",
    re.VERBOSE,
)
_TEXT_VALUE = re.compile(rb'"([^"]*+)"|(-?\d++)(?=\s*+(?:,|\Z))|([^\s,"]++)')
_DECIMAL_COMMAS = (
    "malformed FBX: its numbers have decimal commas, which cannot be told from the commas between "
    "them; export it again as binary FBX, or with a point as the system's decimal sign"
)


class Record:
    """A name, values and nested records. Nothing is decoded until it is asked for."""

    name: str
    values: list[Any]  # numbers, and bytes for text
    children: list["Record"]

    @cached_property
    def array(self) -> np.ndarray:
        return self._array()

    def _array(self) -> np.ndarray:
        raise NotImplementedError

    def all(self, name: str) -> list["Record"]:
        return [child for child in self.children if child.name == name]

    def find(self, name: str) -> "Record | None":
        return next((child for child in self.children if child.name == name), None)

    def numbers(self, name: str) -> np.ndarray:
        """The array in a nested record; empty if there is none."""
        child = self.find(name)
        return child.array if child else np.empty(0, np.int32)

    def text(self, name: str) -> str:
        child = self.find(name)
        return decoded(child.values[0]) if child and child.values else ""

    def content(self) -> bytes:
        """The bytes of an embedded file."""
        return b"".join(self.values)

    def label(self) -> bytes:
        """The first value, without the cost of the others."""
        raise NotImplementedError

    def refuse_decimal_commas(self) -> None:
        """For a record that holds more numbers than it should."""


class _BinaryRecord(Record):
    def __init__(self, name: str, data: bytes, header: struct.Struct, *span: int) -> None:
        self.name, self._data, self._header = name, data, header
        self._start, self._nested, self._end = span

    @cached_property
    def children(self) -> list[Record]:  # type: ignore[override]
        children: list[Record] = []
        at = self._nested
        while at < self._end:
            check_holds(at + self._header.size, len(self._data))
            end, _, size, name_size = self._header.unpack_from(self._data, at)
            if not end:
                break
            start = at + self._header.size + name_size
            check_holds(start + size, end)
            check_holds(end, self._end)
            name = self._data[start - name_size : start].decode("latin-1")
            children.append(_BinaryRecord(name, self._data, self._header, start, start + size, end))
            at = end
        return children

    @cached_property
    def values(self) -> list[Any]:  # type: ignore[override]
        values, at = [], self._start
        while at < self._nested:
            code = chr(self._data[at])
            layout = "<I" if code in "SR" else _TYPES[code]
            check_holds(end := at + 1 + struct.calcsize(layout), self._nested)
            (value,) = struct.unpack_from(layout, self._data, at + 1)
            at = end + (value if code in "SR" else 0)
            values.append(self._data[end:at] if code in "SR" else value)
        return values

    def label(self) -> bytes:
        start = self._start + 5
        return self._data[start : start + int.from_bytes(self._data[start - 4 : start], "little")]

    def _array(self) -> np.ndarray:
        check_holds(self._start + 13, self._nested)
        code, count, packed, size = struct.unpack_from("<cIII", self._data, self._start)
        dtype = np.dtype(_TYPES[code.decode("latin-1").upper()])
        if count > MAX_NUMBERS:
            raise Refused(f"too large: over the limit of {MAX_NUMBERS:,} numbers in one list")
        stored: Any = memoryview(self._data)[self._start + 13 : self._nested][:size]
        if packed and count:
            check_expansion(count * dtype.itemsize, len(self._data))
            try:
                stored = zlib.decompressobj().decompress(stored, count * dtype.itemsize)
            except zlib.error as error:
                raise Refused(f"malformed FBX: {error}") from error
        check_holds(count * dtype.itemsize, len(stored))
        return np.frombuffer(stored, dtype, count)


class _TextRecord(Record):
    def __init__(self, name: str, text: bytes | memoryview, count: int = 0) -> None:
        self.name, self.children, self._text, self._count = name, [], text, count

    @cached_property
    def values(self) -> list[Any]:  # type: ignore[override]
        return [
            int(whole) if whole else _word(other) if other else text
            for text, whole, other in _TEXT_VALUE.findall(self._text)
        ]

    def _array(self) -> np.ndarray:
        numbers = scan_numbers(bytes(self._text).replace(b",", b" "))
        check_holds(self._count, len(numbers))
        if len(numbers) > self._count:
            self.refuse_decimal_commas()
            raise Refused("malformed FBX: a list holds more than it says")
        return numbers

    def label(self) -> bytes:
        return bytes(self._text).split(b'"', 2)[1]

    def refuse_decimal_commas(self) -> None:
        if b"." not in bytes(self._text):
            raise Refused(_DECIMAL_COMMAS)

    def content(self) -> bytes:
        return b"".join(base64.b64decode(piece + b"==") for piece in self.values)


NOTHING = _TextRecord("", b"")


def parse(data: bytes) -> Record:
    """A record that holds all of the file's."""
    return _binary(data) if data.startswith(_BINARY) else _text(utf8(data))


def _word(word: bytes) -> float | bytes:
    try:
        return float(word)
    except ValueError:
        return word


def _check_version(version: int) -> None:
    if version < 7000:
        raise Refused("unsupported format: FBX older than 2011; export it again, or as GLB")


def _binary(data: bytes) -> Record:
    check_holds(27, len(data))
    _check_version(version := int.from_bytes(data[23:27], "little"))
    return _BinaryRecord(
        "", data, struct.Struct("<3QB" if version >= 7500 else "<3IB"), 27, 27, len(data)
    )


def _text(text: bytes) -> Record:
    if b"FBXHeaderExtension" not in text[:4096]:
        raise Refused("not a model: no FBX header")
    if version := re.search(rb"FBXVersion:\s*(\d+)", text[:4096]):
        _check_version(int(version[1]))
    opened, at = [_TextRecord("", b"")], 0
    for _ in range(MAX_RECORDS):
        if not (found := _TEXT_RECORD.match(text, at)):
            break
        at = found.end()
        if found["end"] == b"" and len(opened) == 1:
            return opened[0]
        if found["end"] is not None:
            if not found["end"] or len(opened) == 1:
                break
            opened.pop()
        elif found["count"]:
            if (end := text.find(b"}", at)) < 0:
                break
            record = _TextRecord(
                found["name"].decode(), memoryview(text)[at:end], int(found["count"])
            )
            opened[-1].children.append(record)
            at = end + 1
        else:
            opened[-1].children.append(
                record := _TextRecord(found["name"].decode(), found["values"])
            )
            if found["open"]:
                opened.append(record)
    else:
        raise Refused(f"too large: over the limit of {MAX_RECORDS:,} FBX records")
    line = text.count(b"\n", 0, at) + 1
    raise Refused(f"truncated or malformed FBX, after line {line}")
