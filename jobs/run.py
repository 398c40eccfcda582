#!/usr/bin/env python
"""Job: everything from a source's files to a scored search engine."""

from collections import Counter
from dataclasses import dataclass

from vnn.jobs.report import refresh_report
from vnn.pipelines import options
from vnn.pipelines.command import run_as_script
from vnn.pipelines.embed import make_searchable
from vnn.pipelines.embedder import embed_keys
from vnn.pipelines.evaluate import default_split, evaluate, in_split
from vnn.pipelines.promotion import judge
from vnn.pipelines.recipes import resolve_recipe
from vnn.pipelines.release import rendered_shapes
from vnn.pipelines.render import render
from vnn.pipelines.runtime.runs import Summary, current_run, say, stage
from vnn.pipelines.train import fit, training_examples
from vnn_core.location import Location
from vnn_core.metrics.protocols import protocol_named
from vnn_core.models.presets import Recipe
from vnn_core.rendering.recipe import PICTURES
from vnn_core.store.catalogs import read_catalogs
from vnn_core.store.evaluations import Evaluation
from vnn_core.store.registry import Release, current_release


@dataclass(frozen=True)
class RunSummary(Summary):
    evaluations: tuple[Evaluation, ...] = ()
    report: str = ""

    def __str__(self) -> str:
        return "\n".join(map(str, [self.message, *self.evaluations, f"report: {self.report}"]))


@stage
def run(
    source: options.Source,
    store: options.StoreUri,
    catalog: options.CatalogName = None,
    up: options.Up = None,
    labels: options.Labels = None,
    preset: options.Preset = None,
    config: options.Config = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    confirm: options.Confirm = False,
    multimodal: options.Multimodal = None,
    photos: options.Photos = None,
) -> RunSummary:
    """Render, train if there are labels, embed, index and evaluate."""
    recipe = resolve_recipe(preset, config, seed)
    catalog = render(
        source, store, catalog, up, labels, preset, config, confirm, multimodal, photos
    ).catalog
    assert catalog
    release = retrain_and_publish(recipe, workers)
    evaluations = _evaluations(store, catalog, release, recipe)
    if photos:
        evaluations += _photo_evaluations(store, catalog, release, recipe, photos)
    report = refresh_report()
    message = f"{release.shapes} shapes are searchable with model {release.model}"
    return RunSummary(
        **vars(current_run().summary(message, catalog, release.model)),
        evaluations=evaluations,
        report=report,
    )


def retrain_and_publish(recipe: Recipe, workers: int | None) -> Release:
    """New shapes become searchable whether or not a new model wins."""
    examples = training_examples(recipe)
    if not examples.can_train:
        say("no training: that needs labelled shapes of at least two classes")
        return make_searchable(recipe)
    if recipe.train.frozen and not current_release(current_run().store):
        # The first model will need every shape's features: one pass loads the encoder once.
        embed_keys(rendered_shapes(recipe.render)["key"].to_pylist(), recipe.model_spec(None))
    candidate = fit(recipe, examples, workers)
    say(f"model {candidate}: {judge(candidate, examples)}")
    return make_searchable(recipe)


def _evaluations(
    store: str, catalog: str, release: Release, recipe: Recipe
) -> tuple[Evaluation, ...]:
    shapes = rendered_shapes(recipe.render, [catalog])
    labels = in_split(shapes, default_split(shapes, release.model))["label"].to_pylist()
    if max(Counter(labels).values(), default=0) < 2:
        return ()
    return evaluate(store, catalog, space="plain"), evaluate(store, catalog)


def _photo_evaluations(
    store: str, catalog: str, release: Release, recipe: Recipe, source: str
) -> tuple[Evaluation, ...]:
    from vnn.pipelines.photo_queries import labels_as_spelt_in

    uri, catalogs = Location.parse(source).uri, read_catalogs(current_run().store, "photos")
    [name] = (name for name, entry in catalogs.items() if entry.source == uri)
    shapes = rendered_shapes(recipe.render, [catalog])
    gallery = in_split(shapes, default_split(shapes, release.model))
    labels = labels_as_spelt_in(gallery, in_split(rendered_shapes(PICTURES, [name]), "test"))
    if not any(labels) or len(gallery) < protocol_named("mi3dor").smallest_gallery:
        return ()
    return (evaluate(store, catalog, queries=name),)


if __name__ == "__main__":
    run_as_script(run)
