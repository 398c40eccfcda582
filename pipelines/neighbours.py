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
QUERIES_AT_ONCE = 512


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
        rows = batch["id"]
        blocks = np.array_split(rows, -(-len(rows) // QUERIES_AT_ONCE))
        files = self.store.neighbours.write_file(None, [pa.concat_tables(map(self._rows, blocks))])
        return {"shapes": [len(rows)], "files": [json.dumps(files)]}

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
