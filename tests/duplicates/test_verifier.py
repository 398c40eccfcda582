import pickle

import numpy as np
import pytest

from tests.duplicates.conftest import BRACKET
from tests.geometry.parts import probe, screw, turned
from vnn_core.duplicates.usage import held_alone, where_used
from vnn_core.duplicates.verifier import Verifier
from vnn_core.store.columns import equal
from vnn_core.store.shape_rows import readable_items
from vnn_core.store.store import Store


@pytest.fixture(scope="module")
def verifier(library):
    store = Store.open(str(library / "store"))
    verifier = Verifier(store, readable_items(store))
    verifier.warm_up()
    return verifier


def rows_of(verifier, *ids):
    return np.array([verifier.items["id"].to_pylist().index(id) for id in ids])


def shown(verifier, found):
    return [(verifier.items["id"][f.row].as_py(), f.verdict and f.verdict.match) for f in found]


def test_matches_come_first_though_the_descriptor_missed_them(verifier):
    query = pickle.loads(pickle.dumps(probe(turned(BRACKET, 5))))
    rows, scores = rows_of(verifier, "drilled.off", "blank.off"), np.array([0.99, 0.9])
    assert shown(verifier, verifier.ranked(query, rows, scores, 5)) == [
        ("bracket.off", "same"),
        ("coarse.stl", "same"),
        ("left.stl", "mirrored"),
        ("inches.stl", "rescaled"),
        ("drilled.off", None),
    ]
    only_old = verifier.matches(query, equal(verifier.items["catalog"], "old"))
    assert list(only_old) == rows_of(verifier, "bracket.off").tolist()


def test_a_mirror_image_at_another_size_comes_after_the_part_at_that_size(verifier):
    found = verifier.matches(probe(turned(BRACKET, 5, scale=3)))
    assert [verdict.match for verdict in found.values()] == [*["rescaled"] * 3, "mirrored"]


def test_the_nearer_size_ranks_higher_among_look_alikes(verifier):
    ids = ["screws/M5x60.stl", "hills.obj", "screws/M5x25.stl"]
    ask = probe(screw(27)), rows_of(verifier, *ids), np.array([0.95, 0.94, 0.93]), 3
    found = verifier.ranked(*ask)
    assert shown(verifier, found) == [(id, None) for id in ids[::-1]]
    assert [f.score for f in found] == sorted((f.score for f in found), reverse=True)
    assert shown(verifier, verifier.ranked(*ask, any_size=True)) == [(id, None) for id in ids]


def test_a_part_finds_where_it_is_used_and_whether_it_is_held_alone(verifier):
    [use] = where_used(verifier, probe(turned(screw(20), 0)))
    assert (use.id, use.count) == ("kit.3mf", 4)
    assert "bolt" in use.part
    assert not where_used(verifier, probe(screw(25)))
    parts = np.flatnonzero(~verifier.is_file)
    assert [held_alone(verifier, verifier.of_row(row)) for row in parts] == [
        [("old", "screws/M5x20.stl")],
        [],
    ]
