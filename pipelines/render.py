#!/usr/bin/env python
"""Stage: list a source, and render the views that the store lacks."""

from dataclasses import replace

from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.runs import Run, Summary, stage
from vnn.pipelines.steps.ingest import ingest, ingest_photos, open_catalog
from vnn.pipelines.steps.models import resolve_recipe
from vnn_core.text import counted


@stage
def render(
    run: Run,
    source: options.Source,
    store: options.StoreUri,
    catalog: options.CatalogName = None,
    up: options.Up = None,
    labels: options.Labels = None,
    preset: options.Preset = None,
    config: options.Config = None,
    confirm: options.Confirm = False,
    multimodal: options.Multimodal = None,
    photos: options.Photos = None,
    unit: options.Unit = None,
    parts: options.Parts = None,
) -> Summary:
    """Render a source's meshes into the store, as a catalog to train on."""
    recipe = resolve_recipe(run, preset, config)
    entry, listing = open_catalog(
        run, source, catalog, up, labels, confirm, multimodal, unit, parts
    )
    if photos:
        ingest_photos(run, photos, True, entry.catalog, confirm)
    shapes = ingest(run, replace(entry, train=True), recipe.render, listing, confirm)
    message = f"{entry.catalog}: {counted(shapes, 'shape[s] [has|have] views')}"
    return run.summary(message, entry.catalog)


if __name__ == "__main__":
    run_as_script(render)
