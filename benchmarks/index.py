"""The approximate index beside FAISS's flat one: recall@10, and CPU time on one thread.

python -m benchmarks.index
"""

import faiss
import numpy as np
import typer
from threadpoolctl import threadpool_limits

from benchmarks.turns import timed
from vnn_core.retrieval.vectors import VectorIndex

WIDTH, K = 512, 10
CLUSTERS = 1000
SPREAD = 1.5  # of a cluster, against that of the centres
QUERIES, SINGLE_FLAT_QUERIES = 1000, 20
LEAST_RECALL, LEAST_SPEED_UP = 0.95, 10


def clustered_descriptors(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors and their clusters, which overlap: each is wider than the cloud of centres.

    As within ModelNet10's classes, the i-th axis has variance 1/i. Cluster sizes are log-normal.
    """
    rng = np.random.default_rng(seed)
    scales = np.arange(1, WIDTH + 1, dtype=np.float32) ** -0.5
    centres, weights = (
        rng.standard_normal((CLUSTERS, WIDTH), np.float32),
        rng.lognormal(size=CLUSTERS),
    )
    labels = rng.choice(CLUSTERS, count, p=weights / weights.sum())
    vectors = rng.standard_normal((count, WIDTH), np.float32)
    for start in range(0, count, 4096):
        block = vectors[start : start + 4096]
        block *= SPREAD
        block += centres[labels[start : start + 4096]]
        block *= scales
    faiss.normalize_L2(vectors)
    return vectors, labels


def recall(found: list[tuple[np.ndarray, np.ndarray]], exact: np.ndarray) -> float:
    pairs = zip(found, exact, strict=True)
    return float(np.mean([np.isin(truth, rows).mean() for (rows, _), truth in pairs]))


def main(count: int = 1_000_000, seed: int = 0) -> None:
    everything, labels = clustered_descriptors(count + QUERIES, seed)
    vectors, queries = everything[:count], everything[count:]  # the index never sees the queries
    index, seconds = timed(lambda: VectorIndex.build(vectors))
    print(f"{count} x {WIDTH}: built in {seconds:.0f} s")
    flat = faiss.IndexFlatIP(WIDTH)
    flat.add(vectors)
    exact, flat_batch = timed(lambda: flat.search(queries, K)[1])
    _, flat_single = timed(lambda: [flat.search(q[None], K) for q in queries[:SINGLE_FLAT_QUERIES]])
    foreign = np.mean(labels[exact] != labels[count:, None])
    print(f"overlap: {foreign:.1%} of the true neighbours belong to another cluster")

    found, batch = timed(lambda: index.nearest(queries, K))
    _, single = timed(lambda: [index.nearest(query[None], K) for query in queries])
    print(f"recall@{K} over {QUERIES} queries: {recall(found, exact):.4f}")
    cases = {
        "one query at a time": (single / QUERIES, flat_single / SINGLE_FLAT_QUERIES),
        f"{QUERIES} queries at once": (batch / QUERIES, flat_batch / QUERIES),
    }
    for case, (ours, theirs) in cases.items():
        print(f"{case}: {ours * 1e3:.2f} ms each, flat {theirs * 1e3:.1f} ms: {theirs / ours:.1f}x")
    slowest = min(theirs / ours for ours, theirs in cases.values())
    if recall(found, exact) < LEAST_RECALL or slowest < LEAST_SPEED_UP:
        raise SystemExit(f"wanted: recall {LEAST_RECALL} at {LEAST_SPEED_UP}x")


if __name__ == "__main__":
    with threadpool_limits(1):
        typer.run(main)
