"""ShapeNetCore55 under SHREC'16 and SHREC'17, which differ in what AP and NDCG are divided by."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from vnn_core.errors import VnnError
from vnn_core.metrics.measures import discounts, precisions
from vnn_core.metrics.protocols import protocol_named
from vnn_core.metrics.results import Curve, Scores, Tally, prefixed
from vnn_core.metrics.shrec_lists import LONGEST_LIST
from vnn_core.metrics.truth import UNLABELLED, Labels, Truth

ID_DIGITS = 6


def score(truth: Truth, lists: Iterable[tuple[int, np.ndarray]]) -> Scores:
    """Score (query, gallery indices) pairs. Unprefixed metrics are the mean of micro and macro."""
    kit_2017 = truth.protocol.name == "shrec17"
    depths = np.arange(1, min(LONGEST_LIST, len(truth.gallery)) + 1)
    weights = discounts(depths)
    tally, curve = Tally(truth), np.zeros((2, len(depths)))
    for query, found in lists:
        if not truth.scored[query]:
            continue
        gains = _gains(truth, query, found)
        ranks = np.flatnonzero(gains) + 1
        members = np.flatnonzero(truth.gallery == truth.queries[query])[:LONGEST_LIST]
        hits, length, relevant = len(ranks), len(found), len(members)
        # 2017 compares with the class's first members in file order, 2016 with the list itself.
        ideal = np.sort(_gains(truth, query, members) if kit_2017 else gains)[::-1]
        counted = gains[: len(ideal)]
        best_dcg = ideal @ weights[: len(ideal)]
        values = {
            "P@N": hits / max(length, 1),
            "R@N": hits / relevant,
            "F1@N": 2 * hits / (length + relevant),
            "mAP": precisions(ranks).sum() / (relevant if kit_2017 else max(hits, 1)),
            "NDCG": counted @ weights[: len(counted)] / best_dcg if hits else 0.0,
        }
        tally.add(query, values)
        listed = np.minimum(depths, length)  # past its end, a list keeps its last point
        so_far = ranks.searchsorted(listed, side="right")
        curve += so_far / relevant, so_far / np.maximum(listed, 1)
    if not len(tally):
        raise VnnError("no ranked list belongs to a labelled shape")
    micro, macro = tally.micro(), tally.macro()
    mean = {name: (micro[name] + macro[name]) / 2 for name in micro}
    metrics = mean | prefixed("micro", micro) | prefixed("macro", macro)
    return tally.scores(metrics, Curve(*curve / len(tally)))


def _gains(truth: Truth, query: int, found: np.ndarray) -> np.ndarray:
    """Within the query's class: 3 for its sub-class, 2 for no sub-class, 1 for another."""
    finer = truth.sub_classes[found]
    gains = np.where(finer == truth.sub_classes[query], 3, np.where(finer == UNLABELLED, 2, 1))
    return gains * (truth.gallery[found] == truth.queries[query])


def score_lists(
    protocol: str,
    lists: Mapping[str, Sequence[str]],
    ids: Sequence[str],
    labels: Labels,
    sub_labels: Labels | None = None,
) -> Scores:
    """Score submitted lists of ids against one split, given in the order of its official CSV."""
    rules = protocol_named(protocol)
    if not rules.needs_list_lengths:
        raise VnnError(f"{protocol} needs whole rankings: ranked lists serve shrec16 and shrec17")
    labels = list(labels)
    truth = Truth(rules, labels, labels, sub_labels)
    rows = {name.zfill(ID_DIGITS): row for row, name in enumerate(ids)}
    if len(rows) != len(labels):
        raise VnnError("each label needs an id of its own")

    def cleaned(query: str) -> tuple[int, np.ndarray]:
        if query.zfill(ID_DIGITS) not in rows:
            raise VnnError(f"the query {query} is not among the labelled ids")
        names = [name.zfill(ID_DIGITS) for name in lists[query][:LONGEST_LIST]]
        found = [rows[name] for name in dict.fromkeys(names) if name in rows]
        if protocol == "shrec16" and len(found) < len(names):  # only 2017's kit drops these
            raise VnnError(f"the list of {query} holds an unknown or repeated id")
        return rows[query.zfill(ID_DIGITS)], np.array(found, dtype=np.intp)

    return score(truth, map(cleaned, lists))
