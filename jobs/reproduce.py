#!/usr/bin/env python
"""Job: run the View N-gram paper's tables, and put its figures beside ours."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated

from typer import BadParameter, Option

from vnn.jobs.mi3dor_tables import Task
from vnn.jobs.paper_tables import PUBLISHED_COUNTS, ROWS, DataSet, Row
from vnn.jobs.reproduce_mi3dor import Mi3dorReproduction, reproduce_mi3dor
from vnn.jobs.status import text_table
from vnn.pipelines import options
from vnn.pipelines.command import run_as_script
from vnn.pipelines.evaluate import evaluate
from vnn.pipelines.render import open_catalog, render_catalog
from vnn.pipelines.runtime.runs import say, stage
from vnn.pipelines.train import fit, training_examples
from vnn_core.catalogs.scanning import Listing
from vnn_core.errors import VnnError
from vnn_core.models.presets import PRESETS, Recipe, load_recipe
from vnn_core.store.evaluations import Evaluation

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
        raise BadParameter(
            "--task and --run go with --photos; --table, --subset and --preset do not"
        )
    if photos:
        return reproduce_mi3dor(source, photos, store, task or 40, run, config, up, workers)
    entry, listing = open_catalog(source, None, up, None, confirm=False)
    data_set = _recognise(listing)
    rig = {"render": {"rig": "dodecahedron80"}} if data_set == "ShapeNetCore55 perturbed" else {}
    base = load_recipe(preset, config, rig)
    if subset:
        name = entry.catalog.removesuffix("-subset") + "-subset"
        entry, listing = replace(entry, catalog=name, train=False), _subset(listing)
    render_catalog(entry, base.render, listing, confirm=subset)
    examples = training_examples(base, entry.catalog)
    if not examples.can_train:
        raise VnnError("the tables need labelled training shapes of at least two classes")

    tables = table or ([2] if "ShapeNet" in listing.layout else [1, 3, 4])
    results = []
    for row in ROWS:
        if row.table in tables and (base.encoder.name.startswith("vgg") or not row.needs_vgg):
            model = fit(load_recipe(preset, config, rig | row.changes), examples, workers)
            ours = evaluate(store, entry.catalog, row.protocol, space="trained", model=model)
            say(f"table {row.table}, {row.name}: {ours}")
            results.append(Result(row.table, row.name, ours, *_published(row, data_set)))
    counts = len(examples.train), len(examples.validation), results[0].ours.gallery
    return Reproduction(results, _differences(base, data_set, *counts))


def _recognise(listing: Listing) -> DataSet | None:
    if "ShapeNet" in listing.layout:
        perturbed = "perturbed" in listing.layout
        return "ShapeNetCore55 perturbed" if perturbed else "ShapeNetCore55 normal"
    labels = {record.label for record in listing.records}
    by_classes: dict[int, DataSet] = {10: "ModelNet10", 40: "ModelNet40"}
    return by_classes.get(len(labels)) if {"night_stand", "toilet"} <= labels else None


def _subset(listing: Listing) -> Listing:
    taken, records = Counter[tuple[str | None, str | None]](), []
    for record in sorted(listing.records, key=lambda record: record.id):
        taken[record.label, record.split] += 1
        if taken[record.label, record.split] <= SUBSET.get(record.split or "", 0):
            records.append(record)
    return replace(listing, records=records)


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
