"""Job: the real pipeline on a generated catalog."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from typer import Option

from vnn.cli.results import hits_table
from vnn.jobs.run import RunSummary, run
from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.runs import say
from vnn_core import synthetic
from vnn_core.location import Location
from vnn_core.search.results import Hit
from vnn_core.searcher import Searcher

QUERY_SEED = 1_000_003
PER_CLASS = 32  # with fewer, what training gains is within the noise, and the gate rejects it


@dataclass(frozen=True)
class Demo:
    store: str
    run: RunSummary
    query: str
    results: list[Hit]

    def __str__(self) -> str:
        return (
            f"{self.run}\nThe shapes are synthetic, so these scores say little about real ones.\n\n"
            f"$ vnn search {self.query} --store {self.store} -k {len(self.results)}\n"
            f"{hits_table(self.results)}"
        )


def demo(
    out: Annotated[str, Option(help="Where to put the catalog and its store.")] = "vnn-demo",
    preset: options.Preset = None,
) -> Demo:
    """Generate a small synthetic catalog, run everything on it, and search it."""
    folder = Location.parse(out)
    catalog, store, query = folder / "shapes", folder / "store", folder / "new_chair.off"
    if not query.is_file():
        count = synthetic.write_catalog(catalog, PER_CLASS, lifelike=True)
        say(f"generated {count} synthetic shapes in {catalog}")
        query.write_bytes(synthetic.lifelike_off("chair", np.random.default_rng(QUERY_SEED)))
    summary = run(catalog.uri, store.uri, "demo", "z", preset=preset, confirm=True, unit="mm")
    return Demo(store.uri, summary, query.uri, Searcher(store.uri).search(query.uri, k=5))
