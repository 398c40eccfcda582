"""CPU time to train the n-gram head to a validation mAP, beside a plain fp32 PyTorch loop.

python -m benchmarks.train_head STORE

Both train on the store's cached features. The goal is the best mAP that both reach.
"""

import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
import typer
from torch import Tensor, nn

from benchmarks.peers import PlainHead
from vnn_core.metrics.scoring import score
from vnn_core.models.presets import load_recipe
from vnn_core.models.statistics import unit
from vnn_core.store.arrays import read_features
from vnn_core.store.examples import examples_of
from vnn_core.store.keys import features_partition
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store
from vnn_core.training.trainer import Trainer

RECIPE = load_recipe()
Epochs = Iterator[Callable[[Tensor], Tensor]]  # after each epoch, what gives descriptors
Labelled = tuple[np.ndarray, np.ndarray]


def training_set(uri: str) -> list[Labelled]:
    """The features and class numbers of a store's training shapes, and of its validation shapes."""
    store = Store.open(uri)
    examples = examples_of(readable_shapes(store))
    located = store.features.locate(features_partition(RECIPE.render, RECIPE.encoder))
    return [
        (
            read_features(store, [located[shape.key] for shape in part]),
            np.searchsorted(examples.classes, [shape.label for shape in part]),
        )
        for part in (examples.train, examples.validation)
    ]


def plain(features: np.ndarray, labels: np.ndarray) -> Epochs:
    inputs, targets = torch.tensor(features).float(), torch.tensor(labels)
    mean, std = inputs.mean((0, 1)), inputs.std((0, 1)) + 1e-6
    head = PlainHead(inputs.shape[2], int(labels.max()) + 1, RECIPE.head.sizes)
    inputs = (inputs - mean) / std
    optimiser = torch.optim.AdamW(head.parameters(), 1e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, RECIPE.train.epochs)
    for _ in range(RECIPE.train.epochs):
        for rows in torch.randperm(len(inputs)).split(RECIPE.train.batch_size):
            logits = head(inputs[rows])
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits, targets[rows], label_smoothing=0.1).backward()
            optimiser.step()
        schedule.step()
        yield lambda held_out: head.describe((held_out - mean) / std)


def ours(features: np.ndarray, labels: np.ndarray) -> Epochs:
    """The default recipe as a training worker runs it."""
    config, count, rng = RECIPE.train, len(features), np.random.default_rng(0)
    spec = RECIPE.model_spec([str(label) for label in range(labels.max() + 1)])
    trainer = Trainer(spec, config, features[:1024], count)
    for _ in range(config.epochs_for(count)):
        batches = np.array_split(rng.permutation(count), config.steps_per_epoch(count))
        trainer.train_epoch((features[rows], labels[rows]) for rows in batches)
        yield lambda held_out: trainer.learner.head.eval()(held_out)[0]


def mean_average_precision(vectors: np.ndarray, labels: list) -> float:
    return score("modelnet", lambda rows: -vectors[rows] @ vectors.T, labels, labels).metrics["mAP"]


def curve(epochs: Epochs, features: np.ndarray, labels: np.ndarray) -> list[tuple[float, float]]:
    """Seconds of training so far, and mAP, after each epoch."""
    points, spent, start = [], 0.0, time.process_time()
    for describe in epochs:
        spent += time.process_time() - start
        with torch.no_grad():
            found = unit(describe(torch.tensor(features).float()).numpy())
        points.append((spent, mean_average_precision(found, labels.tolist())))
        start = time.process_time()
    return points


def main(store: str) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    torch.optim.AdamW([nn.Parameter(torch.zeros(1))])  # the first optimiser imports for a second
    used, held = training_set(store)
    curves = {"vnn": curve(ours(*used), *held), "plain fp32": curve(plain(*used), *held)}
    goal = min(max(found for _, found in points) for points in curves.values())
    print(f"{len(used[1])} training and {len(held[1])} validation shapes, one thread, CPU time")
    for name, points in curves.items():
        needed = next(spent for spent, found in points if found >= goal)
        total, last = points[-1]
        print(f"{name:11}{needed:6.1f} s to mAP {goal:.3f}; ends at {last:.3f} after {total:.1f} s")


if __name__ == "__main__":
    typer.run(main)
