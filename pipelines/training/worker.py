"""What each Ray Train worker runs."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import ray
import ray.train

from vnn.pipelines.training.inputs import CachedFeatures, StreamedViews
from vnn.pipelines.training.setup import join_process_group
from vnn_core.location import Location
from vnn_core.models.presets import Recipe
from vnn_core.store.encoders import StoreShelf
from vnn_core.store.history import History
from vnn_core.store.parquet import RowRef
from vnn_core.store.registry import save_model
from vnn_core.store.store import Store

CHECKPOINT_SHARE = 0.05  # of the training time
LONGEST_WAIT = 30  # seconds after which the end of an epoch is checkpointed at any cost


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


def train_loop(config: dict[str, Any]) -> None:
    # Threads that spin while they wait make training several times slower on a shared CPU.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import torch
    from ray.train.torch import get_device, prepare_model

    from vnn_core.training.trainer import Trainer

    job: TrainJob = ray.get(config["job"])
    settings, context, device = job.recipe.train, ray.train.get_context(), get_device()
    rank, workers = context.get_world_rank(), context.get_world_size()
    torch.set_num_threads(config["threads"])
    join_process_group(rank, workers, device)
    inputs = (CachedFeatures if settings.frozen else StreamedViews)(job.store, job.refs)

    def labelled(rows: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return zip(inputs.batches(rows), (job.labels[batch] for batch in rows), strict=True)

    # Shapes are in the order of their hashes, so the first ones are a random sample.
    [sample] = inputs.batches([np.arange(min(job.train_count, inputs.sample_size))])
    spec = job.recipe.model_spec(job.classes)
    shelf = StoreShelf(job.store.root, writer=True)
    trainer = Trainer(spec, settings, sample, job.train_count, device, prepare_model, shelf)
    if job.checkpoint.is_file():
        trainer.load_state(job.checkpoint.read_bytes())
    resumed = {"resumed after": trainer.epoch} if trainer.epoch else {}
    history = History(job.store, job.model_id, trainer.epoch)

    validation = _cut(np.arange(job.train_count, len(job.refs)), settings.batch_size // workers)
    next_checkpoint, epochs = 0.0, settings.epochs_for(job.train_count)
    while trainer.epoch < epochs:
        order = np.random.default_rng([settings.seed, trainer.epoch]).permutation(job.train_count)
        trained = trainer.train_epoch(
            labelled(worker_batches(order, settings.batch_size, rank, workers))
        )
        validated = trainer.validate(labelled(validation)) if rank == 0 else {}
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
    return [batch[rank::workers] for batch in _cut(usable, size)]


def _cut(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
