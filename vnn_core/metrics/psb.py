"""The Princeton Shape Benchmark's psbTable and psbPlot. The query is removed."""

import numpy as np

from vnn_core.metrics.measures import discounts, hits_within, ideal_dcg, precisions
from vnn_core.metrics.ranking import Distances
from vnn_core.metrics.results import Curve, Scores, Tally, prefixed
from vnn_core.metrics.truth import Truth

E_DEPTH = 32
STEPS = 20


def score(truth: Truth, distances: Distances) -> Scores:
    depth = min(E_DEPTH, len(truth.gallery) - 1)
    steps = np.arange(1, STEPS + 1)
    tally, curve, counted = Tally(truth), np.zeros(STEPS), np.zeros(STEPS)
    for query, ranks in truth.hits(distances):
        size = len(ranks)
        values = {
            "NN": hits_within(ranks, 1),
            "FT": hits_within(ranks, size) / size,
            "ST": hits_within(ranks, 2 * size) / size,
            "E": 2 * hits_within(ranks, depth) / (depth + size),
            "DCG": discounts(ranks).sum() / ideal_dcg(size),
        }
        tally.add(query, values)
        # A query has no say at a recall below that of its first hit.
        position = steps * size / STEPS
        curve += np.interp(position, np.arange(1, size + 1), precisions(ranks), left=0)
        counted += position >= 1
    reached = counted > 0
    return tally.scores(
        tally.micro() | prefixed("macro", tally.macro()),
        Curve(steps[reached] / STEPS, curve[reached] / counted[reached]),
    )
