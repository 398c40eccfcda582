"""The objects of an FBX file, with their properties and connections."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from vnn_core.errors import Refused
from vnn_core.meshes.fbx_records import NOTHING, Record, parse
from vnn_core.meshes.formats import check_holds
from vnn_core.meshes.names import decoded


class Object:
    """A model, a geometry, a material or the like."""

    def __init__(self, record: Record, template: "Object | None" = None) -> None:
        self.record, self.kind, self._template = record, record.name, template
        self.sources: list[tuple[Object, str]] = []  # what is connected, and to which property

    @cached_property
    def name(self) -> str:
        name, binary, _ = self.record.values[1].partition(b"\0\x01")
        return decoded(name if binary else name.split(b"::", 1)[-1])

    @property
    def subkind(self) -> str:
        return decoded(self.record.values[2])

    @cached_property
    def properties(self) -> dict[str, Record]:
        """The object's own, without those of its template."""
        table = self.record.find("Properties70")
        return {decoded(row.label()): row for row in table.children} if table else {}

    def get(self, name: str, *default: Any) -> list[Any]:
        """A property's values, as many as `default` has."""
        if not (row := self.properties.get(name)) or not (values := row.values[4:]):
            return self._template.get(name, *default) if self._template else list(default)
        if len(values) > len(default):
            row.refuse_decimal_commas()
        check_holds(len(default), len(values))
        return values[: len(default)]

    def number(self, name: str, default: float = 0) -> float:
        return self.get(name, default)[0]

    def vector(self, name: str, default: float = 0) -> np.ndarray:
        return np.array(self.get(name, default, default, default), float)

    def linked(self, kind: str, subkind: str = "") -> list["Object"]:
        """What is connected to this object, in the file's order."""
        return [
            source
            for source, _ in self.sources
            if source.kind == kind and (not subkind or source.subkind == subkind)
        ]


class FbxFile:
    def __init__(self, data: bytes) -> None:
        top = parse(data)
        objects, connections = top.find("Objects"), top.find("Connections")
        if not objects or not connections:
            raise Refused("truncated or malformed FBX: it lists no objects, or no connections")
        header = top.find("FBXHeaderExtension")
        self.creator = header.text("Creator") if header else ""
        self.settings = Object(top.find("GlobalSettings") or NOTHING)
        self.root = Object(NOTHING)

        templates = {
            decoded(kind.values[0]): Object(template)
            for kind in (top.find("Definitions") or NOTHING).all("ObjectType")
            if (template := kind.find("PropertyTemplate"))
        }
        by_id = {0: self.root}
        self.objects: dict[str, list[Object]] = defaultdict(list)
        for record in objects.children:
            if not record.name.startswith("Animation") and len(record.values) >= 3:
                by_id[record.values[0]] = one = Object(record, templates.get(record.name))
                self.objects[record.name].append(one)
        for connection in connections.children:
            kind, source, target, *rest = connection.values
            if kind in (b"OO", b"OP") and source in by_id and target in by_id:
                by_id[target].sources.append((by_id[source], decoded(rest[0]) if rest else ""))
