"""What a store holds."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

import pyarrow.compute as pc
from typer import Option

from vnn.pipelines.runtime import options
from vnn_core.errors import Damaged
from vnn_core.migration import open_store
from vnn_core.store.catalogs import Catalog, read_catalogs
from vnn_core.store.manifests import check_index
from vnn_core.store.registry import open_model
from vnn_core.store.releases import current_release
from vnn_core.store.shape_rows import part_count
from vnn_core.store.shapes import conflicts, unreadable
from vnn_core.store.store import Store
from vnn_core.store.table import Row
from vnn_core.store.upkeep import lost_files
from vnn_core.text import counted, one_line, text_table

RUNS_SHOWN = 5


@dataclass(frozen=True)
class Status:
    store: str
    release: int | None
    model: str | None
    searchable: int
    catalogs: list[Row]
    runs: list[Row]
    problems: list[str]

    def __str__(self) -> str:
        head = f"release {self.release}, model {self.model}" if self.model else "no release yet"
        runs = [
            {k: v for k, v in run.items() if k not in ("counts", "seconds")} for run in self.runs
        ]
        parts = [
            f"{self.store}: {head}, {counted(self.searchable, 'shape[s]')} searchable",
            text_table(self.catalogs),
            text_table(runs),
            "\n".join(map(one_line, self.problems)),
        ]
        return "\n\n".join(filter(None, parts))


def status(
    store: options.StoreUri,
    problems: Annotated[
        bool, Option("--problems", help="List unreadable files and conflicting copies.")
    ] = False,
) -> Status:
    """Show the current model, the catalogs and the last runs."""
    opened = open_store(store)
    release, catalogs = current_release(opened), read_catalogs(opened, None)
    if release:
        check_index(opened, release.index)
        open_model(opened, release.model)
    for table in (table for table in opened.tables if table.spec.keyed):
        if lost := lost_files(table):
            raise Damaged(f"{table.folder / lost[0]} is missing or damaged: run `vnn nightly`")
    runs = opened.runs.read_files(opened.runs.files()[-RUNS_SHOWN:]).sort_by("started").to_pylist()
    return Status(
        store=opened.root.uri,
        release=release.release if release else None,
        model=release.model if release else None,
        searchable=release.shapes if release else 0,
        catalogs=[catalog_row(opened, entry) for entry in catalogs.values()],
        runs=[_run_row(run) for run in runs[-RUNS_SHOWN:]],
        problems=[line for name in catalogs for line in _problems(opened, name)]
        if problems
        else [],
    )


def catalog_row(store: Store, entry: Catalog) -> Row:
    shapes = store.shapes.read(entry.catalog, ["status", "label", "parts"])
    statuses = Counter(shapes["status"].to_pylist())
    return {
        "catalog": entry.catalog,
        "kind": entry.kind + (", multimodal" if entry.multimodal else ""),
        "shapes": statuses["ok"],
        "parts": part_count(shapes),
        "refused": statuses["refused"],
        "failed": statuses["failed"],
        "classes": pc.count_distinct(shapes["label"]).as_py(),
        "up": entry.up or entry.estimated_up,
        "unit": entry.unit,
        "source": entry.source,
    }


def _run_row(run: Row) -> dict[str, Any]:
    return {
        "started": f"{run['started']:%Y-%m-%d %H:%M:%S} UTC",
        **{name: run[name] for name in ("command", "outcome", "error")},
        **{name: json.loads(run[name]) for name in ("counts", "seconds")},
    }


def _problems(store: Store, catalog: str) -> list[str]:
    shapes = store.shapes.read(catalog)
    return [f"{catalog}: {line}" for line in unreadable(shapes) + conflicts(shapes)]
