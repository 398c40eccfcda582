"""The approximate index, against exact search."""

import faiss
import numpy as np
import pytest

from benchmarks.index import recall
from vnn_core.models.config import RankingConfig
from vnn_core.models.statistics import unit
from vnn_core.retrieval import vectors as vectors_module
from vnn_core.retrieval.vectors import VectorIndex

COUNT, QUERIES = 8000, 200


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    labels = rng.integers(40, size=COUNT + QUERIES)
    points = rng.normal(size=(40, 24))[labels] + 0.8 * rng.normal(size=(len(labels), 24))
    points = (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)
    return points[:COUNT], labels[:COUNT], points[COUNT:]


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(vectors_module, "EXACT_UP_TO", 500)


@pytest.fixture
def index(data):
    return VectorIndex.from_bytes(VectorIndex.build(data[0]).to_bytes())


def exact(vectors, queries, allowed, k=10):
    rows = np.flatnonzero(allowed)
    return rows[np.argsort(-queries @ vectors[rows].T, axis=1)[:, :k]]


def test_the_kind_of_index_follows_the_size(data):
    for count, kind in ((500, faiss.IndexFlat), (COUNT, faiss.IndexRefine)):
        stored = np.frombuffer(VectorIndex.build(data[0][:count]).to_bytes(), np.uint8)
        assert isinstance(faiss.deserialize_index(stored), kind)


def test_results_are_nearly_exact_and_carry_true_scores(data, index):
    vectors, _, queries = data
    found = index.nearest(queries, 10)
    assert recall(found, exact(vectors, queries, np.ones(COUNT, bool))) >= 0.95
    for query, (rows, scores) in zip(queries, found, strict=True):
        np.testing.assert_allclose(scores, vectors[rows] @ query, atol=2e-3)
        np.testing.assert_allclose(index.vectors(rows), vectors[rows], atol=2e-3)
        assert (np.diff(scores) <= 0).all()


@pytest.mark.parametrize("classes", [1, 4, 10, 20, 36])
@pytest.mark.parametrize("scattered", [False, True])
def test_a_filter_keeps_recall_even_where_no_allowed_row_is_near(data, index, classes, scattered):
    vectors, labels, queries = data
    allowed = (np.arange(COUNT) % 40 if scattered else labels) < classes
    found = index.nearest(queries, 10, allowed)
    assert all(len(rows) == 10 and allowed[rows].all() for rows, _ in found)
    assert recall(found, exact(vectors, queries, allowed)) >= 0.95


def test_asking_for_more_than_there_is_gives_all_that_is_allowed(data, index):
    query = data[2][:1]
    for allowed in (np.arange(COUNT) < count for count in (0, 3, COUNT // 2, COUNT)):
        [(rows, _)] = index.nearest(query, COUNT + 1, allowed)
        assert sorted(rows) == np.flatnonzero(allowed).tolist()


def test_tight_classes_keep_their_order_within():
    """As a trained model's vectors are: nearly all of their length says which class."""
    rng = np.random.default_rng(0)
    classes = np.eye(3)[rng.integers(3, size=COUNT + 50)]
    points = np.c_[0.2 * unit(rng.normal(size=(len(classes), 96))), classes]
    vectors, queries = np.split(unit(points), [COUNT])
    found = VectorIndex.build(vectors).nearest(queries, 10)
    assert recall(found, exact(vectors, queries, np.ones(COUNT, bool))) >= 0.95


def test_scores_tell_a_copy_from_a_close_neighbour(data):
    vectors = unit(np.c_[0.2 * data[0][:300], np.ones(300)])
    [(rows, scores)] = VectorIndex.exact(vectors).ranked(vectors[:1], 150, RankingConfig())
    assert (rows[0], f"{scores[0]:.3f}") == (0, "1.000")
    assert 0.9 < scores[1] < 0.999
    assert (np.diff(scores) <= 0).all()


def test_a_catalog_of_many_copies_is_still_searched_well(data):
    vectors, _, queries = data
    copies = np.repeat(vectors[:400], 20, axis=0)
    best = [scores[0] for _, scores in VectorIndex.build(copies).nearest(queries, 10)]
    assert np.mean(np.isclose(best, (queries @ copies.T).max(axis=1), atol=2e-3)) >= 0.95
