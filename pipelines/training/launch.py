"""Train one model: on Ray Train's workers or, if that takes only seconds, in the driver."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import numpy as np

from vnn.pipelines.runtime.cluster import (
    connect,
    is_embedded,
    is_quick,
    live,
    own_cpus,
    unmet,
    wait_seconds,
)
from vnn.pipelines.runtime.ray_internals import do_without_api_server
from vnn.pipelines.runtime.runs import Run, progress, say
from vnn_core.errors import VnnError
from vnn_core.models.apart import call_apart
from vnn_core.models.presets import Recipe
from vnn_core.models.train_config import TrainConfig
from vnn_core.store.examples import Examples
from vnn_core.text import counted
from vnn_core.timing import repeating

if TYPE_CHECKING:
    from vnn.pipelines.training.worker import TrainJob

SECONDS_PER_SHAPE = 3e-4  # and epoch, on stored features
RESTARTS = 3
MOST_THREADS = 16
SETTINGS = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process whose signal our loop does not read
}


def run_workers(
    run: Run, model_id: str, recipe: Recipe, examples: Examples, refs: list, workers: int | None
) -> None:
    """One worker by default: whether more are faster depends on the model and on the network."""
    from vnn.pipelines.training.worker import TrainJob, train_here

    store, classes, count = run.store, examples.classes, len(examples.train)
    numbers = {label: number for number, label in enumerate(classes)}
    labels = np.array([numbers[shape.label] for shape in (*examples.train, *examples.validation)])
    checkpoint = store.root / "checkpoints" / f"{model_id}.safetensors"
    job = TrainJob(
        store, model_id, recipe, examples.catalogs, classes, refs, labels, count, checkpoint
    )
    if not workers and is_quick(training_seconds(recipe.train, count)):
        # A head's products are small, and a core's second thread only slows them.
        train = partial(call_apart, train_here, job, min(MOST_THREADS, own_cpus() // 2 or 1))
    else:
        train = partial(_train_on_ray, job, run.id, _scaling(recipe, count, workers or 1))
    say(f"training on {count} shapes of {len(classes)} classes; workers: {workers or 1}")
    with _epoch_progress(run, model_id, recipe.train.epochs_for(count)):
        run.note_device("train", train())
    checkpoint.delete()


def training_seconds(config: TrainConfig, count: int) -> float:
    """Roughly, on one core."""
    return config.epochs_for(count) * count * SECONDS_PER_SHAPE if config.frozen else math.inf


def _train_on_ray(job: "TrainJob", run_id: str, scaling: dict[str, Any]) -> str:
    import ray
    from ray.train import FailureConfig, RunConfig, ScalingConfig
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    from vnn.pipelines.training.setup import OwnRendezvous
    from vnn.pipelines.training.worker import train_on_ray

    gpu, threads = scaling["use_gpu"], scaling["resources_per_worker"]["CPU"]
    workers, checkpoints = scaling["num_workers"], job.checkpoint.parent
    attempt = f"{job.model_id}-{run_id}"
    trainer = DataParallelTrainer(
        train_on_ray,
        train_loop_config={"job": ray.put(job), "threads": threads, "gpu": gpu},
        backend_config=OwnRendezvous(),
        scaling_config=ScalingConfig(**scaling),
        run_config=RunConfig(
            name=attempt,
            storage_path=checkpoints.path,
            storage_filesystem=checkpoints.filesystem,
            failure_config=FailureConfig(max_failures=RESTARTS, controller_failure_limit=RESTARTS),
        ),
    )
    if is_embedded():
        do_without_api_server(trainer)
    patience = {"RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": str(wait_seconds() / (1 + RESTARTS))}
    try:
        with patch.dict(os.environ, SETTINGS | patience):
            device = trainer.fit().return_value
    except ray.train.TrainingFailedError as error:
        resource = "GPU" if gpu else "CPU"
        if isinstance(error, ray.train.ControllerError) and sum(live(resource)) < workers:
            raise unmet(resource, workers) from error
        causes = getattr(error, "worker_failures", {}).values()
        raise VnnError(f"training failed: {next(iter(causes), error)}") from error
    (checkpoints / attempt).delete_folder()
    return device


def _scaling(recipe: Recipe, train_count: int, workers: int) -> dict[str, Any]:
    capacity, batch = connect(), recipe.train.batch_size
    gpu = bool(capacity.most_gpus)
    slots, unit = (capacity.most_gpus, "GPU[s]") if gpu else (capacity.most_cpus, "CPU[s]")
    if workers > slots:
        asked = counted(workers, "training worker[s] [was|were] asked for")
        raise VnnError(f"{asked}, and the cluster can have {counted(slots, unit)}")
    if batch % workers or workers > train_count:
        raise VnnError(
            f"{workers} workers cannot share batches of {min(batch, train_count)} evenly"
        )
    threads = 1 if gpu else min(MOST_THREADS, capacity.cpus_per_node // workers or 1)
    return {"num_workers": workers, "use_gpu": gpu, "resources_per_worker": {"CPU": threads}}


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
