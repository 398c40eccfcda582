#!/usr/bin/env python
"""Job: run the View N-gram paper's tables, and put its figures beside ours."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated

import pyarrow as pa
from typer import Option

from vnn.jobs.reproduce.mi3dor import Mi3dorReproduction, reproduce_mi3dor
from vnn.jobs.reproduce.mi3dor_tables import Task
from vnn.jobs.reproduce.vnn_tables import PUBLISHED_COUNTS, ROWS, DataSet, Row
from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.runs import Run, say, stage
from vnn.pipelines.steps.ingest import ingest, open_catalog
from vnn.pipelines.steps.models import fit
from vnn.pipelines.steps.score import score_shapes
from vnn_core.catalogs.scanning import Listing
from vnn_core.errors import UsageError, VnnError
from vnn_core.models.presets import PRESETS, Recipe, load_recipe
from vnn_core.policy.splits import (
    default_split,
    which_modelnet,
)
from vnn_core.store.evaluations import Evaluation
from vnn_core.store.examples import examples_of
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.text import text_table

SUBSET = {"train": 80, "test": 20}  # the first shapes of each class, by name


@dataclass(frozen=True)
class Result:
    table: int
    row: str
    ours: Evaluation
    published_on: DataSet
    published: dict[str, float]


@dataclass(frozen=True)
class Reproduction:
    results: list[Result]
    differences: list[str]

    def __str__(self) -> str:
        parts = []
        for table in sorted({result.table for result in self.results}):
            results = [result for result in self.results if result.table == table]
            ours = results[0].ours
            parts.append(
                f"Table {table}: {ours.catalog}, {ours.split} split, protocol {ours.protocol}, "
                f"{ours.queries} queries, gallery {ours.gallery}; ours (published), per cent\n"
                + text_table([_cells(result) for result in results])
            )
        return "\n\n".join([*parts, "\n- ".join(["Differences in set-up:", *self.differences])])


def _cells(result: Result) -> dict[str, str]:
    scores = {
        name: f"{100 * result.ours.metrics[name]:.1f} ({figure:.1f})"
        for name, figure in result.published.items()
    }
    return {"row": result.row, **scores, "published on": result.published_on}


@stage
def reproduce(
    job: Run,
    source: options.Source,
    store: options.StoreUri,
    table: Annotated[
        list[int] | None,
        Option(min=1, max=4, help="A table to run; by default all that suit the data set."),
    ] = None,
    preset: Annotated[str, Option(help="The recipe that each row changes.")] = "paper",
    config: options.Config = None,
    subset: Annotated[
        bool, Option("--subset", help="Only the first 80 training and 20 test shapes a class.")
    ] = False,
    up: options.Up = None,
    workers: options.Workers = None,
    photos: Annotated[
        str | None, Option(help="Labelled photos: run SHREC'20 MI3DOR's submissions instead.")
    ] = None,
    task: Annotated[Task | None, Option(help="MI3DOR's classes; by default 40.")] = None,
    run: Annotated[list[str] | None, Option(help="A MI3DOR run by name; by default all.")] = None,
) -> Reproduction | Mi3dorReproduction:
    """Run the View N-gram paper's tables, or MI3DOR's, with the published figures beside ours."""
    if (photos and (table or subset or preset != "paper")) or (not photos and (task or run)):
        raise UsageError("--task and --run go with --photos; --table, --subset and --preset do not")
    if photos:
        return reproduce_mi3dor(job, source, photos, task or 40, run, config, up, workers)
    entry, listing = open_catalog(job, source, up=up)
    data_set = _recognise(listing)
    rig: dict[str, dict[str, object]] = {"encoder": {"most_views": None}}
    if data_set == "ShapeNetCore55 perturbed":
        rig["render"] = {"rig": "dodecahedron80"}
    base = load_recipe(preset, config, rig)
    ingest(job, entry, base.render, listing)
    shapes = readable_shapes(job.store, [entry.catalog])
    examples = examples_of(shapes := _subset(shapes) if subset else shapes)
    if not examples.can_train:
        raise VnnError("the tables need labelled training shapes of at least two classes")

    tables = table or ([2] if "ShapeNet" in listing.layout else [1, 3, 4])
    split, results = default_split(shapes, [entry.catalog]), []
    for row in ROWS:
        if row.table in tables and (base.encoder.name.startswith("vgg") or not row.needs_vgg):
            model = fit(job, load_recipe(preset, config, rig | row.changes), examples, workers)
            ours = score_shapes(job, model, shapes, split, row.protocol, "trained")
            say(f"table {row.table}, {row.name}: {ours}")
            results.append(Result(row.table, row.name, ours, *_published(row, data_set)))
    counts = len(examples.train), len(examples.validation), results[0].ours.gallery
    return Reproduction(results, _differences(base, data_set, *counts))


def _recognise(listing: Listing) -> DataSet | None:
    if "ShapeNet" in listing.layout:
        perturbed = "perturbed" in listing.layout
        return "ShapeNetCore55 perturbed" if perturbed else "ShapeNetCore55 normal"
    return which_modelnet(record.label for record in listing.records)


def _subset(shapes: pa.Table) -> pa.Table:
    taken, kept = Counter[tuple[str | None, str]](), []
    for row in (shapes := shapes.sort_by("id")).select(["label", "split"]).to_pylist():
        taken[row["label"], row["split"]] += 1
        kept.append(taken[row["label"], row["split"]] <= SUBSET.get(row["split"], 0))
    return shapes.filter(kept)


def _published(row: Row, data_set: DataSet | None) -> tuple[DataSet, dict[str, float]]:
    """The figures on this data set, or else on the one that the table uses."""
    name = data_set if data_set and data_set in row.published else next(iter(row.published))
    return name, row.published[name]


def _differences(
    recipe: Recipe, data_set: DataSet | None, trained: int, held_out: int, tested: int
) -> list[str]:
    theirs = "the paper does not use this data set"
    if data_set:
        theirs = "on {} the paper has {} and {}".format(data_set, *PUBLISHED_COUNTS[data_set])
    lines = [
        f"{trained} training shapes ({held_out} more held out) and {tested} test shapes; {theirs}",
        "views come from vnn's renderer, with MVCNN's cameras, shading and crop",
        "the paper names no evaluator; its figures fit the protocol shown",
        "one seed; figures published on another data set show a trend only",
    ]
    ours, paper = recipe.model_dump(), PRESETS["paper"].model_dump()
    return lines + [
        f"{section}.{name} is {value}; the paper's is {paper[section].get(name)}"
        for section in ("render", "encoder", "head", "train")
        for name, value in ours[section].items()
        if value != paper[section].get(name)
    ]


if __name__ == "__main__":
    run_as_script(reproduce)
