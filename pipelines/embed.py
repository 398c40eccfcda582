#!/usr/bin/env python
"""Stage: add or update a catalog with the current model, and make it searchable."""

from vnn.pipelines import options
from vnn.pipelines.command import run_as_script
from vnn.pipelines.embedder import embed_keys
from vnn.pipelines.recipes import resolve_recipe
from vnn.pipelines.release import publish, rendered_shapes
from vnn.pipelines.render import open_catalog, render_catalog
from vnn.pipelines.runtime.runs import Summary, current_run, stage
from vnn_core.errors import VnnError
from vnn_core.models.model import Model
from vnn_core.models.presets import Recipe
from vnn_core.settings import fingerprint
from vnn_core.store.arrays import read_features
from vnn_core.store.keys import features_partition
from vnn_core.store.registry import Release, current_release, load_model, save_model

STATISTICS_SAMPLE = 1024


@stage
def embed(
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
) -> Summary:
    """Add or update a catalog with the current model, or an untrained one if there is none."""
    run, recipe = current_run(), resolve_recipe(preset, config)
    if current := current_release(run.store):
        spec = load_model(run.store, current.model).spec
        if (preset or config) and (spec.render, spec.encoder.name, spec.encoder.size) != (
            recipe.render,
            recipe.encoder.name,
            recipe.encoder.size,
        ):
            raise VnnError("this store's model has another recipe: `vnn run` makes a new model")
    entry, listing = open_catalog(source, catalog, up, labels, confirm, multimodal, photos)
    shapes = render_catalog(entry, spec.render if current else recipe.render, listing, confirm)
    release = make_searchable(recipe)
    message = f"{entry.catalog}: {shapes} shapes are searchable with model {release.model}"
    return run.summary(message, entry.catalog, release.model)


def make_searchable(recipe: Recipe) -> Release:
    """Publish with the current model. A store with none gets an untrained one of this recipe."""
    return publish(None if current_release(current_run().store) else _untrained_model(recipe))


def _untrained_model(recipe: Recipe) -> str:
    """Pooled encoder features, standardised by statistics that are frozen now."""
    store, spec = current_run().store, recipe.model_spec(None)
    keys = sorted(set(rendered_shapes(spec.render)["key"].to_pylist()))
    sample, part = keys[:STATISTICS_SAMPLE], features_partition(spec.render, spec.encoder)
    embed_keys(keys, spec)
    located = store.features.locate(part)
    model = Model.untrained(spec, read_features(store, [located[key] for key in sample]))
    model_id = fingerprint(part, spec, sample)
    save_model(store, model_id, model, recipe, verdict="untrained")
    return model_id


if __name__ == "__main__":
    run_as_script(embed)
