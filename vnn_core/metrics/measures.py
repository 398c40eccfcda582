"""Formulas that protocols share. `ranks` holds the ascending ranks, from 1, of a query's hits."""

from functools import lru_cache

import numpy as np


def hits_within(ranks: np.ndarray, depth: int) -> int:
    return int(ranks.searchsorted(depth, side="right"))


def precisions(ranks: np.ndarray) -> np.ndarray:
    """The precision at each hit."""
    return np.arange(1, len(ranks) + 1) / ranks


def discounts(ranks: np.ndarray) -> np.ndarray:
    """The weights of PSB, SHREC and MI3DOR: 1 / log2(rank), and 1 for the first."""
    return 1 / np.log2(np.maximum(ranks, 2))


@lru_cache(maxsize=1024)
def ideal_dcg(hits: int) -> float:
    return float(discounts(np.arange(1, hits + 1)).sum())


def nmrr(ranks: np.ndarray, largest_class: int) -> float:
    """MI3DOR's normalised retrieval rank: a hit past the class's size counts as a miss."""
    size = len(ranks)
    penalty = min(4 * size, 2 * largest_class) + 1
    best = (size + 1) / 2
    return float((np.where(ranks <= size, ranks, penalty).mean() - best) / (penalty - best))
