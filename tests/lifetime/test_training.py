"""Labels never make search worse, and the scores that a run prints are fair."""

import random

import pytest

import vnn
from tests.lifetime.helpers import TINY, is_trained, write_manifest, write_shapes
from vnn.pipelines.steps import gate
from vnn_core.gate.verdicts import Verdict
from vnn_core.store.registry import update_model
from vnn_core.store.store import Store

pytestmark = pytest.mark.usefixtures("cluster")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    write_shapes(folder, range(48))
    return sorted(folder.glob("*/*.off"), key=lambda file: file.name)


def test_labels_that_the_shapes_do_not_predict_are_reported_and_not_used(files, tmp_path, capsys):
    sellers = [(file, f"seller {number % 3}") for number, file in enumerate(files)]
    store = str(tmp_path / "store")
    vnn.run(write_manifest(tmp_path / "sellers.csv", sellers), store, **TINY)
    assert not is_trained(store)
    assert "do not predict the labels" in capsys.readouterr().err


def test_two_labels_a_class_are_no_evidence(files, tmp_path):
    rows = [(file, file.parent.name * (number < 8), "train") for number, file in enumerate(files)]
    manifest = write_manifest(tmp_path / "few.csv", rows, ("path", "label", "split"))
    vnn.run(manifest, store := str(tmp_path / "store"), **TINY)
    assert not is_trained(store)


def test_random_pairs_score_near_chance(files, tmp_path):
    shuffled = random.Random(0).sample(files, len(files))
    rows = [(file, f"pair {number // 2}", "test") for number, file in enumerate(shuffled[:-1])]
    manifest = write_manifest(tmp_path / "pairs.csv", rows, ("path", "label", "split"))
    summary = vnn.run(manifest, store := str(tmp_path / "store"), **TINY)
    for scored in (*summary.evaluations, vnn.evaluate(store)):
        assert (scored.queries, scored.gallery) == (46, 47)  # one shape has lost its pair
        assert scored.metrics["mAP"] < 0.3


def test_a_run_shows_the_untrained_score_beside_a_trained_models(trained):
    summary = vnn.run(str(trained[0]), trained[1])
    assert summary.untrained.model != summary.model == summary.evaluations[1].model
    assert summary.untrained.queries == summary.evaluations[1].queries == 16
    assert f"with no training: {summary.untrained}" in str(summary)


@pytest.mark.parametrize("command", [vnn.run, vnn.embed])
def test_taking_the_labels_away_brings_back_the_untrained_model(trained, command):
    source, store = trained
    opened = vnn.Searcher(store)  # as if the gate had promoted it, and no person
    [row] = opened.store.models.rows(opened.release.model)
    opened.store.models.replace(row["model"], [row | {"override": None}])
    command(str(source), store, labels="none")
    assert not is_trained(store)


def test_the_first_model_can_be_rolled_back_even_after_a_vacuum(trained):
    _, store = trained
    vnn.vacuum(store, keep_hours=0)
    vnn.models(store, "rollback")
    assert not is_trained(store)
    assert "trained" not in vnn.nightly(store).counts
    assert not is_trained(store)
    with pytest.raises(vnn.VnnError, match="no earlier model"):
        vnn.models(store, "rollback")


def always(winner, meanwhile=lambda: None):
    """In place of the gate's statistics."""
    return lambda *_: (meanwhile(), Verdict(winner, "as the test says"))[1]


def reopen_verdict(store):
    """Returns the serving model, of which the gate and its owner have now said nothing."""
    opened, model = Store.open(store), vnn.status(store).model
    update_model(opened, model, verdict=None, winner=None, override=None)
    return model


def test_the_next_night_does_not_undo_a_persons_choice(trained, monkeypatch):
    _, store = trained
    model, [untrained] = (
        reopen_verdict(store),
        (r for r in vnn.models(store).rows if not r["classes"]),
    )
    monkeypatch.setattr(gate, "judge", always("candidate"))
    assert vnn.nightly(store).model == model
    vnn.models(store, "promote", untrained["model"])
    assert vnn.nightly(store).model == untrained["model"]
    assert "set aside" in vnn.train(store).message


def test_a_verdict_does_not_undo_a_rollback_that_came_meanwhile(trained, monkeypatch):
    _, store = trained
    reopen_verdict(store)
    monkeypatch.setattr(gate, "judge", always("candidate", lambda: vnn.models(store, "rollback")))
    vnn.nightly(store)
    assert not is_trained(store)


def test_a_model_that_never_won_gives_way_to_the_untrained_one(trained, monkeypatch):
    _, store = trained
    reopen_verdict(store)
    monkeypatch.setattr(gate, "judge", always("untrained"))
    vnn.nightly(store)
    assert not is_trained(store)


def test_unsound_labels_of_another_catalog_unseat_no_model(trained, files, tmp_path, monkeypatch):
    _, store = trained
    update_model(Store.open(store), model := reopen_verdict(store), winner=model)
    sellers = [(file, f"seller {number % 3}") for number, file in enumerate(files[:12])]
    monkeypatch.setattr(gate, "label_problem", lambda *_: "unsound")
    monkeypatch.setattr(gate, "judge", always("untrained"))
    assert vnn.run(write_manifest(tmp_path / "sellers.csv", sellers), store, up="z").model == model
