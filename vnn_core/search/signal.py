"""The one interface of every kind of query."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from vnn_core.geometry.records import Verdict
from vnn_core.search.results import Results

Mask: TypeAlias = np.ndarray | None  # of the items that may be found; None allows all
GOOD_SCORE = 0.5


class Ranking(NamedTuple):
    rows: np.ndarray  # of the items, best first
    scores: np.ndarray  # at most 1, and never rising
    verdicts: Mapping[int, Verdict] = {}  # by row, where geometry was checked and matched

    @classmethod
    def of(cls, scores: Mapping[int, float], count: int) -> Ranking:
        """The best of these rows. Equal scores keep the order of the catalogs."""
        rows, values = np.array(list(scores), int), np.array(list(scores.values()), float)
        best = np.lexsort((rows, -values.round(6)))[:count]
        return cls(rows[best], values[best])

    def led_by(self, rows: list[int]) -> Ranking:
        """With these rows first. The scores keep their order, and a new row gets the best."""
        if not rows:
            return self
        order = np.r_[rows, self.rows[~np.isin(self.rows, rows)]]
        best = self.scores[0] if len(self.scores) else 1.0
        scores = np.r_[np.full(len(order) - len(self.scores), best), self.scores]
        return Ranking(order, scores, self.verdicts)

    def by_row(self) -> dict[int, float]:
        return dict(zip(self.rows.tolist(), self.scores.tolist(), strict=True))


class Signal(ABC):
    """One query, read and encoded. What it needs of a release, `publishing.py` builds."""

    kind: str
    is_calibrated = True  # whether `GOOD_SCORE` parts good matches from poor ones

    @abstractmethod
    def rank(self, count: int, allowed: Mask) -> Ranking:
        """The best `count` allowed items, or all that it finds. A mask of few rows scores those."""

    def note_reach(self, results: Results, allowed: Mask) -> None:  # noqa: B027
        """Say how it was read, and which catalogs it could not search in full."""

    def judge(self, results: Results, allowed: Mask) -> None:
        """Say whether anything fits."""
        if self.is_calibrated or not results:
            results.good_match = bool(results) and results[0]["score"] >= GOOD_SCORE
            if not results.good_match:
                nearest = "No good match: these are only the nearest."
                results.notes.append(nearest if results else "Nothing matches.")
