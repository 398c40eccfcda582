#!/usr/bin/env python
"""Stage: train a View N-gram Network on the store's labelled shapes, and use it if it is better."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from vnn.pipelines import options
from vnn.pipelines.cluster import connect
from vnn.pipelines.command import run_as_script
from vnn.pipelines.embedder import embed_keys
from vnn.pipelines.promotion import judge
from vnn.pipelines.recipes import resolve_recipe
from vnn.pipelines.release import rendered_shapes
from vnn.pipelines.runs import Summary, current_run, progress, say, stage
from vnn.pipelines.view_groups import with_view_groups
from vnn_core.errors import VnnError
from vnn_core.models.presets import Recipe
from vnn_core.settings import fingerprint
from vnn_core.store.catalogs import choose_catalog, read_catalogs
from vnn_core.store.examples import Examples, examples_of
from vnn_core.store.keys import features_partition, views_partition
from vnn_core.store.registry import model_row
from vnn_core.timing import repeating

RESTARTS = 3
MOST_THREADS = 16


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
        located = run.store.views.locate(views_partition(recipe.render))
    with run.phase("train"):
        _run_workers(model_id, recipe, examples, [located[key] for key in keys], workers)
    run.counts.update(trained=len(examples.train), validated=len(examples.validation))
    return model_id


def _run_workers(
    model_id: str, recipe: Recipe, examples: Examples, refs: list, workers: int | None
) -> None:
    scaling = _scaling(recipe, len(examples.train), workers)
    import ray
    from ray.train import FailureConfig, RunConfig, ScalingConfig

    from vnn.pipelines.train_setup import OwnRendezvous, RayTrainer
    from vnn.pipelines.train_worker import TrainJob, train_loop

    store, classes, count = current_run().store, examples.classes, len(examples.train)
    numbers = {label: number for number, label in enumerate(classes)}
    labels = np.array([numbers[shape.label] for shape in (*examples.train, *examples.validation)])
    checkpoints = store.root / "checkpoints"
    checkpoint, attempt = checkpoints / f"{model_id}.safetensors", f"{model_id}-{current_run().id}"
    job = TrainJob(
        store, model_id, recipe, examples.catalogs, classes, refs, labels, count, checkpoint
    )
    trainer = RayTrainer(
        train_loop,
        train_loop_config={"job": ray.put(job), "threads": scaling["resources_per_worker"]["CPU"]},
        backend_config=OwnRendezvous(),
        scaling_config=ScalingConfig(**scaling),
        run_config=RunConfig(
            name=attempt,
            storage_path=checkpoints.path,
            storage_filesystem=checkpoints.filesystem,
            failure_config=FailureConfig(max_failures=RESTARTS),
        ),
    )
    say(f"training on {count} shapes of {len(classes)} classes; workers: {scaling['num_workers']}")
    try:
        with _epoch_progress(model_id, recipe.train.epochs_for(count)):
            trainer.fit()
    except ray.train.TrainingFailedError as error:
        causes = getattr(error, "worker_failures", {}).values()
        raise VnnError(f"training failed: {next(iter(causes), error)}") from error
    (checkpoints / attempt).delete_folder()
    checkpoint.delete()


def _scaling(recipe: Recipe, train_count: int, workers: int | None) -> dict[str, Any]:
    """One worker trains a head fastest. Fine-tuning takes as many GPUs as divide the batch."""
    capacity, batch = connect(), recipe.train.batch_size
    slots, unit = (capacity.gpus, "GPUs") if capacity.gpus else (capacity.cpus, "CPUs")
    if workers is None:
        most = 1 if recipe.train.frozen else min(max(1, capacity.gpus), train_count)
        workers = max(count for count in range(1, most + 1) if batch % count == 0)
    if workers > slots:
        raise VnnError(
            f"{workers} training workers were asked for, and the cluster has {slots} {unit}"
        )
    if batch % workers or workers > train_count:
        raise VnnError(
            f"{workers} workers cannot share batches of {min(batch, train_count)} evenly"
        )
    threads = 1 if capacity.gpus else min(MOST_THREADS, capacity.cpus_per_node // workers or 1)
    return {
        "num_workers": workers,
        "use_gpu": bool(capacity.gpus),
        "resources_per_worker": {"CPU": threads},
    }


@contextmanager
def _epoch_progress(model_id: str, epochs: int) -> Iterator[None]:
    """Follow the metrics that the workers publish."""
    table = current_run().store.epochs

    def update() -> None:
        rows = table.rows(model_id)
        bar.set_postfix({row["metric"]: row["value"] for row in rows}, refresh=False)
        bar.update(max((row["epoch"] for row in rows), default=0) - bar.n)

    with progress("train", epochs, "epoch") as bar:
        with repeating(update, 2):
            yield
        update()


if __name__ == "__main__":
    run_as_script(train)
