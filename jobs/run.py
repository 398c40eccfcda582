#!/usr/bin/env python
"""Job: everything from a source's files to a scored search engine."""

from collections import Counter
from dataclasses import dataclass, replace

import pyarrow as pa

from vnn.pipelines.neighbours import refresh_neighbours
from vnn.pipelines.report import refresh_report
from vnn.pipelines.runtime import options
from vnn.pipelines.runtime.command import run_as_script
from vnn.pipelines.runtime.runs import Run, Summary, stage
from vnn.pipelines.steps.encode import prepare_encoder
from vnn.pipelines.steps.gate import retrain
from vnn.pipelines.steps.ingest import ingest, ingest_photos, open_catalog
from vnn.pipelines.steps.models import resolve_recipe, untrained_model
from vnn.pipelines.steps.publish import publish_shapes
from vnn.pipelines.steps.score import score_shapes
from vnn.pipelines.steps.score_photos import score_photos
from vnn_core.metrics.protocols import protocol_named
from vnn_core.models.presets import Recipe
from vnn_core.photos.classes import labels_as_spelt_in
from vnn_core.policy import lineage
from vnn_core.policy.splits import (
    FAIR_PROTOCOL,
    default_split,
    in_split,
    which_modelnet,
)
from vnn_core.store.evaluations import Evaluation
from vnn_core.store.registry import StoredModel, open_model
from vnn_core.store.releases import Release, require_release
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.text import counted


@dataclass(frozen=True)
class RunSummary(Summary):
    evaluations: tuple[Evaluation, ...] = ()
    report: str = ""
    untrained: Evaluation | None = None  # of search, beside a trained model's

    def __str__(self) -> str:
        beside = [f"with no training: {self.untrained}"] if self.untrained else []
        lines = [self.message, *self.evaluations, *beside, f"report: {self.report}"]
        return "\n".join(map(str, lines))


@stage
def run(
    run: Run,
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
    unit: options.Unit = None,
    parts: options.Parts = None,
) -> RunSummary:
    """Render, train if there are labels, embed, index and evaluate."""
    recipe = resolve_recipe(run, preset, config, seed)
    entry, listing = open_catalog(
        run, source, catalog, up, labels, confirm, multimodal, unit, parts
    )
    prepare_encoder(run, recipe.encoder)
    teachers = photos and ingest_photos(run, photos, True, entry.catalog, confirm)
    ingest(run, replace(entry, train=True), recipe.render, listing, confirm)
    release = publish_and_retrain(run, recipe, workers)
    model, shapes = (
        open_model(run.store, release.model),
        readable_shapes(run.store, [entry.catalog]),
    )
    evaluations, untrained = _score(run, model, shapes, teachers)
    report = refresh_report(run)
    message = counted(release.shapes, f"shape[s] [is|are] searchable with model {release.model}")
    summary = vars(run.summary(message, entry.catalog, release.model))
    return RunSummary(**summary, evaluations=evaluations, report=report, untrained=untrained)


def publish_and_retrain(run: Run, recipe: Recipe, workers: int | None) -> Release:
    """The shapes come first, so that a training that fails or is killed holds none of them up."""
    publish_shapes(run, recipe)
    refresh_neighbours(run)
    retrain(run, recipe, workers)
    refresh_neighbours(run)
    return require_release(run.store)


def _score(
    run: Run, model: StoredModel, shapes: pa.Table, photo_catalog: str | None
) -> tuple[tuple[Evaluation, ...], Evaluation | None]:
    """Whatever the labels allow, and the untrained model's score beside a trained one's."""
    split = default_split(shapes, lineage.training_catalogs(run.store, model))
    gallery, evaluations, untrained = in_split(shapes, split), [], None
    sizes = Counter(gallery["label"].to_pylist())
    protocol = "modelnet" if which_modelnet(sizes) else FAIR_PROTOCOL
    if max(sizes.values(), default=0) > 1:
        evaluations += [score_shapes(run, model, shapes, split, protocol, "plain")]
        evaluations += [score_shapes(run, model, shapes, split, protocol)]
        if model.spec.head:
            baseline = untrained_model(run, model.recipe)
            untrained = score_shapes(run, baseline, shapes, split, protocol)
    if photo_catalog and len(gallery) >= protocol_named("mi3dor").smallest_gallery:
        photos = readable_shapes(run.store, [photo_catalog])
        if any(labels_as_spelt_in(gallery, in_split(photos, "test"))):
            evaluations += [score_photos(run, model, shapes, None, "mi3dor", photos)]
    return tuple(evaluations), untrained


if __name__ == "__main__":
    run_as_script(run)
