#!/usr/bin/env python
"""Stage: write the "similar items" of every file: other models, ranked by shape alone."""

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
from vnn_core.search.grouping import FILES_PER_MODEL
from vnn_core.search.library import Library
from vnn_core.search.signal import Ranking
from vnn_core.store.parquet import DataFile, RowRef
from vnn_core.store.releases import Release, require_release
from vnn_core.store.store import Store
from vnn_core.text import counted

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
    written = f"{counted(k, 'neighbour[s]')} of {counted(release.shapes, 'shape[s]')}"
    return run.summary(f"{run.store.neighbours.folder}: {written}")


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
        self.library = Library(store, release)
        self.allowed = self.library.is_file if self.library.has("part") else None

    def __call__(self, rows: range) -> list[DataFile]:
        files = np.array(rows)[self.library.is_file[rows.start : rows.stop]]
        if not (
            blocks := [
                files[at : at + QUERIES_AT_ONCE] for at in range(0, len(files), QUERIES_AT_ONCE)
            ]
        ):
            return []
        return self.store.neighbours.write_file(None, [pa.concat_tables(map(self._rows, blocks))])

    def _rows(self, shapes: np.ndarray) -> pa.Table:
        first = self._ranked(shapes, FILES_PER_MODEL * (self.k + 1))
        rows, scores, _ = zip(*map(self._others, shapes.tolist(), first), strict=True)
        names, counts = self.library.index.items.select(["catalog", "id"]), list(map(len, rows))
        columns = [
            *names.take(shapes.repeat(counts)).columns,
            np.concatenate([np.arange(1, count + 1) for count in counts]),
            *names.take(np.concatenate(rows)).columns,
            np.concatenate(scores),
            *([value] * sum(counts) for value in (self.release.index, self.k)),
        ]
        return pa.table(columns, schema=self.store.neighbours.spec.schema)

    def _others(self, shape: int, first: Ranking) -> Ranking:
        """The shape is put first, so that its own model is the one to leave out."""

        def rank(count: int) -> Ranking:
            enough = count <= FILES_PER_MODEL * (self.k + 1)
            return (first if enough else self._ranked(np.array([shape]), count)[0]).led_by([shape])

        rows, scores, _ = self.library.models.best(rank, self.k + 1)[0]
        return Ranking(rows[1:], scores[1:])

    def _ranked(self, shapes: np.ndarray, count: int) -> list[Ranking]:
        index, config = self.library.index.vectors, self.library.model.spec.ranking
        found = index.ranked(index.vectors(shapes), count, config, self.allowed)
        return [Ranking(*matches) for matches in found]


if __name__ == "__main__":
    run_as_script(neighbours)
