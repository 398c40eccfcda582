"""Train one model on Ray Train's workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from vnn.pipelines.runtime.cluster import connect
from vnn.pipelines.runtime.runs import Run, progress, say
from vnn_core.errors import VnnError
from vnn_core.models.presets import Recipe
from vnn_core.store.examples import Examples
from vnn_core.timing import repeating

RESTARTS = 3
MOST_THREADS = 16


def run_workers(
    run: Run, model_id: str, recipe: Recipe, examples: Examples, refs: list, workers: int | None
) -> None:
    scaling = _scaling(recipe, len(examples.train), workers)
    import ray
    from ray.train import FailureConfig, RunConfig, ScalingConfig

    from vnn.pipelines.training.setup import OwnRendezvous, RayTrainer
    from vnn.pipelines.training.worker import TrainJob, train_loop

    store, classes, count = run.store, examples.classes, len(examples.train)
    numbers = {label: number for number, label in enumerate(classes)}
    labels = np.array([numbers[shape.label] for shape in (*examples.train, *examples.validation)])
    checkpoints = store.root / "checkpoints"
    checkpoint, attempt = checkpoints / f"{model_id}.safetensors", f"{model_id}-{run.id}"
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
        with _epoch_progress(run, model_id, recipe.train.epochs_for(count)):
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
def _epoch_progress(run: Run, model_id: str, epochs: int) -> Iterator[None]:
    """Follow the metrics that the workers publish."""
    table = run.store.epochs

    def update() -> None:
        rows = table.rows(model_id)
        bar.set_postfix({row["metric"]: row["value"] for row in rows}, refresh=False)
        bar.update(max((row["epoch"] for row in rows), default=0) - bar.n)

    with progress("train", epochs, "epoch") as bar:
        with repeating(update, 2):
            yield
        update()
