"""First tier on the true classes, with the model that the gate chooses after poor labellings.

python -m benchmarks.gate STORE [--seeds 5] [--labelling NAME]...

The store gives true classes and cached features. The catalogs are the whole store, and for each
seed 15 of its classes with 8 shapes each. Exits 1 if search falls over 0.01 below the untrained.
"""

import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing import get_context
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import typer
from numpy.random import Generator

from vnn_core.catalogs.splits import assign_splits, is_validation
from vnn_core.gate.folds import STATISTICS_SAMPLE, Fold, Retraining, train_fold
from vnn_core.models.blending import search_vectors
from vnn_core.models.model import Model
from vnn_core.models.presets import load_recipe
from vnn_core.store.arrays import features_of
from vnn_core.store.keys import features_partition
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store

if TYPE_CHECKING:
    from vnn_core.gate.verdicts import Contestant

RECIPE = load_recipe()
CLASSES, PER_CLASS, SELLERS = 15, 8, 3
ALLOWED_LOSS = 0.01


class Catalog(NamedTuple):
    features: np.ndarray
    classes: np.ndarray
    hashes: np.ndarray
    splits: np.ndarray


def read_catalog(uri: str) -> Catalog:
    """Each distinct shape, by key. A store with no test split gets the cut by content."""
    store = Store.open(uri)
    shapes = {row["key"]: row for row in readable_shapes(store).to_pylist()}
    keys = sorted(shapes)
    classes, hashes, splits = (
        [shapes[key][column] for key in keys] for column in ("label", "content_hash", "split")
    )
    if "test" not in splits:
        splits = assign_splits(hashes, [None] * len(keys))
    features = features_of(store, features_partition(RECIPE.render, RECIPE.encoder), keys)
    numbers = np.unique(classes, return_inverse=True)[1]
    return Catalog(features, numbers, np.array(hashes), np.array(splits))


def subset(catalog: Catalog, rng: Generator) -> Catalog:
    large = np.flatnonzero(np.bincount(catalog.classes) >= PER_CLASS)
    members = [np.flatnonzero(catalog.classes == c) for c in rng.permutation(large)[:CLASSES]]
    rows = np.sort(np.concatenate([rng.permutation(rows)[:PER_CLASS] for rows in members]))
    return Catalog(*(column[rows] for column in catalog))


def sparse(classes: np.ndarray, rng: Generator) -> np.ndarray:
    kept = [rng.permutation(np.flatnonzero(classes == c))[:2] for c in np.unique(classes)]
    return np.where(np.isin(np.arange(len(classes)), np.concatenate(kept)), classes, -1)


def sellers(loyalty: float) -> Callable[[np.ndarray, Generator], np.ndarray]:
    """Each class has its own seller, who gets this share of it. The rest goes to any seller."""

    def labelling(classes: np.ndarray, rng: Generator) -> np.ndarray:
        present, places = np.unique(classes, return_inverse=True)
        own = (rng.permutation(len(present)) % SELLERS)[places]
        return np.where(rng.random(len(own)) < loyalty, own, rng.integers(SELLERS, size=len(own)))

    return labelling


def two_classes(classes: np.ndarray, rng: Generator) -> np.ndarray:
    return np.where(np.isin(classes, rng.permutation(np.unique(classes))[:2]), classes, -1)


# Each gives a label's number for each shape, or -1 for none.
LABELLINGS: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "sparse": sparse,
    "random": lambda classes, rng: rng.permutation(classes),
    "sellers": sellers(0),
    "loyal-sellers": sellers(0.8),
    "sole-sellers": sellers(1),
    "two-classes": two_classes,
    "true": lambda classes, rng: classes,
}


def trained(catalog: Catalog, labels: list[str | None], pool: Executor) -> "Contestant":
    from vnn_core.gate.verdicts import Contestant

    features = catalog.features
    rows = [row for row, label in enumerate(labels) if label]
    rows = [row for row in rows if not is_validation(catalog.hashes[row])]
    names, numbers = np.unique([str(labels[row]) for row in rows], return_inverse=True)
    classes = names.tolist()
    [scores] = pool.map(train_fold, [Fold(RECIPE, classes, features[rows], numbers, features)])
    model = Model.trained(RECIPE.model_spec(), features[rows[:STATISTICS_SAMPLE]], {})
    vectors = search_vectors(model.statistics, model.describe(features)["general"], scores)
    retraining = Retraining(RECIPE, classes, features.__getitem__, pool.map)
    return Contestant(vectors.__getitem__, RECIPE.ranking, rows, retraining=retraining)


def run(name: str, catalog: Catalog, labellings: list[str], seed: int, pool: Executor) -> float:
    """Print a line for each labelling, and return the worst loss."""
    # Imported here, so that the processes that train load no FAISS.
    from vnn_core.gate.evidence import first_tier, search
    from vnn_core.gate.verdicts import Contestant, judge, label_problem

    def true_tier(model: Contestant) -> float:
        results = search(model.vectors(np.arange(len(catalog.classes))), model.ranking)
        return first_tier(results, catalog.classes, catalog.classes >= 0)

    model = Model.untrained(RECIPE.model_spec(), catalog.features[:STATISTICS_SAMPLE])
    untrained = Contestant(model.describe(catalog.features)["search"].__getitem__, RECIPE.ranking)
    base, worst = true_tier(untrained), 0.0
    for labelling in labellings:
        given = LABELLINGS[labelling](catalog.classes, np.random.default_rng([seed, 1]))
        labels = [str(n) if n >= 0 else None for n in np.where(catalog.splits == "test", -1, given)]
        candidate = None if label_problem(labels, untrained) else trained(catalog, labels, pool)
        started = time.monotonic()
        verdict = judge(labels, untrained, candidate=candidate)
        seconds = time.monotonic() - started
        ungated = true_tier(candidate) if candidate else np.nan
        served = ungated if verdict.winner == "candidate" else base
        worst = max(worst, base - served)
        trial = f"candidate {ungated:.3f}" if candidate else "no candidate"
        print(
            f"{name:8}{labelling:14}untrained {base:.3f}, {trial}, "
            f"served {served:.3f}; judged in {seconds:.0f} s: {verdict.reason}",
            flush=True,
        )
    return worst


def main(
    store: str, seeds: int = 5, whole: bool = True, labelling: list[str] | None = None
) -> None:
    catalog, names = read_catalog(store), labelling or list(LABELLINGS)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        losses = [run("whole", catalog, names, 0, pool)] if whole else []
        for seed in range(seeds):
            part = subset(catalog, np.random.default_rng(seed))
            losses.append(run(f"seed {seed}", part, names, seed, pool))
    print(f"the worst loss of first tier is {max(losses):.3f}")
    raise typer.Exit(max(losses) > ALLOWED_LOSS)


if __name__ == "__main__":
    typer.run(main)
