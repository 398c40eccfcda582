"""Classes from labelled shapes, however few: kernel ridge regression, helped by the unlabelled.

Two shapes are alike if their descriptors are, and more so if they lie in one cluster. A shape far
from every label scores low in all classes, so a kind that nobody labelled stays doubtful.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from scipy.optimize import minimize

from vnn_core.models.statistics import unit
from vnn_core.photos import graph
from vnn_core.photos.calibration import logistic
from vnn_core.store.columns import Column, among, places
from vnn_core.store.samples import sample_of
from vnn_core.tagging.guesses import Guesses, best_two

MOST_LABELLED, MOST_UNLABELLED = 2000, 1500  # in the fit, whose cost grows with the cube
CLUSTER_SHARE, SHARPNESS, RIDGE = 0.7, 2, 0.3
# The log odds of being right, from the best two scores: a logistic regression on two benchmarks,
# with 1 to 20 labels a class and with some classes left out.
FIRST, SECOND, BIAS = 7.1, -5.7, -0.85
LEEWAY = 0.3, 1  # how far labels may be expected to change the slope and the level of those odds


class ByLabels:
    """`vectors_of` gives the unit vectors of shapes by their keys."""

    def __init__(
        self, labelled: pa.Table, unlabelled: Column, vectors_of: Callable[[list[str]], np.ndarray]
    ) -> None:
        labelled, self._vectors_of = _evenly(labelled), vectors_of
        names, labels = np.unique(labelled["label"].to_pylist(), return_inverse=True)
        others = unlabelled.filter(~among(unlabelled, labelled["key"]))
        keys = [*labelled["key"].to_pylist(), *sample_of(others, MOST_UNLABELLED)]
        self.classes: list[str] = names.tolist()
        self._sample = vectors_of(keys)
        self._taught, reach = self._sample[: len(labels)], unit(graph.walk(self._sample))
        clusters = CLUSTER_SHARE * reach @ reach[: len(labels)].T
        kernel = clusters[: len(labels)] + self._nearness(self._taught)
        inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(labels), dtype=np.float32))
        targets = (labels[:, None] == np.arange(len(names))).astype(np.float32)
        self._weights = inverse @ targets
        self._cluster_scores = clusters @ self._weights
        left_out = targets - self._weights / inverse.diagonal()[:, None]
        has_another = np.bincount(labels)[labels] > 1
        self._slope, self._level = _recalibrated(left_out[has_another], labels[has_another])

    def __call__(self, keys: list[str]) -> Guesses:
        vectors = self._vectors_of(keys)
        scores = graph.carry(self._cluster_scores, self._sample, vectors)
        scores += self._nearness(vectors) @ self._weights
        odds = _log_odds(scores)
        # Never higher: the labelled shapes say nothing of the kinds that have no label.
        odds = np.minimum(odds, self._slope * odds + self._level)
        return Guesses(scores.argmax(1), logistic(odds))

    def _nearness(self, vectors: np.ndarray) -> np.ndarray:
        return (1 - CLUSTER_SHARE) * np.exp(SHARPNESS * (vectors @ self._taught.T - 1))


def _evenly(labelled: pa.Table) -> pa.Table:
    """Distinct shapes, taken from each class in turn. Every class gets at least one."""
    order = [("label", "ascending"), ("key", "ascending")]
    rows = labelled.group_by(["label", "key"]).aggregate([]).sort_by(order)
    turns = np.arange(len(rows)) - places(rows["label"], rows["label"])
    return rows.take(np.argsort(turns, kind="stable")[: max(MOST_LABELLED, (turns == 0).sum())])


def _log_odds(scores: np.ndarray) -> np.ndarray:
    first, second = best_two(scores)
    return FIRST * first + SECOND * second + BIAS


def _recalibrated(left_out: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A slope and a level for the log odds, from how well the other labels predict each one."""
    odds, signs = _log_odds(left_out), np.where(left_out.argmax(1) == labels, 1, -1)
    unchanged = np.array([1.0, 0.0])

    def surprise(line: np.ndarray) -> float:
        misses = np.logaddexp(0, -signs * (line[0] * odds + line[1])).sum()
        return misses + np.square((line - unchanged) / LEEWAY).sum() / 2

    return minimize(surprise, unchanged).x
