"""Catalogs of synthetic features, and contestants that are really trained on them."""

import numpy as np

from vnn_core.gate import evidence
from vnn_core.gate.folds import Fold, Retraining, train_fold
from vnn_core.gate.verdicts import Contestant
from vnn_core.models.blending import search_vectors
from vnn_core.models.model import Model
from vnn_core.models.presets import load_recipe

RECIPE = load_recipe(
    "tiny",
    overrides={
        "head": {"sizes": [3], "descriptor_size": 32},
        "train": {"epochs": 15, "batch_size": 32, "rate": 1e-2, "mixed_precision": False},
    },
)


class Catalog:
    """Shapes differ by class, and by a `style` that has nothing to do with it and can be learnt."""

    def __init__(self, classes=6, per_class=20, style=3, seed=0):
        rng, count = np.random.default_rng(seed), classes * per_class
        self.classes = rng.permutation(count) % classes
        shapes = rng.normal(size=(classes, 32))[self.classes] + 0.4 * rng.normal(size=(count, 32))
        shapes[:, :6] += style * rng.normal(size=(count, 6))
        self.features = (shapes[:, None] + 0.3 * rng.normal(size=(count, 4, 32))).astype("f2")
        self.labels = [str(number) for number in self.classes]
        general = Model.untrained(RECIPE.model_spec(), self.features).describe(self.features)
        self.untrained = Contestant(general["search"].__getitem__, RECIPE.ranking)

    def only(self, *classes):
        return [str(number) if number in classes else None for number in self.classes]

    def trained(self, labels, recipe=RECIPE, held_out=0.1):
        """With its first shapes left for validation."""
        first = int(held_out * len(labels))
        rows = [row for row in range(first, len(labels)) if labels[row]]
        names, numbers = np.unique([labels[row] for row in rows], return_inverse=True)
        classes, features = names.tolist(), self.features
        scores = train_fold(Fold(recipe, classes, features[rows], numbers, features))
        model = Model.trained(recipe.model_spec(), features[rows], {})
        vectors = search_vectors(model.statistics, model.describe(features)["general"], scores)
        retraining = Retraining(recipe, classes, features.__getitem__)
        return Contestant(vectors.__getitem__, recipe.ranking, rows, retraining=retraining)

    def first_tier(self, model):
        """On the true classes."""
        results = evidence.search(model.vectors(np.arange(len(self.classes))), model.ranking)
        return evidence.first_tier(results, self.classes, self.classes >= 0)
