#!/usr/bin/env python
"""Stage: train a View N-gram Network on the store's labelled shapes, and use it if it is better."""

from vnn.pipelines import options
from vnn.pipelines.command import run_as_script
from vnn.pipelines.embedder import embed_keys
from vnn.pipelines.promotion import judge
from vnn.pipelines.recipes import resolve_recipe
from vnn.pipelines.release import rendered_shapes
from vnn.pipelines.runtime.runs import Summary, current_run, stage
from vnn.pipelines.training.launch import run_workers
from vnn.pipelines.view_groups import with_view_groups
from vnn_core.errors import VnnError
from vnn_core.models.presets import Recipe
from vnn_core.settings import fingerprint
from vnn_core.store.catalogs import choose_catalog, read_catalogs
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.examples import Examples, examples_of
from vnn_core.store.keys import features_partition, views_partition
from vnn_core.store.registry import model_row


@stage
def train(
    store: options.StoreUri,
    catalog: options.CatalogName = None,
    preset: options.Preset = None,
    config: options.Config = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
) -> Summary:
    """Train on the rendered catalogs' labels. A model that beats the current one replaces it."""
    recipe = resolve_recipe(preset, config, seed)
    examples = training_examples(recipe, catalog)
    if not examples.can_train:
        raise VnnError("training needs labelled training shapes of at least two classes")
    model_id = fit(recipe, examples, workers)
    return current_run().summary(f"model {model_id}: {judge(model_id, examples)}", model=model_id)


def training_examples(recipe: Recipe, catalog: str | None = None) -> Examples:
    """From one catalog, or from all that `vnn run` and `vnn render` added."""
    store = current_run().store
    names = [name for name, entry in read_catalogs(store).items() if entry.train]
    names = [choose_catalog(store, catalog)] if catalog else names
    return examples_of(rendered_shapes(recipe.render, names))


def fit(recipe: Recipe, examples: Examples, workers: int | None = None) -> str:
    """The id of the model that these examples and this recipe give, trained unless it is stored."""
    run, part = current_run(), features_partition(recipe.render, recipe.encoder)
    model_id = fingerprint(part, recipe, examples.train)
    if model_row(run.store, model_id):
        return model_id
    examples = with_view_groups(examples, recipe)
    keys = [example.key for example in (*examples.train, *examples.validation)]
    if recipe.train.frozen:
        embed_keys(keys, recipe.model_spec(None))
        located = run.store.features.locate(part)
    else:
        from vnn_core.models.encoders import keep_encoder

        keep_encoder(recipe.encoder, None, StoreShelf(run.store.root, writer=True), on_torch=True)
        located = run.store.views.locate(views_partition(recipe.render))
    with run.phase("train"):
        run_workers(run, model_id, recipe, examples, [located[key] for key in keys], workers)
    run.counts.update(trained=len(examples.train), validated=len(examples.validation))
    return model_id


if __name__ == "__main__":
    run_as_script(train)
