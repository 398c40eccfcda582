"""Open-set retrieval as HGM2R scores it, on separate query and gallery sets."""

from collections import Counter

import numpy as np

from vnn_core.metrics.measures import hits_within, nmrr
from vnn_core.metrics.precision_recall import Hits, score_hits
from vnn_core.metrics.ranking import Distances
from vnn_core.metrics.results import Scores
from vnn_core.metrics.truth import Truth

DEPTH = 100


def score(truth: Truth, distances: Distances) -> Scores:
    weights = 1 / np.log2(np.arange(DEPTH) + 2)
    weights /= weights.sum()  # the ideal is 100 hits, whatever the class's size
    largest_class = int(truth.class_size.max())
    queries_of_class = Counter(truth.queries)

    def measure(hits: Hits) -> dict[str, float]:
        found = hits.ranks[hits.ranks <= DEPTH]
        return {
            "mAP": hits.interpolated.mean(),
            "NN": hits_within(hits.ranks, 1),
            "NDCG@100": weights[found - 1].sum(),
            "ANMRR": nmrr(hits.ranks, largest_class),
            # The evaluator divides by the class's queries, so this can exceed 1.
            "Recall@100": len(found) / queries_of_class[truth.queries[hits.query]],
        }

    return score_hits(truth, distances, measure)
