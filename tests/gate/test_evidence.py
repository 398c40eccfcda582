import numpy as np
import pytest

from vnn_core.gate import evidence
from vnn_core.metrics.scoring import score
from vnn_core.models.config import RankingConfig
from vnn_core.models.statistics import unit

PLAIN = RankingConfig(diffusion=0)


def noisy(classes, rng, noise=1.5):
    centres = np.random.default_rng(0).normal(size=(100, 16))
    return unit(centres[classes] + noise * rng.normal(size=(len(classes), 16)))


def test_first_tier_is_the_benchmarks_among_the_judged_shapes():
    rng = np.random.default_rng(0)
    classes = np.r_[np.arange(60) % 7, 7, 8]
    vectors, judged = noisy(classes, rng), np.arange(62) % 4 > 0
    kept, labels = vectors[judged], list(map(str, classes[judged]))
    expected = score("psb", lambda rows: -kept[rows] @ kept.T, labels, labels).metrics["FT"]
    found = evidence.first_tier(evidence.search(vectors, PLAIN), classes, judged)
    assert found == pytest.approx(expected)


def test_a_query_is_not_its_own_result_even_beside_a_copy():
    vectors = unit(np.random.default_rng(0).normal(size=(5, 16)))[[0, 0, 1, 2, 3, 4]]
    results = evidence.search(vectors, RankingConfig())
    assert not (results == np.arange(6)[:, None]).any()
    assert results[:2, 0].tolist() == [1, 0]


def test_the_noise_matches_the_scatter_between_equal_models():
    rng, classes, found = np.random.default_rng(0), np.arange(60) % 4, []
    for _ in range(100):
        one, other = (evidence.search(noisy(classes, rng), PLAIN) for _ in range(2))

        def gain(some, one=one, other=other):
            return evidence.first_tier(one, classes, some) - evidence.first_tier(
                other, classes, some
            )

        found.append(evidence.estimate(gain, classes >= 0))
    values, noises = np.transpose(found)
    assert 0.9 < noises.mean() / (evidence.STANDARD_ERRORS * values.std()) < 1.4
    assert sum(gain.is_gain for gain in found) <= 4


def test_strangers_are_the_unlabelled_shapes_of_other_classes():
    classes, rows = np.arange(800) % 4, np.arange(800)
    labelled = (classes < 2) & (rows < 400)
    vectors = noisy(classes, np.random.default_rng(0), 0.4)
    found = evidence.strangers(vectors[labelled], vectors[~labelled])
    assert found[classes[~labelled] >= 2].mean() > 0.9
    assert found[classes[~labelled] < 2].mean() < 0.2


def test_a_small_gain_on_which_a_few_shapes_agree_is_noise():
    assert not evidence.estimate(lambda some: 0.3, np.ones(6, bool)).is_gain
    assert evidence.estimate(lambda some: 0.3, np.ones(60, bool)).is_gain
