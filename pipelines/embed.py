#!/usr/bin/env python
"""Stage: add or update a catalog with the current model, and make it searchable."""

from vnn.pipelines.neighbours import refresh_neighbours
from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.runs import Run, Summary, stage
from vnn.pipelines.steps.encode import prepare_encoder
from vnn.pipelines.steps.ingest import ingest, ingest_photos, open_catalog
from vnn.pipelines.steps.models import resolve_recipe
from vnn.pipelines.steps.publish import publish_shapes
from vnn_core.errors import VnnError
from vnn_core.models.presets import Recipe
from vnn_core.policy import lineage
from vnn_core.text import counted


@stage
def embed(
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
    """Add or update a catalog with the current model, or an untrained one if there is none."""
    recipe, current = resolve_recipe(run, preset, config), lineage.current_model(run.store)
    if current and (preset or config):
        if _seen_as(recipe) != _seen_as(current.recipe):
            raise VnnError("this store's model has another recipe: `vnn run` makes a new model")
        if current.spec.head:
            recipe = current.recipe.asked_as(recipe)
    entry, listing = open_catalog(
        run, source, catalog, up, labels, confirm, multimodal, unit, parts
    )
    prepare_encoder(run, recipe.encoder)
    if photos:
        ingest_photos(run, photos, True, entry.catalog, confirm)
    shapes = ingest(run, entry, recipe.render, listing, confirm)
    release = publish_shapes(run, recipe)
    refresh_neighbours(run)
    searchable = counted(shapes, "shape[s] [is|are] searchable")
    message = f"{entry.catalog}: {searchable} with model {release.model}"
    return run.summary(message, entry.catalog, release.model)


def _seen_as(recipe: Recipe) -> tuple[object, ...]:
    return recipe.render, recipe.encoder.name, recipe.encoder.size, recipe.encoder.most_views


if __name__ == "__main__":
    run_as_script(embed)
