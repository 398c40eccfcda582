import numpy as np
import pytest

from vnn_core.models.config import RankingConfig
from vnn_core.models.statistics import GENERAL_SIZE, unit
from vnn_core.retrieval.ranking import rerank


def best_first(query, vectors):
    return np.argsort(-vectors @ query, kind="stable")


@pytest.mark.parametrize("seed", range(20))
def test_a_copy_and_a_resaved_copy_stay_first(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 99))
    centres = rng.normal(size=(4, 64))[rng.integers(4, size=count + 1)]
    query, *others = unit(centres + rng.uniform(0.2, 1) * rng.normal(size=centres.shape))
    vectors = np.stack([query, unit(query + 0.002 * rng.normal(size=64)), *others])
    vectors = vectors[best_first(query, vectors)]
    scores = rerank(query, vectors, RankingConfig())
    assert np.argsort(-scores, kind="stable")[:2].tolist() == [0, 1]
    assert scores[0] == pytest.approx(1, abs=1e-5)
    assert (vectors @ query).min() - 1e-5 <= scores.min() <= scores.max() <= 1
    assert rerank(query, vectors[1:], RankingConfig()).argmax() == 0


def test_a_chain_of_neighbours_beats_a_nearer_cluster():
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 0.9, 12)
    chain = np.c_[np.cos(angles), np.sin(angles), 0 * angles]
    vectors = unit(np.r_[chain, [0.8, 0, 0.6] + 0.02 * rng.normal(size=(12, 3))])
    order = best_first(vectors[0], vectors)
    assert order[:12].max() >= 12
    scores = rerank(vectors[0], vectors[order], RankingConfig())
    assert order[np.argsort(-scores)][:12].max() < 12


def test_class_scores_count_only_where_most_neighbours_have_them():
    general = unit(np.random.default_rng(0).normal(size=(30, GENERAL_SIZE)) + 1)
    general[2] = unit(general[0] + 0.5 * general[2])

    def second(with_scores):
        known = np.zeros((30, 2))
        known[:with_scores, 1], known[:2] = 0.9, (0.9, 0)
        vectors = np.c_[general * np.sqrt(1 - np.square(known).sum(1, keepdims=True)), known]
        order = best_first(vectors[0], vectors)
        return order[np.argsort(-rerank(vectors[0], vectors[order], RankingConfig()))][1]

    assert (second(with_scores=30), second(with_scores=3)) == (1, 2)


@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_equal_shapes(count):
    query = unit(np.ones(8))
    scores = rerank(query, np.tile(query, (count, 1)), RankingConfig())
    np.testing.assert_allclose(scores, np.ones(count), atol=1e-5)


def test_no_diffusion_is_the_dot_product():
    vectors = unit(np.random.default_rng(0).normal(size=(9, 8)))
    scores = rerank(vectors[0], vectors, RankingConfig(diffusion=0))
    assert np.array_equal(scores, vectors @ vectors[0])
