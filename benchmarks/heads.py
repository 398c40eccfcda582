"""Train and score the default head on features in memory."""

from collections.abc import Iterator

import numpy as np

from vnn_core.metrics.scoring import score
from vnn_core.models.presets import load_recipe
from vnn_core.training.trainer import Trainer

RECIPE = load_recipe()


def trainer_epochs(
    features: np.ndarray, labels: np.ndarray, seed: int = 0, device: str = "cpu"
) -> Iterator[Trainer]:
    """The default recipe as a training worker runs it. The shapes must be in random order."""
    config = RECIPE.train.model_copy(update={"seed": seed})
    spec = RECIPE.model_spec([str(label) for label in range(labels.max() + 1)])
    trainer, rng = (
        Trainer(spec, config, features[:1024], len(features), device),
        np.random.default_rng(seed),
    )
    for _ in range(config.epochs_for(len(features))):
        batches = np.array_split(
            rng.permutation(len(features)), config.steps_per_epoch(len(features))
        )
        trainer.train_epoch((features[rows], labels[rows]) for rows in batches)
        yield trainer


def mean_average_precision(vectors: np.ndarray, labels: list) -> float:
    return score("modelnet", lambda rows: -vectors[rows] @ vectors.T, labels, labels).metrics["mAP"]
