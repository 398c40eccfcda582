"""What a training worker runs: one of Ray Train's, or the driver itself."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from vnn.pipelines.training.inputs import LocalRows, cut
from vnn_core.hardware import device_name, usable_device
from vnn_core.location import Location
from vnn_core.models.presets import Recipe
from vnn_core.store.arrays import read_features, read_views
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.history import History
from vnn_core.store.parquet import RowRef
from vnn_core.store.registry import save_model
from vnn_core.store.store import Store

if TYPE_CHECKING:
    import torch

CHECKPOINT_SHARE = 0.05  # of the training time
LONGEST_WAIT = 30  # seconds after which the end of an epoch is checkpointed at any cost
FEATURES_SAMPLE, VIEWS_SAMPLE = 1024, 32  # shapes that the model's statistics come from


@dataclass(frozen=True)
class TrainJob:
    store: Store
    model_id: str
    recipe: Recipe
    catalogs: list[str]
    classes: list[str]
    refs: list[RowRef]  # the training shapes, then the validation shapes
    labels: np.ndarray
    train_count: int
    # One atomic file, in place of Ray's checkpoint folders: two jobs may train this model at once.
    checkpoint: Location


def train_on_ray(config: dict[str, Any]) -> str:
    """Returns the name of the device."""
    _import_torch(config["threads"])
    import ray.train
    import torch
    from ray.train.torch import get_device, prepare_model

    from vnn.pipelines.training.setup import join_process_group

    device = get_device() if usable_device(config["gpu"]) == "cuda" else torch.device("cpu")
    context = ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    wrap = partial(prepare_model, move_to_device=device)
    join = partial(join_process_group, rank, workers, device)
    _train(ray.get(config["job"]), device, rank, workers, join, wrap)
    return device_name(config["gpu"])


def train_here(job: TrainJob, threads: int) -> str:
    _import_torch(threads)
    _train(job, "cpu", 0, 1, lambda: None, lambda network: network)
    return device_name(False)


def _import_torch(threads: int) -> None:
    # Threads that spin while they wait make training several times slower on a shared CPU.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import torch

    torch.set_num_threads(threads)


def _train(
    job: TrainJob,
    device: "str | torch.device",
    rank: int,
    workers: int,
    join: Callable[[], None],
    wrap: Callable[[Any], Any],
) -> None:
    from vnn_core.training.trainer import Trainer

    settings = job.recipe.train
    # Before the group forms: its collectives give up on a worker that is minutes behind.
    seen = job.recipe.model_spec().views
    read = read_features if settings.frozen else partial(read_views, views=seen)
    inputs = LocalRows(partial(read, job.store), job.refs)
    join()

    def labelled(rows: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return zip(inputs.batches(rows), (job.labels[batch] for batch in rows), strict=True)

    # Shapes are in the order of their hashes, so the first ones are a random sample.
    sample_size = min(job.train_count, FEATURES_SAMPLE if settings.frozen else VIEWS_SAMPLE)
    [sample] = inputs.batches([np.arange(sample_size)])
    spec = job.recipe.model_spec(job.classes)
    shelf = StoreShelf(job.store.root, writer=True)
    trainer = Trainer(spec, settings, sample, job.train_count, device, wrap, shelf)
    if job.checkpoint.is_file():
        trainer.load_state(job.checkpoint.read_bytes())
    resumed = {"resumed after": trainer.epoch} if trainer.epoch else {}
    history = History(job.store, job.model_id, trainer.epoch)

    held_out = np.arange(job.train_count, len(job.refs))
    validation = cut(held_out[rank::workers], settings.batch_size // workers)
    next_checkpoint, epochs = 0.0, settings.epochs_for(job.train_count)
    while trainer.epoch < epochs:
        order = np.random.default_rng([settings.seed, trainer.epoch]).permutation(job.train_count)
        trained = trainer.train_epoch(
            labelled(worker_batches(order, settings.batch_size, rank, workers))
        )
        validated = trainer.validate(labelled(validation))
        history.add(trainer.epoch, trained | resumed, validated)
        started = time.monotonic()
        if rank == 0 and trainer.epoch < epochs and started >= next_checkpoint:
            history.publish()
            job.checkpoint.write_bytes(trainer.state_bytes())
            next_checkpoint = started + min(
                LONGEST_WAIT, (time.monotonic() - started) / CHECKPOINT_SHARE
            )

    if rank == 0:
        history.publish()
        facts = {"catalogs": job.catalogs, "shapes": job.train_count, "classes": len(job.classes)}
        model = trainer.model()
        save_model(job.store, job.model_id, model, job.recipe, **facts)
        model.prepare()  # while torch is loaded


def worker_batches(order: np.ndarray, size: int, rank: int, workers: int) -> list[np.ndarray]:
    """One worker's equal share of each global batch. A last batch is cut to divide evenly."""
    usable = order[: len(order) - len(order) % workers]
    return [batch[rank::workers] for batch in cut(usable, size)]
