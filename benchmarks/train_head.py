"""CPU time to train the n-gram head to a validation mAP, beside a plain fp32 PyTorch loop.

python -m benchmarks.train_head FEATURES.npy LABELS.npy

The features (N, V, D) and integer labels (N,) are those of training shapes; a tenth is held out.
The goal is the best mAP that both contenders reach.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn

from vnn_core.metrics.scoring import score
from vnn_core.models.aggregators import attend
from vnn_core.models.presets import load_recipe
from vnn_core.models.statistics import unit
from vnn_core.training.trainer import Trainer

Epochs = Iterator[nn.Module]  # After each epoch, a module that gives descriptors and logits.
BATCH = 64


class PlainHead(nn.Module):
    """The paper's head on standardised features, with one convolution for each n-gram size."""

    def __init__(self, features: torch.Tensor, classes: int) -> None:
        super().__init__()
        self.mean, self.std = features.mean((0, 1)), features.std((0, 1)) + 1e-6
        self.units = nn.ModuleList(nn.Conv1d(features.shape[2], 512, n) for n in (3, 5, 7))
        self.reduce, self.classify = nn.Linear(3 * 512, 512), nn.Linear(512, classes)

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        views = ((features - self.mean) / self.std).mT
        pooled = [nn.functional.layer_norm(attend(conv(views).mT), [512]) for conv in self.units]
        descriptors = self.reduce(torch.cat(pooled, 1)).relu()
        return descriptors, self.classify(descriptors)


def plain(features: np.ndarray, labels: np.ndarray, epochs: int) -> Epochs:
    inputs, targets = torch.tensor(features).float(), torch.tensor(labels).long()
    head = PlainHead(inputs, int(labels.max()) + 1)
    optimiser = torch.optim.AdamW(head.parameters(), 1e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    for _ in range(epochs):
        for rows in torch.randperm(len(inputs)).split(BATCH):
            logits = head(inputs[rows])[1]
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits, targets[rows], label_smoothing=0.1).backward()
            optimiser.step()
        schedule.step()
        yield head


def ours(features: np.ndarray, labels: np.ndarray, epochs: int) -> Epochs:
    recipe = load_recipe(overrides={"train": {"epochs": epochs, "batch_size": BATCH}})
    spec = recipe.model_spec([str(label) for label in range(labels.max() + 1)])
    trainer = Trainer(spec, recipe.train, features[:1024], len(features))
    for _ in range(recipe.train.epochs_for(len(features))):
        batches = (rows.numpy() for rows in torch.randperm(len(features)).split(BATCH))
        trainer.train_epoch((features[rows], labels[rows]) for rows in batches)
        yield trainer.learner.head


def curve(epochs: Epochs, features: np.ndarray, labels: list[int]) -> list[tuple[float, float]]:
    """Seconds of training so far, and mAP, after each epoch."""
    points, spent, start = [], 0.0, time.process_time()
    for head in epochs:
        spent += time.process_time() - start
        with torch.no_grad():
            found = unit(head.eval()(torch.tensor(features).float())[0].numpy())
        distances = -found @ found.T
        points.append(
            (spent, score("modelnet", distances.__getitem__, labels, labels).metrics["mAP"])
        )
        start = time.process_time()
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--epochs", type=int, default=load_recipe().train.epochs)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    features, labels = np.load(options.features), np.load(options.labels)
    held, used = np.split(np.random.default_rng(0).permutation(len(labels)), [len(labels) // 10])
    curves = {
        name: curve(
            train(features[used], labels[used], options.epochs),
            features[held],
            labels[held].tolist(),
        )
        for name, train in (("vnn", ours), ("plain fp32", plain))
    }
    goal = min(max(found for _, found in points) for points in curves.values())
    print(f"{len(used)} training and {len(held)} validation shapes, one thread, CPU time")
    for name, points in curves.items():
        needed = next(spent for spent, found in points if found >= goal)
        total, last = points[-1]
        print(f"{name:11}{needed:6.1f} s to mAP {goal:.3f}; ends at {last:.3f} after {total:.1f} s")


if __name__ == "__main__":
    main()
