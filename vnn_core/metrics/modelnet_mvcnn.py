"""ModelNet as MVCNN scores it: the query is removed, and AUC is a sum of trapezoids."""

import numpy as np

from vnn_core.metrics.precision_recall import Hits, score_hits
from vnn_core.metrics.ranking import Distances
from vnn_core.metrics.results import Scores
from vnn_core.metrics.truth import Truth


def score(truth: Truth, distances: Distances) -> Scores:
    return score_hits(truth, distances, _measure)


def _measure(hits: Hits) -> dict[str, float]:
    earlier = hits.ranks - 1
    just_before = np.where(earlier > 0, np.arange(len(earlier)) / np.maximum(earlier, 1), 1)
    average = hits.precision.mean()
    return {
        "mAP": average,
        "AUC": (average + just_before.mean()) / 2,
        "interpolated mAP": hits.interpolated.mean(),
    }
