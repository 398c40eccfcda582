"""MI3DOR's cross_performance: image queries against a gallery of shapes."""

import numpy as np

from vnn_core.metrics.measures import discounts, hits_within, ideal_dcg, nmrr
from vnn_core.metrics.ranking import Distances
from vnn_core.metrics.results import Curve, Scores, Tally
from vnn_core.metrics.truth import UNLABELLED, Truth

F_DEPTH = 20
CURVE_POINTS = 1000


def score(truth: Truth, distances: Distances) -> Scores:
    gallery = len(truth.gallery)
    largest_class = int(np.bincount(truth.gallery[truth.gallery != UNLABELLED]).max())
    tally, hits_at_rank = Tally(truth), np.zeros(gallery)
    for query, ranks in truth.hits(distances):
        size = len(ranks)
        first_tier = ranks[ranks <= size]
        values = {
            "NN": hits_within(ranks, 1),
            "FT": len(first_tier) / size,
            "ST": hits_within(ranks, 2 * size - 1) / size,
            "F": 2 * hits_within(ranks, F_DEPTH) / (F_DEPTH + size),
            "DCG": discounts(first_tier).sum() / ideal_dcg(size),
            "ANMRR": nmrr(ranks, largest_class),
        }
        tally.add(query, values)
        hits_at_rank[ranks - 1] += 1

    # Overall, F and the curve pool the hits of all queries at each depth.
    found, retrieved = hits_at_rank.cumsum(), len(tally) * np.arange(1, gallery + 1)
    recall, precision = found / found[-1], found / retrieved
    pooled = {
        "F": float(2 * found[F_DEPTH - 1] / (retrieved[F_DEPTH - 1] + found[-1])),
        "AUC": float(np.trapezoid(precision, recall)),
    }
    shown = np.arange(gallery)
    if gallery > CURVE_POINTS:
        shown = np.unique(np.geomspace(1, gallery, CURVE_POINTS).round().astype(int)) - 1
    return tally.scores(tally.micro() | pooled, Curve(recall[shown], precision[shown]))
