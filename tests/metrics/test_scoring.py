"""Seeded comparisons with plain-Python references, and set-ups that cannot be scored."""

import subprocess
import sys
from math import log2
from statistics import mean
from typing import get_args

import numpy as np
import pytest

from vnn_core.errors import VnnError
from vnn_core.metrics import ranking
from vnn_core.metrics.protocols import PROTOCOLS, ProtocolName
from vnn_core.metrics.scoring import list_lengths, score
from vnn_core.metrics.shrec import score_lists

AWKWARD = [-np.inf, -3e38, -2, -1, -1e-45, -0.0, 0.0, 1e-45, 1, 1.0000001, 3e38, np.inf]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(ranking, "BLOCK_VALUES", 200)


def random_case(seed):
    """Rows full of ties; classes of all sizes, a singleton and unlabelled shapes among them."""
    rng = np.random.default_rng(seed)
    labels = [*"aaaabbz", None, *rng.choice([*"abcdef"], rng.integers(15, 45)).tolist()]
    labels = rng.permutation(np.array(labels, dtype=object)).tolist()
    values = AWKWARD if seed % 2 else rng.normal(size=200)
    return rng.choice(values, (len(labels),) * 2).astype(np.float32), labels


def naive_order(row):
    return sorted(range(len(row)), key=lambda index: row[index])


def naive_metrics(protocol, x):
    size = sum(x)
    at_hits = [sum(x[: k + 1]) / (k + 1) for k in range(len(x)) if x[k]]
    best_after = mean(max(at_hits[j:]) for j in range(size))
    weights = [1] + [1 / log2(k) for k in range(2, len(x) + 1)]
    gain = [w * hit for w, hit in zip(weights, x, strict=True)]
    tiers, depth = {"NN": x[0], "FT": sum(x[:size]) / size}, min(32, len(x))
    return {
        "modelnet": {"mAP": mean(at_hits), "AUC": best_after},
        "modelnet-mvcnn": {"mAP": mean(at_hits), "interpolated mAP": best_after},
        "open-set": {"mAP": best_after, "NN": x[0]},
        "psb": tiers
        | {
            "ST": sum(x[: 2 * size]) / size,
            "E": 2 * sum(x[:depth]) / (depth + size),
            "DCG": sum(gain) / sum(weights[:size]),
        },
        "mi3dor": tiers
        | {"ST": sum(x[: 2 * size - 1]) / size, "DCG": sum(gain[:size]) / sum(weights[:size])},
    }[protocol]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_kernel_gives_the_stable_order(dtype):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        for row in random_case(seed)[0].astype(dtype):
            count = rng.integers(1, len(row) + 1)
            assert ranking.nearest(row, count).tolist() == naive_order(row)[:count]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("protocol", "removed", "fewest_hits"),
    [
        ("modelnet", False, 1),
        ("modelnet-mvcnn", True, 1),
        ("psb", True, 2),
        ("mi3dor", False, 1),
        ("open-set", False, 1),
    ],
)
def test_whole_rankings_match_a_naive_reference(protocol, removed, fewest_hits, seed):
    matrix, gallery = random_case(seed)
    queries = gallery if PROTOCOLS[protocol].same_set else ["absent", *gallery[:12]]
    expected = {}
    for query, label in enumerate(queries):
        order = [item for item in naive_order(matrix[query]) if not (removed and item == query)]
        x = [int(gallery[item] == label) for item in order]
        if label is not None and sum(x) >= fewest_hits:
            expected[query] = naive_metrics(protocol, x)

    scores = score(protocol, matrix.__getitem__, queries, gallery)
    assert (scores.queries, scores.gallery) == (len(expected), len(gallery))
    headline = PROTOCOLS[protocol].headline
    per_query = [expected[q][headline] if q in expected else np.nan for q in range(len(queries))]
    assert scores.per_query == pytest.approx(per_query, nan_ok=True)
    assert set(scores.per_class) == {queries[query] for query in expected}
    for name in next(iter(expected.values())):
        assert scores.metrics[name] == pytest.approx(mean(v[name] for v in expected.values()))
        for label, values in scores.per_class.items():
            members = [v[name] for query, v in expected.items() if queries[query] == label]
            assert values[name] == pytest.approx(mean(members))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("protocol", ["shrec16", "shrec17"])
