"""`vnn demo`: the real pipeline on generated catalogs, and three searches of them."""

import posixpath
import shlex
from dataclasses import dataclass
from itertools import chain
from typing import Annotated

import numpy as np
from typer import Option

from vnn.cli.results import results_text
from vnn.jobs.run import RunSummary, run
from vnn.pipelines.embed import embed
from vnn.pipelines.report import report
from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.cluster import ray_scope
from vnn.pipelines.runtime.runs import say
from vnn_core import synthetic
from vnn_core.location import Location
from vnn_core.search.results import Results
from vnn_core.searcher import Searcher

QUERY_SEED = 1_000_003
PER_CLASS = 32  # with fewer, what training gains is within the noise, and the gate rejects it
RESULTS = 5


@dataclass(frozen=True)
class Search:
    title: str
    command: str
    results: Results

    def __str__(self) -> str:
        return f"{self.title}\n$ {self.command}\n{results_text(self.results)}"


@dataclass(frozen=True)
class Demo:
    store: str
    run: RunSummary
    searches: list[Search]

    def __str__(self) -> str:
        scores = (
            f"{self.run}\nThe shapes are synthetic, so these scores say little about real ones."
        )
        page = f"The same in a browser:\n$ {shlex.join(['vnn', 'serve', '--store', self.store])}"
        return "\n\n".join(map(str, [scores, *self.searches, page]))


def demo(
    out: Annotated[str, Option(help="Where to put the catalogs and their store.")] = "vnn-demo",
    preset: options.Preset = "fast",
) -> Demo:
    """Generate three small catalogs, run everything on them, and search by shape, name, colour."""
    _generate(Location.parse(out))

    def path(name: str) -> str:
        return posixpath.join(out, name)

    store = path("store")
    with ray_scope():
        summary = run(path("shapes"), store, "demo", "z", preset=preset, confirm=True, unit="mm")
        embed(path("parts/parts.csv"), store, "parts", "z", confirm=True, unit="mm")
        embed(path("assets"), store, "assets", "y", confirm=True, unit="m")
    report(store)
    queries = {
        "By shape: a screw in another pose, and meshed more finely": path("new_screw.stl"),
        "By name": "bracket 40",
        "By colour: a dark red armchair finds the nearest colour first": path("new_armchair.glb"),
    }
    searcher = Searcher(store)
    searches = [
        Search(
            title,
            shlex.join(["vnn", "search", query, "--store", store, "-k", str(RESULTS)]),
            searcher.search(query, RESULTS),
        )
        for title, query in queries.items()
    ]
    return Demo(store, summary, searches)


def _generate(folder: Location) -> None:
    """Once: the last file to be written shows that all are there."""
    if (folder / "new_armchair.glb").is_file():
        return
    from vnn_core.synthetic.assets import asset_files
    from vnn_core.synthetic.parts import part_files

    synthetic.write_catalog(folder / "shapes", PER_CLASS, lifelike=True)
    chair = synthetic.lifelike_off("chair", np.random.default_rng(QUERY_SEED))
    for name, data in chain([("new_chair.off", chair)], part_files(), asset_files()):
        (folder / name).write_bytes(data)
    say(f"generated labelled shapes, a parts library and coloured assets in {folder}")
