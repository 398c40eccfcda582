#!/usr/bin/env python
"""Job: bring every catalog up to date, retrain, and switch if the new model is better."""

from vnn.jobs.run import publish_and_retrain
from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.runs import Run, Summary, say, stage
from vnn.pipelines.steps.ingest import ingest
from vnn.pipelines.steps.models import resolve_recipe
from vnn_core.errors import VnnError
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.upkeep import drop_lost_files
from vnn_core.text import counted


@stage
def nightly(
    run: Run,
    store: options.StoreUri,
    preset: options.Preset = None,
    config: options.Config = None,
    workers: options.Workers = None,
    confirm: options.Confirm = False,
) -> Summary:
    """Update every catalog from its source, retrain, and promote a better model."""
    recipe, problems = resolve_recipe(run, preset, config), []
    for table in (table for table in run.store.tables if table.spec.keyed):
        if count := drop_lost_files(table):
            lost = counted(count, "file[s] [is|are] missing or cut short, and [is|are] made again")
            say(f"{table.folder}: {lost}")
    for entry in read_catalogs(run.store, None).values():
        if entry.kind == "photos" and not entry.train:
            continue  # they were only queries
        try:
            ingest(run, entry, recipe.render, confirm=confirm)
        except VnnError as problem:  # one bad source does not hold up the others
            problems.append(f"catalog {entry.catalog!r} was not updated: {problem}")
            say(problems[-1])
    release = publish_and_retrain(run, recipe, workers)
    if problems:
        raise VnnError("\n".join(problems))
    shapes = counted(release.shapes, "shape[s]")
    message = f"release {release.release}: {shapes}, model {release.model}"
    return run.summary(message, model=release.model)


if __name__ == "__main__":
    run_as_script(nightly)
