#!/usr/bin/env python
"""Stage: group the shapes that are copies of one another, within and across catalogs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import numpy as np
from tabulate import tabulate
from typer import Option

from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.cluster import connect
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.commits import committing
from vnn.pipelines.runtime.runs import Run, progress, say, stage
from vnn.pipelines.runtime.tasks import map_files, map_tasks
from vnn_core.catalogs.names import is_image
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.scanning import scan
from vnn_core.catalogs.sources import Source
from vnn_core.duplicates.records import METHOD, Group, Match, Member, pair_key
from vnn_core.location import Location
from vnn_core.store.arrays import read_descriptors
from vnn_core.store.catalogs import choose_catalog, read_catalogs
from vnn_core.store.manifests import read_manifest
from vnn_core.store.parquet import DataFile, RowRef
from vnn_core.store.releases import current_release
from vnn_core.store.table import Row, Table
from vnn_core.text import one_line

if TYPE_CHECKING:
    from vnn_core.duplicates.candidates import Pair
    from vnn_core.meshes.mesh import Mesh

PAIRS_PER_TASK = 128
COLUMNS = ["catalog", "id", "label", "status", "key", "content_hash", "paths"]


class Groups(list[Group]):
    """Largest first."""

    def __str__(self) -> str:
        rows = [
            [group.group if member.fit is None else "", *map(one_line, _cells(member))]
            for group in self
            for member in group.members
        ]
        names = ["group", "catalog", "id", "relation", "fit", "scale", "dimensions", "faces"]
        return tabulate(rows, names, disable_numparse=True) if self else "no duplicates"


@stage
def duplicates(
    run: Run,
    store: options.StoreUri,
    catalog: Annotated[
        str | None, Option(help="Only the groups that have a member in this catalog.")
    ] = None,
    html: Annotated[str | None, Option(help="Also write the groups, with pictures, here.")] = None,
) -> Groups:
    """Find shapes that are the same part: exported again, re-meshed, turned, scaled or mirrored."""
    catalog = catalog and choose_catalog(run.store, catalog)
    found = [
        members
        for members in _Finder(run).members()
        if len(members) > 1 and (not catalog or catalog in {m.catalog for m in members})
    ]
    found.sort(key=lambda members: (-len(members), members[0].catalog, members[0].id))
    groups = Groups(Group(number, members) for number, members in enumerate(found, 1))
    run.counts.update(groups=len(groups))
    if html:
        from vnn_core.reports.duplicates import duplicates_page

        Location.parse(html).write_bytes(duplicates_page(run.store, groups).encode())
        say(f"pictures: {Location.parse(html)}")
    return groups


class _Finder:
    """Works on distinct file contents, and computes only what the store lacks."""

    def __init__(self, run: Run) -> None:
        self.run, self.store = run, run.store
        self.sources: dict[str, Source] = {}
        self.unread: set[str] = set()
        self.holders: dict[str, list[Row]] = defaultdict(list)  # by content hash
        shapes = self.store.shapes.read(columns=COLUMNS)
        for row in shapes.sort_by([("catalog", "ascending"), ("id", "ascending")]).to_pylist():
            if row["status"] == "ok" and not is_image(row["paths"][0]):
                self.holders[row["content_hash"]].append(row)

    @cached_property
    def signatures(self) -> list[Row]:
        """Finest mesh first."""
        from vnn_core.duplicates.work import signature_row

        self._fill(self.store.signatures, signature_row, self.holders)
        rows = [row for row in self.store.signatures.rows(METHOD) if row["key"] in self.holders]
        return sorted(rows, key=lambda row: (-row["faces"], row["key"]))

    def members(self) -> Iterator[list[Member]]:
        """Each group's members; a shape with no copy is a group of one."""
        from vnn_core.duplicates.candidates import Summaries
        from vnn_core.duplicates.grouping import find_groups

        rows = self.signatures
        summaries = Summaries(
            np.array([row["moments"] for row in rows]),
            [np.frombuffer(row["sketch"], np.uint32) for row in rows],
            self._descriptors([self.holders[row["key"]][0]["key"] for row in rows]),
        )
        with self.run.phase("propose"):
            groups = find_groups(summaries, self._check)
        if self.unread:
            example = self.holders[min(self.unread)][0]
            say(
                f"{len(self.unread)} shapes were not compared, such as {example['id']}: their "
                "files have changed or cannot be read. `vnn embed` updates a catalog"
            )
        for first, copies in groups.items():
            itself = Match("same", "file", 1.0, 0.0, rows[first]["dimensions"])
            fields = [
                {name: shape[name] for name in ("id", "catalog", "label")}
                | {"faces": rows[row]["faces"], **match._asdict()}
                for row, match in [(first, itself), *sorted(copies.items())]
                for shape in self.holders[rows[row]["key"]]
            ]
            fields[0].update(relation=None, fit=None)
            yield [Member(**member) for member in fields]

    def _descriptors(self, keys: list[str]) -> np.ndarray:
        release = current_release(self.store)
        part = read_manifest(self.store, release.index).descriptors if release else ""
        described = self.store.descriptors.locate(part, keys)
        rows = [row for row, key in enumerate(keys) if key in described]
        if not rows:
            return np.zeros((len(keys), 1), np.float32)
        known = read_descriptors(self.store, part, "general", [keys[row] for row in rows])
        vectors = np.zeros((len(keys), known.shape[1]), np.float32)
        vectors[rows] = known
        return vectors

    def _check(self, pairs: list["Pair"]) -> dict["Pair", Match | None]:
        from vnn_core.duplicates.work import surface_row

        hashes = {pair: [self.signatures[row]["key"] for row in pair] for pair in pairs}
        known = self.store.matches.locate(METHOD)
        if fresh := [both for both in hashes.values() if pair_key(*both) not in known]:
            refs = self._fill(self.store.surfaces, surface_row, {h for two in fresh for h in two})
            self._compare(
                [(pair_key(a, b), refs[a], refs[b]) for a, b in fresh if a in refs and b in refs]
            )
        matches = {
            row["key"]: Match(*(row[name] for name in Match._fields))
            for row in self.store.matches.rows(METHOD)
            if row["relation"]
        }
        return {pair: matches.get(pair_key(*both)) for pair, both in hashes.items()}

    def _compare(self, pairs: list[tuple[str, RowRef, RowRef]]) -> None:
        from vnn_core.duplicates.work import match_batch

        if not pairs:
            return
        size = min(PAIRS_PER_TASK, -(-len(pairs) // (4 * connect().cpus)))
        blocks = (pairs[start : start + size] for start in range(0, len(pairs), size))
        self._commit(
            self.store.matches, map_tasks(match_batch, blocks, self.store), len(pairs), "pair"
        )

    def _fill(
        self, table: Table, row_of: Callable[["Mesh"], Row], hashes: Iterable[str]
    ) -> dict[str, RowRef]:
        """Give these contents a row in a table, from their files. Returns where its rows are."""
        from vnn_core.duplicates.work import MeshJob, mesh_batch

        wanted = set(hashes) - self.unread
        for name, entry in read_catalogs(self.store).items():
            shapes = {
                content: shape
                for content in wanted - table.locate(METHOD).keys()
                for shape in self.holders[content]
                if shape["catalog"] == name
            }
            if not shapes:
                continue
            if name not in self.sources:
                self.sources[name] = scan(entry.source, entry.labels).source
            source = self.sources[name]
            records = [
                ShapeRecord(shape["id"], (shape["paths"][0],))
                for shape in sorted(shapes.values(), key=lambda shape: shape["id"])
                if shape["paths"][0] in source.files
            ]
            results = map_files(mesh_batch, records, source, MeshJob(table, row_of))
            self._commit(table, (r for r in results if isinstance(r, list)), len(records), "shape")
        located = table.locate(METHOD)
        self.unread |= wanted - located.keys()
        return located

    def _commit(
        self, table: Table, results: Iterable[list[DataFile]], total: int, unit: str
    ) -> None:
        def append(batches: list[list[DataFile]]) -> None:
            table.append([file for files in batches for file in files])

        name = table.spec.name
        with self.run.phase(name), progress(name, total, unit) as bar:
            for files in committing(results, append):
                bar.update(sum(file.rows for file in files))
                self.run.counts[name] += sum(file.rows for file in files)


def _cells(member: Member) -> list[object]:
    match = [member.relation, member.fit, f"{member.scale:.4g}"] if member.fit else [""] * 3
    return [member.catalog, member.id, *match, member.size, member.faces]


if __name__ == "__main__":
    run_as_script(duplicates)
