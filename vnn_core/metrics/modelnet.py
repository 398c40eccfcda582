"""ModelNet as 3D ShapeNets and the View N-gram paper score it: the query is its own first hit."""

from vnn_core.metrics.precision_recall import Hits, score_hits
from vnn_core.metrics.ranking import Distances
from vnn_core.metrics.results import Scores
from vnn_core.metrics.truth import Truth


def score(truth: Truth, distances: Distances) -> Scores:
    return score_hits(truth, distances, _measure)


def _measure(hits: Hits) -> dict[str, float]:
    return {"mAP": hits.precision.mean(), "AUC": hits.interpolated.mean()}
