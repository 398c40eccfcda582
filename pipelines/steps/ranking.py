"""Rank a gallery for many queries, exactly as search ranks it for one."""

from dataclasses import dataclass

import numpy as np

from vnn.pipelines.runtime.runs import progress
from vnn.pipelines.runtime.tasks import map_blocks
from vnn_core.models.config import RankingConfig
from vnn_core.retrieval.vectors import VectorIndex

NEIGHBOURS = 100
QUERIES_PER_TASK = 2048


@dataclass(frozen=True)
class Ranking:
    queries: np.ndarray
    gallery: np.ndarray
    rows: np.ndarray  # each query's best gallery rows, best first
    scores: np.ndarray

    def distances(self, block: slice) -> np.ndarray:
        """For the protocols: the ranked rows in their order, then the rest by plain distance."""
        distances = 1 - self.queries[block] @ self.gallery.T
        rows, scores = self.rows[block], self.scores[block]
        # Steps of a millionth keep the order through ties in the scores.
        ranked = (1 - scores + 1e-6 * np.arange(rows.shape[1])).astype(np.float32)
        np.put_along_axis(distances, rows, np.inf, axis=1)
        distances += np.maximum(0, ranked[:, -1] + 1e-6 - distances.min(axis=1))[:, None]
        np.put_along_axis(distances, rows, ranked, axis=1)
        return distances


def rank(queries: np.ndarray, gallery: np.ndarray, config: RankingConfig | None) -> Ranking:
    """Re-ranked by `config`, or by dot product alone."""
    k = max(NEIGHBOURS, config.shortlist if config else 0)
    seconds, results = search_seconds(len(queries), len(gallery)), []
    blocks = map_blocks(
        _rank_block, queries, gallery, k, config, most=QUERIES_PER_TASK, cpu_seconds=seconds
    )
    with progress("rank", len(queries), "query") as bar:
        for found in blocks:
            results += found
            bar.update(len(found))
    rows, scores = map(np.stack, zip(*results, strict=True))
    return Ranking(queries, gallery, rows, scores)


def search_seconds(queries: int, gallery: int) -> float:
    """Roughly, on one core."""
    return queries * (0.002 + 5e-8 * gallery)


def _rank_block(
    queries: np.ndarray, gallery: np.ndarray, k: int, config: RankingConfig | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    return VectorIndex.exact(gallery).ranked(queries, k, config)
