"""Scoring beside a vectorised stable argsort, in CPU seconds; with --memory, the peak of one run.

python -m benchmarks.scoring
python -m benchmarks.scoring --shapes 100000 --memory
"""

import argparse
from functools import partial

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from benchmarks.turns import timed
from vnn_core.metrics.protocols import PROTOCOLS
from vnn_core.metrics.ranking import Distances
from vnn_core.metrics.scoring import score

CLASSES = 40
DIMENSIONS = 16
# Spread within a class, against 1 between classes. Near chance, a whole row must be sorted.
SPREADS = {"good descriptors": 0.45, "descriptors near chance": 5.0}


def make_descriptors(shapes: int, spread: float) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    labels = rng.integers(CLASSES, size=shapes)
    vectors = rng.normal(size=(CLASSES, DIMENSIONS))[labels]
    vectors += rng.normal(scale=spread, size=vectors.shape)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32), labels


def argsort_map(distances: Distances, labels: np.ndarray) -> float:
    """The baseline: mAP alone, from a full stable argsort of each block."""
    ranks, total = np.arange(1, len(labels) + 1), 0.0
    for start in range(0, len(labels), 256):
        rows = slice(start, start + 256)
        hits = labels[np.argsort(distances(rows), axis=1, kind="stable")] == labels[rows, None]
        total += ((hits.cumsum(axis=1) * hits / ranks).sum(axis=1) / hits.sum(axis=1)).sum()
    return total / len(labels)


def headline(protocol: str, distances: Distances, labels: np.ndarray) -> float:
    return score(protocol, distances, labels, labels).metrics[PROTOCOLS[protocol].headline]


def compare(shapes: int) -> None:
    for case, spread in SPREADS.items():
        vectors, labels = make_descriptors(shapes, spread)
        distances = (1 - vectors @ vectors.T).__getitem__
        expected, baseline = timed(partial(argsort_map, distances, labels))
        print(f"{shapes} x {shapes}, {case}\n  {'argsort':15}{baseline:6.2f} s  {expected:.6f}")
        for protocol in PROTOCOLS:
            value, seconds = timed(partial(headline, protocol, distances, labels))
            print(f"  {protocol:15}{seconds:6.2f} s  {value:.6f}  {baseline / seconds:.1f}x")
            if protocol == "modelnet" and abs(value - expected) > 1e-9:
                raise SystemExit("the baseline and the kernel disagree")


def measure_memory(shapes: int) -> None:
    vectors, labels = make_descriptors(shapes, SPREADS["good descriptors"])
    process, peak = psutil.Process(), 0

    def distances(rows: slice) -> np.ndarray:
        nonlocal peak
        block = 1 - vectors[rows] @ vectors.T
        peak = max(peak, process.memory_info().rss)
        return block

    value, seconds = timed(partial(headline, "modelnet", distances, labels))
    print(f"{shapes} x {shapes}: mAP {value:.4f}, {seconds:.1f} s with the distances")
    print(f"largest resident size, sampled at each block: {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=10_000)
    parser.add_argument("--memory", action="store_true")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        (measure_memory if arguments.memory else compare)(arguments.shapes)
