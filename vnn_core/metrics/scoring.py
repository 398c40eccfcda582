"""Score distances under a named protocol."""

import numpy as np

from vnn_core.errors import VnnError
from vnn_core.metrics import mi3dor, modelnet, modelnet_mvcnn, open_set, psb, shrec
from vnn_core.metrics.protocols import protocol_named
from vnn_core.metrics.ranking import Distances
from vnn_core.metrics.results import Scores
from vnn_core.metrics.shrec_lists import list_lengths, ranked_lists
from vnn_core.metrics.truth import Labels, Truth

__all__ = ["Distances", "Scores", "list_lengths", "score"]

_WHOLE_RANKING_SCORERS = {
    "modelnet": modelnet.score,
    "modelnet-mvcnn": modelnet_mvcnn.score,
    "psb": psb.score,
    "mi3dor": mi3dor.score,
    "open-set": open_set.score,
}


def score(
    protocol: str,
    distances: Distances,
    query_labels: Labels,
    gallery_labels: Labels,
    *,
    query_sub_labels: Labels | None = None,
    gallery_sub_labels: Labels | None = None,
    list_lengths: np.ndarray | None = None,
) -> Scores:
    """Rank the gallery for each query, ties to the lower index, and score the rankings.

    `distances(rows)` is asked once for each block of queries, in order. A query is left out if
    its label is None or has too few members in the gallery. Only SHREC reads the sub-labels and
    `list_lengths`; without lengths, each list is cut by its own distances.
    """
    rules = protocol_named(protocol)
    if not rules.needs_list_lengths:
        truth = Truth(rules, query_labels, gallery_labels)
        return _WHOLE_RANKING_SCORERS[protocol](truth, distances)
    given = [list(subs) for subs in (query_sub_labels, gallery_sub_labels) if subs is not None]
    if given and given[0] != given[-1]:
        raise VnnError(f"{protocol} needs the same sub-labels for the queries and the gallery")
    truth = Truth(rules, query_labels, gallery_labels, given[0] if given else None)
    lists = ranked_lists(distances, len(truth.gallery), list_lengths)
    return shrec.score(truth, enumerate(found for found, _ in lists))
