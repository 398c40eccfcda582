"""Re-ranking of the index's best matches, shared by search and evaluation."""

import numpy as np

from vnn_core.models.blending import in_context
from vnn_core.models.config import RankingConfig
from vnn_core.models.statistics import unit

CENTRING = 0.5  # How much of what the shortlist has in common is taken out before linking it.


def rerank(query: np.ndarray, shortlist: np.ndarray, config: RankingConfig) -> np.ndarray:
    """A score for each of the shortlist's unit vectors (K, D), which come best first.

    Shapes in the query's cluster move closer to it. A copy of the query scores 1, and no score
    is below the last plain dot product, so what follows the shortlist still scores lower.
    """
    plain = shortlist @ query
    if not config.diffusion or len(shortlist) < 3:
        return plain
    vectors = in_context(np.vstack([query, shortlist]))
    distances = np.maximum(1 - (vectors[1:] @ vectors[0]).astype(np.float64), 1e-7)
    distances *= np.clip((1 - plain.min()) / distances.max(), 1e-7, 1)
    reach = _reach(vectors[1:], config.diffusion)
    # The query stands where its nearest shapes do; if one is a copy of it, on that one alone.
    overlap = reach @ unit((distances.min() / distances) ** 4 @ reach)
    # The floor keeps a copy ahead of shapes that merely share its cluster.
    return 1 - distances * (0.01 + 0.99 * np.square(1 - overlap.clip(0, 1)))


def _reach(vectors: np.ndarray, persistence: float) -> np.ndarray:
    """For each shape, a unit vector of where a random walk among mutual neighbours takes it."""
    centred = unit(vectors - CENTRING * vectors.mean(0))
    likeness = centred @ centred.T
    np.fill_diagonal(likeness, -2)
    nearness = 1 / (1 + np.argsort(np.argsort(-likeness, kind="stable")))
    links = (np.square(likeness.clip(0)) + 1e-6) * nearness * nearness.T
    scale = links.sum(1) ** -0.5
    return unit(np.linalg.inv(np.eye(len(links)) - persistence * links * scale * scale[:, None]))
