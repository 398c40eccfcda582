#!/usr/bin/env python
"""Stage: write the "similar items" of every shape, as search would give them."""

from functools import partial
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from typer import Option

from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.cluster import connect, is_quick
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.runs import Run, Summary, progress, stage
from vnn.pipelines.steps.ranking import search_seconds
from vnn_core.retrieval.index import Index
from vnn_core.store.parquet import DataFile, RowRef
from vnn_core.store.registry import load_model
from vnn_core.store.releases import Release, require_release
from vnn_core.store.store import Store

SHAPES_PER_FILE = 8192
QUERIES_AT_ONCE = 512


@stage
def neighbours(
    run: Run,
    store: options.StoreUri,
    k: Annotated[int, Option("-k", min=1, help="Neighbours per shape.")] = 20,
) -> Summary:
    """Write each shape's nearest other shapes to the `neighbours` table."""
    release = _update(run, k)
    return run.summary(f"{run.store.neighbours.folder}: {k} neighbours of {release.shapes} shapes")


def refresh_neighbours(run: Run) -> None:
    """Keep the table current, if the store has one."""
    if stored := _stored(run.store):
        _update(run, stored["k"])


def _update(run: Run, k: int) -> Release:
    release = require_release(run.store)
    if _stored(run.store) != {"index": release.index, "k": k}:
        with run.phase("neighbours"):
            files = _write(run.store, release, k)
            names = {file.name for file in files}
            run.store.neighbours.commit(
                lambda present: ([], []) if names & present.keys() else (files, list(present))
            )
        run.counts["neighbours"] += sum(file.rows for file in files)
    return release


def _stored(store: Store) -> dict[str, Any] | None:
    refs = [RowRef(name, 0) for name in store.neighbours.files()[:1]]
    return store.neighbours.take(refs, ["index", "k"]).to_pylist()[0] if refs else None


def _write(store: Store, release: Release, k: int) -> list[DataFile]:
    count, finder = release.shapes, partial(_Finder, store, release, k)
    if is_quick(search_seconds(count, count)):
        return finder()(range(count))
    capacity = connect()
    from vnn.pipelines.runtime.actors import map_on_actors

    size = min(SHAPES_PER_FILE, max(QUERIES_AT_ONCE, -(-count // (4 * capacity.cpus))))
    blocks, files = [range(count)[start : start + size] for start in range(0, count, size)], []
    with progress("neighbours", len(blocks), "file") as bar:
        for written in map_on_actors(finder, blocks, capacity.most_cpus):
            files += written
            bar.update()
    return files


class _Finder:
    def __init__(self, store: Store, release: Release, k: int) -> None:
        self.store, self.release, self.k = store, release, k
        self.index = Index(store, release.index)
        self.ranking = load_model(store, release.model).spec.ranking

    def __call__(self, rows: range) -> list[DataFile]:
        blocks = np.array_split(rows, -(-len(rows) // QUERIES_AT_ONCE))
        return self.store.neighbours.write_file(None, [pa.concat_tables(map(self._rows, blocks))])

    def _rows(self, shapes: np.ndarray) -> pa.Table:
        vectors, names = self.index.vectors, self.index.items.select(["catalog", "id"])
        found = vectors.ranked(vectors.vectors(shapes), self.k + 1, self.ranking)
        rows, scores = map(np.stack, zip(*found, strict=True))
        is_other = rows != shapes[:, None]
        ranks = is_other.cumsum(1)
        kept = is_other & (ranks <= self.k)
        columns = [
            *names.take(shapes.repeat(kept.sum(1))).columns,
            ranks[kept],
            *names.take(rows[kept]).columns,
            scores[kept],
            *([value] * kept.sum() for value in (self.release.index, self.k)),
        ]
        return pa.table(columns, schema=self.store.neighbours.spec.schema)


if __name__ == "__main__":
    run_as_script(neighbours)
