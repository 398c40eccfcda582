"""Measures of a ranking of sampled shapes, and how much of a measure is noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vnn_core.metrics.measures import precisions
from vnn_core.models.config import RankingConfig
from vnn_core.retrieval.vectors import VectorIndex

GROUPS = 50  # of the jackknife
STANDARD_ERRORS = 2
FIRST_PAGE = 10  # results
SOMEWHAT_ALIKE = 0.2  # of the likeness of a query's nearest classmate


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
    A few shapes may agree by luck, so the noise is at least what one of them weighs in both roles.
    """
    count = int(np.clip(judged.sum(), 1, GROUPS))
    groups = np.cumsum(judged) % count
    values = [measure(judged & (groups != group)) for group in range(count)]
    noise = STANDARD_ERRORS * np.sqrt((count - 1) * np.var(values))
    return Estimate(measure(judged), float(max(noise, 2 / max(judged.sum(), 1))))


def search(vectors: np.ndarray, ranking: RankingConfig) -> np.ndarray:
    """For each of N shapes, the N - 1 others in the order that search gives."""
    found = VectorIndex.exact(vectors).ranked(vectors, len(vectors), ranking)
    return np.array([rows[rows != query] for query, (rows, _) in enumerate(found)])


def with_classmates(classes: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The marked shapes, less those that are the only marked one of their class."""
    return marked & (np.bincount(classes, marked)[classes] > 1)


def first_tier(results: np.ndarray, classes: np.ndarray, judged: np.ndarray) -> float:
    """The mean share of a query's R classmates that are among its first R results."""
    queries, lists = _among(results, classes, judged)
    hits = classes[lists] == classes[queries, None]
    tiers = hits.sum(1)
    return mean((hits & (np.arange(hits.shape[1]) < tiers[:, None])).sum(1) / tiers)


def look_alikes(
    results: np.ndarray, classes: np.ndarray, judged: np.ndarray, likeness: np.ndarray
) -> tuple[float, float]:
    """The share of a query's classmates that look somewhat like it, and mAP with those as hits."""
    queries, lists = _among(results, classes, judged)
    classmates = classes[lists] == classes[queries, None]
    alike = np.where(classmates, likeness[queries[:, None], lists], -np.inf)
    best = alike.max(1, keepdims=True)
    hits = alike >= np.minimum(SOMEWHAT_ALIKE * best, best)
    averages = np.array([precisions(1 + np.flatnonzero(row)).mean() for row in hits])
    return mean(hits.sum(1) / classmates.sum(1)), mean(averages)


def changed(results: np.ndarray, before: np.ndarray) -> float:
    """The mean share of a query's first page that is new."""
    return mean((results[:, :FIRST_PAGE, None] != before[:, None, :FIRST_PAGE]).all(2).mean(1))


def likeness_of(vectors: np.ndarray) -> np.ndarray:
    """Each shape's dot product with each other one, and the least possible with itself."""
    likeness = vectors @ vectors.T
    np.fill_diagonal(likeness, -np.inf)
    return likeness


def strangers(labelled: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """From two samples' vectors, a mask of the unlabelled shapes unlike the labelled ones.

    Of shapes that were like the labelled ones, half would be nearer to a labelled shape than those
    usually are to each other. So twice as many as are that near count as like them.
    """
    nearness = (unlabelled @ labelled.T).max(1)
    alike = 2 * np.count_nonzero(nearness >= np.median(likeness_of(labelled).max(1)))
    return np.argsort(np.argsort(-nearness)) >= alike


def mean(values: np.ndarray) -> float:
    """0 for no values."""
    return float(values.sum() / max(len(values), 1))


def _among(
    results: np.ndarray, classes: np.ndarray, judged: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The judged shapes that have a judged classmate, and the judged among their results."""
    queries = np.flatnonzero(with_classmates(classes, judged))
    lists = results[queries]
    return queries, lists[judged[lists]].reshape(len(queries), max(judged.sum() - 1, 0))
