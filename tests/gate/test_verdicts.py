import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.gate.catalogs import RECIPE, Catalog
from vnn_core.gate import verdicts
from vnn_core.gate.folds import FOLDS, Retraining
from vnn_core.gate.verdicts import Contestant, judge, label_problem
from vnn_core.models.statistics import unit


@pytest.fixture(scope="module")
def catalog():
    return Catalog()


@pytest.fixture(scope="module")
def good(catalog):
    return catalog.trained(catalog.labels)


def in_office(model, proven):
    return replace(model, retraining=None, proven=proven)


def shuffled(labels, seed=0):
    return np.random.default_rng(seed).permutation(labels).tolist()


def test_a_model_that_helps_wins_by_cross_validation(catalog, good):
    assert catalog.first_tier(good) > catalog.first_tier(catalog.untrained) + 0.1
    winner, reason = judge(catalog.labels, catalog.untrained, candidate=good)
    assert winner == "candidate"
    assert "on 120 shapes" in reason


def test_what_a_model_learnt_by_heart_is_no_evidence(catalog):
    """It is perfect on its training shapes, and no better than the untrained model on others."""
    vectors = np.pad(catalog.untrained.vectors(np.arange(120)), ((0, 0), (0, 6)))
    vectors[40:] = unit(vectors[40:] + 2 * np.eye(vectors.shape[1])[-1 - catalog.classes[40:]])
    rote = Contestant(vectors.__getitem__, RECIPE.ranking, range(40, 120))
    assert judge(catalog.labels, catalog.untrained, candidate=rote).winner == "untrained"
    unfairly = replace(rote, trained_on=())
    among = [label if row >= 40 else None for row, label in enumerate(catalog.labels)]
    assert judge(among, catalog.untrained, candidate=unfairly).winner == "candidate"


def test_no_fold_trains_on_a_shape_that_it_describes(catalog, good):
    folds = []

    def spy(function, given):
        folds.extend(pickle.loads(pickle.dumps(given)))
        return map(pickle.loads(pickle.dumps(function)), folds)

    candidate = replace(good, retraining=replace(good.retraining, map=spy))
    judge(catalog.labels, catalog.untrained, candidate=candidate)
    everything = sorted(shape.tobytes() for shape in catalog.features[good.trained_on])
    assert len(folds) == FOLDS
    assert sorted(shape.tobytes() for fold in folds for shape in fold.held_out) == everything
    for fold in folds:
        assert sorted(shape.tobytes() for shape in [*fold.features, *fold.held_out]) == everything


def test_a_tuned_encoder_is_judged_on_its_validation_shapes(catalog):
    tuned = replace(catalog.trained(catalog.labels, held_out=0.5), retraining=None)
    winner, reason = judge(catalog.labels, catalog.untrained, candidate=tuned)
    assert winner == "candidate"
    assert "on 60 shapes" in reason


def test_labels_that_the_shapes_do_not_predict_are_found_before_training(catalog):
    assert label_problem(catalog.labels, catalog.untrained) is None
    found = [label_problem(shuffled(catalog.labels, seed), catalog.untrained) for seed in range(50)]
    assert sum("do not predict" in (problem or "") for problem in found) >= 48


@pytest.mark.parametrize("labels", [[None] * 120, ["one"] * 120, list(map(str, range(120)))])
def test_too_few_labels_bring_back_the_untrained_model(catalog, good, labels):
    winner, reason = judge(labels, catalog.untrained, in_office(good, proven=True))
    assert winner == "untrained"
    assert reason.startswith("too few labels")


def test_a_gain_on_two_classes_does_not_outweigh_harm_to_the_rest():
    catalog = Catalog(classes=10, per_class=30)
    labels = catalog.only(0, 1)
    narrow = catalog.trained(labels)
    assert catalog.first_tier(narrow) < catalog.first_tier(catalog.untrained) - 0.01
    winner, reason = judge(labels, catalog.untrained, candidate=narrow)
    assert winner == "untrained"
    assert "unlike the labelled shapes" in reason
    assert judge(labels, catalog.untrained, in_office(narrow, proven=True)).winner == "untrained"


def test_sellers_who_favour_some_classes_teach_nothing():
    catalog, rng = Catalog(classes=12, per_class=12, style=0), np.random.default_rng(0)
    sellers = np.where(rng.random(144) < 0.85, catalog.classes % 3, rng.integers(3, size=144))
    labels = list(map(str, sellers))
    candidate = catalog.trained(labels)
    assert catalog.first_tier(candidate) < catalog.first_tier(catalog.untrained) - 0.01
    winner, reason = judge(labels, catalog.untrained, candidate=candidate)
    assert winner == "untrained"
    assert "gather unlike shapes" in reason


def test_a_tie_or_a_bad_candidate_leaves_a_proven_incumbent(catalog, good):
    spoilt = RECIPE.model_copy(update={"train": RECIPE.train.model_copy(update={"rate": 1e-9})})
    for candidate in (None, good, catalog.trained(catalog.labels, spoilt)):
        verdict = judge(catalog.labels, catalog.untrained, in_office(good, proven=True), candidate)
        assert verdict.winner == "incumbent"


def test_an_incumbent_that_never_faced_the_gate_needs_evidence_too(catalog, good):
    blind = replace(in_office(good, proven=False), trained_on=range(120))
    assert judge(catalog.labels, catalog.untrained, blind).winner == "untrained"
    assert judge(catalog.labels, catalog.untrained, blind, good).winner == "candidate"
    shown = in_office(catalog.trained(catalog.labels, held_out=0.5), proven=False)
    assert judge(catalog.labels, catalog.untrained, shown).winner == "incumbent"


@pytest.mark.parametrize("proven", [False, True])
def test_a_harmful_incumbent_goes_even_if_the_candidate_is_no_better(catalog, proven):
    harmful = in_office(catalog.trained(shuffled(catalog.labels)), proven)
    winner, reason = judge(catalog.labels, catalog.untrained, harmful, catalog.untrained)
    assert winner == "untrained"
    assert "candidate is not shown to beat" in reason


def test_new_classes_bring_a_better_model(catalog, good):
    older = in_office(catalog.trained(catalog.only(0, 1, 2)), proven=True)
    winner, reason = judge(catalog.labels, catalog.untrained, older, good)
    assert winner == "candidate"
    assert "beats the incumbent" in reason


def test_a_million_shapes_are_sampled_and_need_no_folds(monkeypatch):
    monkeypatch.setattr(verdicts, "SAMPLE", 200)
    rng, asked = np.random.default_rng(0), []
    classes = rng.integers(2000, size=1_000_000)
    centres = rng.normal(size=(2000, 32))

    def model(noise):
        def vectors(rows):
            asked.append(len(rows))
            return unit(centres[classes[rows]] + noise * rng.normal(size=(len(rows), 32)))

        return Contestant(vectors, RECIPE.ranking)

    never = Retraining(RECIPE, [], lambda rows: pytest.fail("asked for features"))
    candidate = replace(model(0.8), trained_on=np.arange(80_000, 800_000), retraining=never)
    labels = [*map(str, classes[:800_000]), *[None] * 200_000]
    assert judge(labels, model(1.2), candidate=candidate).winner == "candidate"
    assert max(asked) == 400


@pytest.mark.parametrize(
    ("imports", "unwanted"),
    [
        ("vnn_core.gate.verdicts", "torch"),
        ("vnn_core.gate.folds, vnn_core.training.trainer", "faiss"),
    ],
)
def test_torch_and_faiss_stay_apart(imports, unwanted):
    code = f"import sys, {imports}; sys.exit({unwanted!r} in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
