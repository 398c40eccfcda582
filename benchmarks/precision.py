"""Retrieval from each fast path's features, beside that from timm's in fp32. Needs no Ray.

python -m benchmarks.precision MODELNET10 PSB_TRAIN [--device cuda]

Each encoder gets its own heads and statistics. Then queries from each are put to each other's.
"""

from collections.abc import Callable
from itertools import permutations

import numpy as np
import typer

from benchmarks.heads import RECIPE, mean_average_precision, trainer_epochs
from benchmarks.peers import timm_encoder
from benchmarks.samples import sample_views
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.metrics.scoring import score
from vnn_core.models.encoding import ViewEncoder
from vnn_core.models.model import Model
from vnn_core.retrieval.ranking import rerank

SHAPES_AT_ONCE = 256


def features_of(encode: Callable[[np.ndarray], np.ndarray], views: np.ndarray) -> np.ndarray:
    views = views[:, RECIPE.model_spec().views]
    parts = np.array_split(views, -(-len(views) // SHAPES_AT_ONCE))
    features = np.concatenate([encode(part.reshape(-1, *part.shape[2:])) for part in parts])
    return features.reshape(*views.shape[:2], -1).astype(np.float16)


def trained_map(features: np.ndarray, records: list[ShapeRecord], seed: int, device: str) -> float:
    """Of the plain descriptor of a head that is trained on the other shapes."""
    _, labels = np.unique([record.label for record in records], return_inverse=True)
    tested = np.array([record.split == "test" for record in records])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~tested))
    *_, trainer = trainer_epochs(features[rows], labels[rows], seed, device)
    vectors = trainer.model().describe(features[tested])["trained"]
    return mean_average_precision(vectors, labels[tested].tolist())


def untrained_search(queries: np.ndarray, catalog: np.ndarray) -> np.ndarray:
    """Distances as search gives them."""
    model = Model.untrained(RECIPE.model_spec(), catalog)
    asked, stored = (model.describe(side)["search"] for side in (queries, catalog))
    scores, ranking = (asked @ stored.T).astype(np.float64), model.spec.ranking
    for query, row in zip(asked, scores, strict=True):
        best = np.argsort(-row, kind="stable")[: ranking.shortlist]
        row[best] = rerank(query, stored[best], ranking)
    return 1 - scores


def main(modelnet: str, psb: str, device: str = "cpu", seeds: int = 5) -> None:
    config = RECIPE.encoder
    encoders = {"timm fp32": timm_encoder(config, device)}
    encoders |= {f"vnn, {name}": ViewEncoder(config, device=name) for name in {"cpu", device}}
    (views, records), (psb_views, psb_records) = sample_views(modelnet), sample_views(psb, up="y")
    labels, catalogs = [record.label for record in psb_records], {}

    def first_tier(distances: np.ndarray) -> float:
        return score("psb", distances.__getitem__, labels, labels).metrics["FT"]

    for name, encode in encoders.items():
        features, catalogs[name] = features_of(encode, views), features_of(encode, psb_views)
        maps = [100 * trained_map(features, records, seed, device) for seed in range(seeds)]
        tier = first_tier(untrained_search(catalogs[name], catalogs[name]))
        print(
            f"{name:10} ModelNet10 mAP {np.mean(maps):.2f}, sd {np.std(maps):.2f}; PSB {tier:.4f}"
        )
    for asker, holder in permutations(list(encoders)[1:], 2):
        distances = untrained_search(catalogs[asker], catalogs[holder])
        found = (distances.argmin(1) == np.arange(len(labels))).sum()
        print(f"{asker} asks {holder}: {found} of {len(labels)} first; {first_tier(distances):.4f}")


if __name__ == "__main__":
    typer.run(main)
