"""A store: the tables, models and indexes under one folder or S3 prefix."""

from __future__ import annotations

import json
import os
from typing import Any

from vnn_core.errors import Damaged, VnnError
from vnn_core.location import Location
from vnn_core.store import schemas
from vnn_core.store.table import Table

FORMAT_VERSION = 2
MARKER = "vnn-store.json"


class Store:
    """Users' stores are opened with `migration.open_store`, which upgrades an older one."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self.catalogs = self._table(schemas.CATALOGS)
        self.shapes = self._table(schemas.SHAPES)
        self.archives = self._table(schemas.ARCHIVES)
        self.views = self._table(schemas.VIEWS)
        self.features = self._table(schemas.FEATURES)
        self.descriptors = self._table(schemas.DESCRIPTORS)
        self.models = self._table(schemas.MODELS)
        self.epochs = self._table(schemas.EPOCHS)
        self.releases = self._table(schemas.RELEASES)
        self.rankings = self._table(schemas.RANKINGS)
        self.metrics = self._table(schemas.METRICS)
        self.curves = self._table(schemas.CURVES)
        self.neighbours = self._table(schemas.NEIGHBOURS)
        self.signatures = self._table(schemas.SIGNATURES)
        self.surfaces = self._table(schemas.SURFACES)
        self.matches = self._table(schemas.MATCHES)
        self.checks = self._table(schemas.CHECKS)
        self.tags = self._table(schemas.TAGS)
        self.runs = self._table(schemas.RUNS)

    @classmethod
    def open(cls, uri: str | os.PathLike[str], create: bool = False) -> Store:
        root = Location.parse(uri)
        if (version := format_version(root)) is None:
            if not create:
                raise VnnError(f"{root} is not a store: `vnn run` or `vnn embed` makes one")
            set_format_version(root, FORMAT_VERSION)
        elif version != FORMAT_VERSION:
            advice = "upgrade vnn" if version > FORMAT_VERSION else "`vnn status` upgrades it"
            raise VnnError(
                f"{root} has format version {version}, and not {FORMAT_VERSION}: {advice}"
            )
        return cls(root)

    def __reduce__(self) -> tuple[Any, ...]:
        """A store travels to workers as its address alone."""
        return _reopen, (self.root,)

    @property
    def tables(self) -> list[Table]:
        return [value for value in vars(self).values() if isinstance(value, Table)]

    def versions(self) -> dict[str, int | None]:
        """The current Delta version of each table that search results come from."""
        tables = (self.shapes, self.views, self.features, self.descriptors)
        return {table.spec.name: table.version() for table in tables}

    def _table(self, spec: schemas.TableSpec) -> Table:
        return Table(self.root / spec.name, spec)


def format_version(root: Location) -> int | None:
    """None where there is no store."""
    try:
        return int(json.loads((root / MARKER).read_bytes())["format_version"])
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        raise Damaged(f"{root / MARKER} is damaged: it should hold the store's format") from None


def set_format_version(root: Location, version: int) -> None:
    (root / MARKER).write_bytes(json.dumps({"format_version": version}).encode())


def _reopen(root: Location) -> Store:
    if format_version(root) is None:
        raise VnnError(f"a worker cannot see the store {root}: use S3, or a folder on every node")
    return Store.open(root.uri)
