"""Re-ranking of the index's best matches, shared by search and evaluation."""

import numpy as np

from vnn_core.models.config import RankingConfig

__all__ = ["RankingConfig", "rerank"]


def rerank(query: np.ndarray, shortlist: np.ndarray, config: RankingConfig) -> np.ndarray:
    """A score for each of the shortlist's unit vectors (K, D), which come best first."""
    plain = shortlist @ query
    expanded = query + shortlist[: config.neighbours].sum(0)
    return np.maximum(shortlist @ expanded / np.linalg.norm(expanded), plain)
