"""Measures of a ranking of sampled shapes, and how much of a measure is noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vnn_core.models.config import RankingConfig
from vnn_core.retrieval.vectors import VectorIndex

GROUPS = 30  # of the jackknife
STANDARD_ERRORS = 2
FIRST_PAGE = 10  # results


class Estimate(NamedTuple):
    value: float
    noise: float

    @property
    def is_gain(self) -> bool:
        return self.value > self.noise

    @property
    def is_loss(self) -> bool:
        return self.value < -self.noise


def estimate(measure: Callable[[np.ndarray], float], judged: np.ndarray) -> Estimate:
    """A measure of the shapes that a mask marks, and its noise by the jackknife.

    A shape is both a query and a result, so queries are not independent: it is left out as both.
    """
    count = min(GROUPS, judged.sum())
    groups = np.cumsum(judged) % max(count, 1)
    values = [measure(judged & (groups != group)) for group in range(count)]
    noise = STANDARD_ERRORS * np.sqrt((count - 1) * np.var(values)) if count > 1 else np.inf
    return Estimate(measure(judged), float(noise))


def search(vectors: np.ndarray, ranking: RankingConfig) -> np.ndarray:
    """For each of N shapes, the N - 1 others in the order that search gives."""
    found = VectorIndex.exact(vectors).ranked(vectors, len(vectors), ranking)
    return np.array([rows[rows != query] for query, (rows, _) in enumerate(found)])


def with_classmates(classes: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The marked shapes, less those that are the only marked one of their class."""
    return marked & (np.bincount(classes, marked)[classes] > 1)


def first_tier(results: np.ndarray, classes: np.ndarray, judged: np.ndarray) -> float:
    """The mean share of a query's R classmates among its first R results. Only the judged count."""
    queries = np.flatnonzero(with_classmates(classes, judged))
    if not len(queries):
        return 0
    lists = results[queries]
    lists = lists[judged[lists]].reshape(len(queries), -1)
    hits = classes[lists] == classes[queries, None]
    tier = hits.sum(1)
    return float(np.mean(hits.cumsum(1)[np.arange(len(queries)), tier - 1] / tier))


def changed(results: np.ndarray, before: np.ndarray) -> np.ndarray:
    """For each query, the share of its first page that is new."""
    return 1 - (results[:, :FIRST_PAGE, None] == before[:, None, :FIRST_PAGE]).any(2).mean(1)


def strangers(vectors: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """A mask of the unlabelled shapes that the labelled ones do not stand for.

    Of shapes that were like the labelled ones, half would be nearer to a labelled shape than those
    usually are to each other. So twice as many as are that near count as like them.
    """
    likeness = vectors @ vectors.T
    np.fill_diagonal(likeness, -np.inf)
    nearness = likeness[:, labelled].max(1)
    others = np.flatnonzero(~labelled)
    alike = 2 * np.count_nonzero(nearness[others] >= np.median(nearness[labelled]))
    return np.isin(np.arange(len(vectors)), others[np.argsort(-nearness[others])[alike:]])
