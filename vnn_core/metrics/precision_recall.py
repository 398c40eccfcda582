"""The loop of the protocols that average an interpolated precision-recall curve over queries."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vnn_core.metrics.measures import precisions
from vnn_core.metrics.ranking import Distances
from vnn_core.metrics.results import Curve, Scores, Tally
from vnn_core.metrics.truth import Truth

STEPS = 20


class Hits(NamedTuple):
    query: int
    ranks: np.ndarray
    precision: np.ndarray  # at each hit
    interpolated: np.ndarray  # the best precision at or after each hit


def score_hits(
    truth: Truth, distances: Distances, measure: Callable[[Hits], dict[str, float]]
) -> Scores:
    """The curve holds the best precision at a recall above each level; at 1, the last hit's."""
    steps = np.arange(STEPS + 1)
    tally, curve = Tally(truth), np.zeros(len(steps))
    for query, ranks in truth.hits(distances):
        precision = precisions(ranks)
        interpolated = np.maximum.accumulate(precision[::-1])[::-1]
        tally.add(query, measure(Hits(query, ranks, precision, interpolated)))
        curve += interpolated.take(steps * len(ranks) // STEPS, mode="clip")
    return tally.scores(tally.micro(), Curve(steps / STEPS, curve / len(tally)))
