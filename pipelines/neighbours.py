#!/usr/bin/env python
"""Stage: write the "similar items" of every shape, as search would give them."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from typer import Option

from vnn.pipelines import options
from vnn.pipelines.cluster import connect
from vnn.pipelines.command import run_as_script
from vnn.pipelines.runs import Summary, current_run, progress, stage
from vnn_core.retrieval.index import Index
from vnn_core.store.parquet import DataFile, RowRef
from vnn_core.store.registry import Release, load_model, require_release
from vnn_core.store.store import Store

SHAPES_PER_FILE = 8192


@stage
def neighbours(
    store: options.StoreUri,
    k: Annotated[int, Option("-k", min=1, help="Neighbours per shape.")] = 20,
) -> Summary:
    """Write each shape's nearest other shapes to the `neighbours` table."""
    run = current_run()
    release = require_release(run.store)
    if _stored(run.store) != {"index": release.index, "k": k}:
        with run.phase("neighbours"):
            files = _write_on_actors(run.store, release, k)
            names = {file.name for file in files}
            run.store.neighbours.commit(
                lambda present: ([], []) if names & present.keys() else (files, list(present))
            )
        run.counts["neighbours"] += sum(file.rows for file in files)
    return run.summary(f"{run.store.neighbours.folder}: {k} neighbours of {release.shapes} shapes")


def refresh_neighbours() -> None:
    """Keep the table current, if the store has one."""
    store = current_run().store
    if stored := _stored(store):
        neighbours(store.root.uri, stored["k"])


def _stored(store: Store) -> dict[str, Any] | None:
    refs = [RowRef(name, 0) for name in store.neighbours.files()[:1]]
    return store.neighbours.take(refs, ["index", "k"]).to_pylist()[0] if refs else None


def _write_on_actors(store: Store, release: Release, k: int) -> list[DataFile]:
    cpus = connect().cpus
    import ray.data

    from vnn.pipelines.datasets import quiet_ray_data

    quiet_ray_data()
    count = len(Index(store, release.index).items)
    blocks = -(-count // min(SHAPES_PER_FILE, max(512, count // (4 * cpus))))
    results = (
        ray.data.range(count, override_num_blocks=blocks)
        .materialize()
        .map_batches(
            _Finder,
            fn_constructor_args=(store, release, k),
            compute=ray.data.ActorPoolStrategy(size=min(cpus, blocks)),
            num_cpus=1,
        )
    )
    files = []
    with progress("neighbours", count) as bar:
        for result in results.iter_rows():
            files += [DataFile(*file) for file in json.loads(result["files"])]
            bar.update(result["shapes"])
    return files


class _Finder:
    def __init__(self, store: Store, release: Release, k: int) -> None:
        self.store, self.release, self.k = store, release, k
        self.index = Index(store, release.index)
        self.ranking = load_model(store, release.model).spec.ranking

    def __call__(self, batch: Mapping[str, np.ndarray]) -> dict[str, list]:
        table = pa.concat_tables(map(self._neighbours, batch["id"]))
        files = self.store.neighbours.write_file(None, [table])
        return {"shapes": [len(batch["id"])], "files": [json.dumps(files)]}

    def _neighbours(self, row: int) -> pa.Table:
        vectors, items = self.index.vectors, self.index.items
        [(rows, scores)] = vectors.ranked(
            vectors.vectors(np.array([row])), self.k + 1, self.ranking
        )
        others = np.flatnonzero(rows != row)[: self.k]
        own, found = (
            items.select(["catalog", "id"]).take(r)
            for r in (np.full_like(others, row), rows[others])
        )
        constants = [[value] * len(others) for value in (self.release.index, self.k)]
        columns = [
            *own.columns,
            np.arange(len(others)) + 1,
            *found.columns,
            scores[others],
            *constants,
        ]
        return pa.table(columns, schema=self.store.neighbours.spec.schema)


if __name__ == "__main__":
    run_as_script(neighbours)
