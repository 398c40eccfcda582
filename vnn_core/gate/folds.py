"""Cross-validation: vectors for a model's training shapes, as if it had never seen them.

Only `train_fold` loads torch, and this module loads no FAISS, so folds can run in other processes.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vnn_core.models.blending import fit_familiarity, search_vectors
from vnn_core.models.presets import Recipe
from vnn_core.models.statistics import GENERAL_SIZE, softmax, unit

FOLDS = 2  # Together they cost about one training. More gave the same verdicts.
STATISTICS_SAMPLE = 1024  # shapes, as in training proper


class Fold(NamedTuple):
    recipe: Recipe
    classes: Sequence[str]
    features: np.ndarray  # (N, V, D), to train on
    labels: np.ndarray  # their places in `classes`
    held_out: np.ndarray  # (M, V, D)


def train_fold(fold: Fold) -> np.ndarray:
    """The class scores that a head trained on the fold gives its held-out shapes."""
    import torch

    from vnn_core.training.trainer import Trainer

    config, count = fold.recipe.train, len(fold.labels)
    spec, sample = fold.recipe.model_spec(fold.classes), fold.features[:STATISTICS_SAMPLE]
    trainer = Trainer(spec, config, sample, count)
    for epoch in range(config.epochs_for(count)):
        order = np.random.default_rng([config.seed, epoch]).permutation(count)
        batches = np.split(order, range(config.batch_size, count, config.batch_size))
        trainer.train_epoch((fold.features[rows], fold.labels[rows]) for rows in batches)
    with torch.no_grad():
        _, logits = trainer.learner.head.eval()(torch.tensor(fold.held_out).float())
    return softmax(logits.numpy())


@dataclass(frozen=True)
class Retraining:
    """How to train a model with a frozen encoder again, on some of its shapes."""

    recipe: Recipe
    classes: Sequence[str]  # the model's own
    features: Callable[[np.ndarray], np.ndarray]  # the encoder's (N, V, D), for catalog rows
    map: Callable[[Callable[[Fold], np.ndarray], list[Fold]], Iterable[np.ndarray]] = map

    def unseen(self, rows: np.ndarray, labels: Iterable[str], vectors: np.ndarray) -> np.ndarray:
        """Search vectors of training shapes, each from a head that did not train on it.

        `vectors` are the model's own for these rows. Their general part owes nothing to labels.
        """
        places = {label: place for place, label in enumerate(self.classes)}
        numbers = np.array([places[label] for label in labels])
        dealt = np.argsort(np.argsort(numbers, kind="stable")) % FOLDS
        held = [dealt == fold for fold in np.unique(dealt)]
        features = self.features(rows)
        folds = [
            Fold(self.recipe, self.classes, features[~h], numbers[~h], features[h]) for h in held
        ]
        general = unit(vectors[:, :GENERAL_SIZE])
        parts = [
            search_vectors(fit_familiarity(general[~h]), general[h], scores)
            for h, scores in zip(held, self.map(train_fold, folds), strict=True)
        ]
        return np.vstack(parts)[np.argsort(np.argsort(dealt, kind="stable"))]
