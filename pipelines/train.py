#!/usr/bin/env python
"""Stage: train a View N-gram Network on the store's labelled shapes, and use it if it is better."""

from vnn.pipelines.neighbours import refresh_neighbours
from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.runs import Run, Summary, stage
from vnn.pipelines.steps.gate import Trial
from vnn.pipelines.steps.models import fit, resolve_recipe
from vnn_core.errors import VnnError
from vnn_core.policy import lineage
from vnn_core.store.catalogs import choose_catalog


@stage
def train(
    run: Run,
    store: options.StoreUri,
    catalog: options.CatalogName = None,
    preset: options.Preset = None,
    config: options.Config = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
) -> Summary:
    """Train on the rendered catalogs' labels. A model that beats the current one replaces it."""
    recipe = resolve_recipe(run, preset, config, seed)
    examples = lineage.training_examples(run.store, catalog and choose_catalog(run.store, catalog))
    if not examples.can_train:
        raise VnnError("training needs labelled training shapes of at least two classes")
    model = fit(run, recipe, examples, workers)
    verdict = Trial(run, recipe, examples).decide(model)
    refresh_neighbours(run)
    return run.summary(f"model {model.id}: {verdict}", model=model.id)


if __name__ == "__main__":
    run_as_script(train)
