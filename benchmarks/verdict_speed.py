"""What verification costs, in CPU time.

python -m benchmarks.verdict_speed queries STORE QUERIES [--grow 100000]
python -m benchmarks.verdict_speed family

`queries` asks for meshes from a folder and for stored ids, with and without verification. With
`--grow`, the verifier holds that many parts: the store's own, at other sizes. That crowds the
signatures far more than a real library does. The descriptor's index stays small, which can only
raise the ratio.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import trimesh
import typer

from benchmarks.verdicts import Item, turned, verifier_of
from vnn_core.catalogs.names import format_of
from vnn_core.duplicates.finder import COLUMNS, Finder
from vnn_core.duplicates.holdings import Holdings
from vnn_core.duplicates.verifier import Verifier
from vnn_core.duplicates.work import PairJob, match_batch
from vnn_core.geometry.records import METHOD
from vnn_core.meshes.mesh import Mesh, checked_mesh
from vnn_core.searcher import Searcher
from vnn_core.store.columns import with_columns
from vnn_core.store.table import Row

QUERIES = 40

app = typer.Typer()


def milliseconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


@app.command()
def queries(store: str, folder: Path, grow: int = 0) -> None:
    searcher, rng = Searcher(store), np.random.default_rng(0)
    files = sorted(str(file) for file in folder.rglob("*") if format_of(file.name) == "step")
    ids = searcher.index.items["id"].to_pylist()
    kinds = {"mesh": rng.choice(files, QUERIES + 1), "id": rng.choice(ids, QUERIES + 1)}
    if grow:
        _grow(searcher.verifier, grow, rng)
    searcher.verifier.warm_up()
    for kind, asked in kinds.items():
        times = np.array(
            [
                [milliseconds(partial(searcher.search, q, verify=v)) for v in (False, True, True)]
                for q in asked.tolist()
            ]
        )[1:]
        for name, figures in (("mean", times.mean(0)), ("median", np.median(times, axis=0))):
            plain, first, again = figures
            print(
                f"{kind} {name}: unverified {plain:.1f} ms, verified {first:.1f}, again {again:.1f}"
            )


def _grow(verifier: Verifier, count: int, rng: np.random.Generator) -> None:
    """The added rows are searched and checked, but not returned: the index has no such rows."""
    own = verifier.items
    more = own.take(rng.integers(len(own), size=count - len(own)))
    scales = np.exp(rng.uniform(-3, 3, len(more)))
    sizes = np.array(more["size_mm"].to_pylist()) * scales[:, None]
    volumes = pa.array(more["volume_mm3"].to_numpy() * scales**3, from_pandas=True)
    more = with_columns(more, size_mm=pa.array(sizes.tolist()), volume_mm3=volumes)
    verifier.items = pa.concat_tables([own, more])
    matches = verifier.matches

    def among_all(probe: object, allowed: np.ndarray | None = None, **options: bool) -> dict:
        allowed = None if allowed is None else np.resize(allowed, count)
        return {r: v for r, v in matches(probe, allowed, **options).items() if r < len(own)}

    verifier.is_file = own["part"].is_null().to_numpy()
    verifier.matches = among_all


@app.command()
def family() -> None:
    """Screws in 20 lengths for each diameter, each as two meshes."""
    for sizes in (100, 400):
        items = [
            Item(
                f"{size}-{sides}.stl",
                turned(_screw(10 + 5 * (size % 20), 1.5 + size // 20 / 4, sides), size),
            )
            for size in range(sizes)
            for sides in (18, 30)
        ]
        with tempfile.TemporaryDirectory() as folder:
            verifier = verifier_of(items, folder)
            verifier.warm_up()
            table = verifier.items
            for name in set(COLUMNS) - set(table.column_names):
                table = table.append_column(name, pa.nulls(len(table)))
            _time_groups(Holdings(verifier.store, table, METHOD), sizes)


def _time_groups(held: Holdings, sizes: int) -> None:
    checked: list[PairJob] = []

    def compute(jobs: list[PairJob]) -> list[Row]:
        checked.extend(jobs)
        return match_batch(jobs, held.store)

    start = time.process_time()
    groups = Finder(held, compute).groups()
    right = sum(len({m.id.partition("-")[0] for m in group.members}) == 1 for group in groups)
    seconds = time.process_time() - start
    print(f"{sizes} sizes: {len(checked)} checks, {seconds:.1f} s, {right} of {len(groups)} right")


def _screw(length: float, radius: float, sides: int) -> Mesh:
    head, top = 1.7 * radius, length + 2 * radius
    profile = [[0, 0], [radius, 0], [radius, length], [head, length], [head, top], [0, top]]
    shape = trimesh.creation.revolve(profile, sections=sides)
    return checked_mesh(shape.vertices, shape.faces)


if __name__ == "__main__":
    app()
