"""Test mAP from a store's int8 features, beside the same model with its encoder in fp32.

python -m benchmarks.precision STORE
"""

import argparse

import numpy as np
import pyarrow.compute as pc

from vnn_core.metrics.scoring import score
from vnn_core.models.encoding import ViewEncoder
from vnn_core.retrieval.searcher import Searcher
from vnn_core.store.arrays import read_descriptors, read_views


def mean_average_precision(vectors: np.ndarray, labels: list[str]) -> float:
    return score("modelnet", lambda rows: -vectors[rows] @ vectors.T, labels, labels).metrics["mAP"]


def main(store: str, threads: int | None) -> None:
    current = Searcher(store)
    model, items = current.model, current.index.items
    test = items.filter(pc.equal(items["split"], "test")).to_pydict()
    views = current.store.views.locate(current.release.recipe)
    encode = ViewEncoder(model.spec.encoder, model.encoder_weights, threads, exact=True)
    features = [encode(read_views(current.store, [views[key]])[0]) for key in test["key"]]
    contenders = {
        "fast path": read_descriptors(current.store, current.release.model, "trained", test["key"]),
        "fp32": model.describe(np.stack(features))["trained"],
    }
    for name, vectors in contenders.items():
        figure = mean_average_precision(vectors, test["label"])
        print(f"{name:10} mAP {figure:.4f} on {len(vectors)} test shapes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--threads", type=int)
    main(**vars(parser.parse_args()))
