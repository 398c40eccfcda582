"""The container of COLLADA: its elements, their references and their lists of numbers."""

import re
from functools import cached_property
from urllib.parse import unquote_to_bytes

import numpy as np
from lxml.etree import _Element as Element

from vnn_core.errors import Refused
from vnn_core.meshes.markup import parse_xml
from vnn_core.meshes.names import decoded
from vnn_core.meshes.text import scan_numbers

_NAMED = "geometry node visual_scene source float_array controller material effect image"
_FEW_PLAIN_NUMBERS = re.compile(r"[-.\d\s]{0,200}+")


class DaeFile:
    def __init__(self, data: bytes) -> None:
        self.root = parse_xml(data)
        if tag(self.root) != "COLLADA":
            raise Refused("not a model: XML, but not COLLADA")
        # Exporters reuse an id for elements of different kinds.
        self._by_id: dict[tuple[str, str], Element] = {}
        for element in self.root.iter(*(f"{{*}}{name}" for name in _NAMED.split())):
            self._by_id.setdefault((tag(element), element.get("id")), element)
        self._tables: dict[Element, np.ndarray] = {}

    @cached_property
    def exporter(self) -> str:
        return self.root.findtext("{*}asset/{*}contributor/{*}authoring_tool", "")

    def has(self, kind: str, url: str) -> bool:
        return (kind, url.removeprefix("#")) in self._by_id

    def find(self, kind: str, url: str, near: Element | None = None) -> Element:
        """What a URL names. Meshes often repeat the ids of others, so `near` goes first."""
        file, _, name = url.rpartition("#")
        if file and (kind, url[1:]) not in self._by_id:
            raise Refused(f"unsupported feature: geometry in another file, {url[:200]!r}")
        for spelling in (url.removeprefix("#"), unquoted(name)):
            for element in () if near is None else near.iter(f"{{*}}{kind}"):
                if element.get("id") == spelling:
                    return element
            if (kind, spelling) in self._by_id:
                return self._by_id[kind, spelling]
        raise Refused(f"broken reference: no <{kind}> is called {name[:200]!r}")

    def source(self, holder: Element, semantic: str) -> Element:
        """The <source> of one of the holder's inputs."""
        url = needed_input(holder, semantic).attrib["source"]
        return self.find("source", url, holder.getparent())

    def table(self, source: Element, width: int) -> np.ndarray:
        """The rows of a <source>, as many columns wide."""
        accessor = child(source, "{*}technique_common/{*}accessor")
        array = first(source, "float_array")
        if array is None:
            array = self.find("float_array", accessor.attrib["source"])
        if array not in self._tables:
            self._tables[array] = numbers(array)
        stride, start = int(accessor.get("stride", width)), int(accessor.get("offset", 0))
        # A parameter without a name is a column to skip.
        named = [
            i for i, param in enumerate(accessor.iterchildren("{*}param")) if param.get("name")
        ]
        values = self._tables[array][start:]
        rows = values[: len(values) // stride * stride].reshape(-1, max(stride, 1))
        columns = named[:width] if len(named) >= width else list(range(width))
        return rows if columns == list(range(stride)) else rows[:, columns]


def numbers(*elements: Element) -> np.ndarray:
    text = " ".join([element.text or "" for element in elements])
    if _FEW_PLAIN_NUMBERS.fullmatch(text):  # too few to repay the scanner's start
        return np.array(text.split(), float)
    return scan_numbers(text.encode())


def index_rows(holder: Element, *lists: Element) -> np.ndarray:
    """Lists of indices as rows, with a column for each offset that the holder's inputs use."""
    stride = 1 + max(int(one.get("offset", 0)) for one in holder.iterchildren("{*}input"))
    indices = numbers(*lists)
    if len(indices) % stride:
        raise Refused("malformed: a list of indices stops inside a corner")
    return indices.reshape(-1, stride)


def inputs(holder: Element, semantic: str) -> list[Element]:
    return [one for one in holder.iterchildren("{*}input") if one.get("semantic") == semantic]


def needed_input(holder: Element, semantic: str) -> Element:
    if not (found := inputs(holder, semantic)):
        raise Refused(f"malformed: <{tag(holder)}> has no {semantic} input")
    return found[0]


def offset(holder: Element, semantic: str) -> int:
    return int(needed_input(holder, semantic).get("offset", 0))


def first(element: Element, name: str) -> Element | None:
    """As `find`, for one step and several times as fast."""
    return next(element.iterchildren("{*}" + name), None)


def child(element: Element, path: str) -> Element:
    if (found := element.find(path)) is None:
        raise Refused(f"malformed: <{tag(element)}> has no {path.replace('{*}', '')}")
    return found


def tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def unquoted(url: str) -> str:
    return decoded(unquote_to_bytes(url))