def test_shrec_from_distances_equals_its_explicit_lists(protocol, seed):
    matrix, labels = random_case(seed)
    rng = np.random.default_rng(seed)
    finer = [[None, label, f"{label}1", f"{label}2"][rng.integers(4)] for label in labels]
    lengths = rng.integers(1, len(labels) + 10, len(labels))
    ids = [str(index) for index in range(len(labels))]
    lists = {ids[q]: [ids[i] for i in naive_order(matrix[q])[:n]] for q, n in enumerate(lengths)}
    scores = score(
        protocol, matrix.__getitem__, labels, labels, gallery_sub_labels=finer, list_lengths=lengths
    )
    assert scores.metrics == score_lists(protocol, lists, ids, labels, finer).metrics
    assert scores.metrics["NDCG"] != score_lists(protocol, lists, ids, labels).metrics["NDCG"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_perfect_ranking_scores_one_and_asks_for_each_row_once(protocol):
    labels = np.repeat([*"abcd"], [9, 8, 7, 6])
    matrix, asked = (labels[:, None] != labels).astype(np.float32), []

    def distances(rows):
        asked.extend(range(rows.start, rows.stop))
        return matrix[rows]

    scores = score(protocol, distances, labels, labels)
    assert scores.metrics[PROTOCOLS[protocol].headline] == pytest.approx(1)
    assert asked == list(range(30))
    assert all(type(value) is float for value in scores.metrics.values())
    recall, precision = scores.pr_curve
    assert (np.diff(recall) >= 0).all()
    assert (precision[0], recall[-1]) == pytest.approx((1, 1))


def test_curves_of_a_small_case():
    """Each query ranks the gallery in order, so the a's are found at ranks 1, 3 and 6."""
    labels, matrix = ["a", None, "a", None, None, "a"], np.zeros((6, 6), np.float32)
    recall, precision = score("modelnet", matrix.__getitem__, labels, labels).pr_curve
    assert precision == pytest.approx(np.select([recall < 1 / 3, recall < 2 / 3], [1, 2 / 3], 0.5))
    # Without the query, hits are at ranks (2, 5), (1, 5) and (1, 3).
    recall, precision = score("psb", matrix.__getitem__, labels, labels).pr_curve
    first, second = mean([1 / 2, 1, 1]), mean([2 / 5, 2 / 5, 2 / 3])
    assert recall == pytest.approx(np.linspace(0.5, 1, 11))
    assert precision == pytest.approx(np.linspace(first, second, 11))


@pytest.mark.parametrize("protocol", ["mi3dor", "shrec17"])
def test_curves_are_bounded(protocol):
    labels = ["a"] * 3 + [None] * 1200
    matrix = np.zeros((len(labels),) * 2, np.float32)
    recall, _ = score(protocol, matrix.__getitem__, labels, labels).pr_curve
    assert len(recall) <= 1000
    assert recall[-1] == 1


def test_psb_never_queries_its_miscellaneous_class():
    labels = ["a"] * 3 + ["-1"] * 4
    assert score("psb", np.zeros((7, 7), np.float32).__getitem__, labels, labels).queries == 3


def test_list_lengths_count_the_predicted_class():
    assert list_lengths([*"abaca"]).tolist() == [3, 1, 3, 1, 3]
    assert set(list_lengths(["a"] * 1200)) == {1000}
    assert list_lengths(None) is None


@pytest.mark.parametrize(
    ("protocol", "queries", "gallery", "cause"),
    [
        ("modelnet", "", "", "at least 2 shapes"),
        ("modelnet", "abc", "abc", "a class of at least 2"),
        ("modelnet", [None] * 3, [None] * 3, "a class of at least 2"),
        ("modelnet", "aab", "aba", "the same shapes"),
        ("psb", "aabb", "aabb", "a class of at least 3"),
        ("mi3dor", "a", "a" * 19, "at least 20 shapes"),
        ("open-set", "xy", "aabb", "no query has a label"),
        ("open-set", "", "aabb", "no query has a label"),
        ("shrec", "aa", "aa", "unknown protocol"),
    ],
)
def test_impossible_set_ups_name_their_cause(protocol, queries, gallery, cause):
    matrix = np.zeros((len(queries), len(gallery)), np.float32)
    with pytest.raises(VnnError, match=cause):
        score(protocol, matrix.__getitem__, queries, gallery)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_bad_distances_are_refused(protocol):
    matrix, labels = np.zeros((20, 20), np.float32), "ab" * 10
    with pytest.raises(VnnError, match="shape"):
        score(protocol, matrix[:, 1:].__getitem__, labels, labels)
    matrix[17, 4] = np.nan
    with pytest.raises(VnnError, match="row 17, column 4 is NaN"):
        score(protocol, matrix.__getitem__, labels, labels)


def test_an_empty_list_scores_zero_and_2016_refuses_a_padded_one():
    assert score_lists("shrec17", {"1": [], "2": ["2", "1"]}, "12", "aa").metrics["F1@N"] == 0.5
    with pytest.raises(VnnError, match="unknown or repeated"):
        score_lists("shrec16", {"1": ["1", "1"]}, "12", "aa")


def test_the_protocol_table_is_complete_and_light():
    assert tuple(PROTOCOLS) == get_args(ProtocolName)
    code = "import sys, vnn_core.metrics.protocols; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
