"""Scores, and the averaging of per-query values into them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vnn_core.metrics.truth import Truth


class Curve(NamedTuple):
    recall: np.ndarray
    precision: np.ndarray


@dataclass(frozen=True)
class Scores:
    protocol: str
    queries: int  # those that were scored
    gallery: int
    metrics: dict[str, float]
    per_class: dict[str, dict[str, float]]
    per_query: np.ndarray  # the headline metric; NaN for a query that was left out
    pr_curve: Curve  # at most 1,000 points


class Tally:
    """Collects each query's values."""

    def __init__(self, truth: Truth) -> None:
        self._truth = truth
        self._added = np.zeros(len(truth.queries), dtype=bool)
        self._columns: dict[str, np.ndarray] = defaultdict(
            lambda: np.full(len(truth.queries), np.nan)
        )

    def __len__(self) -> int:
        return int(self._added.sum())

    def add(self, query: int, values: dict[str, float]) -> None:
        self._added[query] = True
        for name, value in values.items():
            self._columns[name][query] = value

    def micro(self) -> dict[str, float]:
        """Means over queries."""
        return {name: float(column[self._added].mean()) for name, column in self._columns.items()}

    def macro(self) -> dict[str, float]:
        """Means over classes."""
        return {name: float(means.mean()) for name, means in self._class_means()[1].items()}

    def scores(self, metrics: dict[str, float], curve: Curve) -> Scores:
        truth = self._truth
        codes, means = self._class_means()
        per_class = {
            str(truth.classes[code]): {name: float(column[row]) for name, column in means.items()}
            for row, code in enumerate(codes)
        }
        return Scores(
            protocol=truth.protocol.name,
            queries=len(self),
            gallery=len(truth.gallery),
            metrics=metrics,
            per_class=dict(sorted(per_class.items())),
            per_query=self._columns[truth.protocol.headline],
            pr_curve=curve,
        )

    def _class_means(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        codes, classes, sizes = np.unique(
            self._truth.queries[self._added], return_inverse=True, return_counts=True
        )
        return codes, {
            name: np.bincount(classes, column[self._added]) / sizes
            for name, column in self._columns.items()
        }


def prefixed(prefix: str, metrics: dict[str, float]) -> dict[str, float]:
    return {f"{prefix} {name}": value for name, value in metrics.items()}
