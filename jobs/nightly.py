#!/usr/bin/env python
"""Job: bring every catalog up to date, retrain, and switch if the new model is better."""

from vnn.jobs.run import retrain_and_publish
from vnn.pipelines import options
from vnn.pipelines.command import run_as_script
from vnn.pipelines.neighbours import refresh_neighbours
from vnn.pipelines.recipes import resolve_recipe
from vnn.pipelines.render import render_catalog
from vnn.pipelines.runtime.runs import Summary, current_run, say, stage
from vnn_core.errors import VnnError
from vnn_core.store.catalogs import read_catalogs


@stage
def nightly(
    store: options.StoreUri,
    preset: options.Preset = None,
    config: options.Config = None,
    workers: options.Workers = None,
    confirm: options.Confirm = False,
) -> Summary:
    """Update every catalog from its source, retrain, and promote a better model."""
    run, recipe = current_run(), resolve_recipe(preset, config)
    problems = []
    for entry in read_catalogs(run.store, None).values():
        if entry.kind == "photos" and not entry.train:
            continue  # they were only queries
        try:
            render_catalog(entry, recipe.render, confirm=confirm)
        except VnnError as problem:  # one bad source does not hold up the others
            problems.append(f"catalog {entry.catalog!r} was not updated: {problem}")
            say(problems[-1])
    release = retrain_and_publish(recipe, workers)
    refresh_neighbours()
    if problems:
        raise VnnError("\n".join(problems))
    message = f"release {release.release}: {release.shapes} shapes, model {release.model}"
    return run.summary(message, model=release.model)


if __name__ == "__main__":
    run_as_script(nightly)
