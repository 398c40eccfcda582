import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.search.conftest import items_of
from vnn_core.errors import Refused
from vnn_core.retrieval import texts
from vnn_core.retrieval.texts import TextIndex, update_texts
from vnn_core.search.names import Names
from vnn_core.search.signal import GOOD_SCORE
from vnn_core.store.manifests import TextSpace
from vnn_core.store.store import Store

PATHS = [
    *("chairRoundedCushion.obj", "chairRounded.obj", "chairRounded.stl", "chair.obj"),
    *("Screw M20x5.step", "Screw M5x200.step", "Screw M5x20.step", "y-motor-holder.stl"),
    *("Tube 250x250x6.3.stl", "Tube 250x250x63.stl", "Tube 250x250x6.stl"),
    *("kitchencounter_A.fbx", "kitchencounter_B.fbx", "apple/textured.obj", "house.glb"),
    *("木の椅子.glb", "机.glb", "Стул_круглый.obj", "कुर्सी.obj", "Weißer Bürostuhl.obj", "+++.stl"),
    "a1.stl",
]
DESCRIBED = [("number", "AB-1234/7"), ("description", "Bracket for the boxes, galvanised")]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    items = items_of(PATHS, attributes=[None] * (len(PATHS) - 1) + [DESCRIBED])
    return TextIndex(Store.open(tmp_path_factory.mktemp("store"), create=True), TextSpace(), items)


def found(index, text, allowed=None, paths=PATHS):
    ranking = Names(index, text).rank(10, allowed)
    return {paths[row]: score for row, score in ranking.by_row().items()}


@pytest.mark.parametrize(
    ("path", "texts"),
    [
        ("chairRounded.obj", ["chairRounded", "chair_rounded", "rounded chair", "CHAIRROUNDED"]),
        ("chairRounded.obj", ["a rounded chair", "chair round", "chairRuonded", "rounded chairs"]),
        ("chairRounded.stl", ["chairRounded.stl", " ChairRounded.STL\n"]),
        ("chairRoundedCushion.obj", ["cushion", "chairroundedcu", "cushoin"]),
        ("chair.obj", ["chair", "chairs", "\u201cchair\u201d", "chair\udcff"]),
        (
            "Screw M5x20.step",
            ["M5x20", "M5 x 20", "m5X20", "M5\u00d720", "M5*20", "\uff2d\uff15x20"],
        ),
        ("y-motor-holder.stl", ["y-motor-holder.stl", "y motor holder", "y_motor_holder.step"]),
        ("Tube 250x250x6.3.stl", ["250x250x6.3", "250 x 250 x 6,3"]),
        ("Tube 250x250x6.stl", ["250x250x6"]),
        ("kitchencounter_B.fbx", ["kitchen counter b", "counter B"]),
        ("apple/textured.obj", ["apple"]),
        ("木の椅子.glb", ["椅子", "木の椅子"]),
        ("机.glb", ["机"]),
        ("Стул_круглый.obj", ["круглый стул", "СТУЛ"]),
        ("कुर्सी.obj", ["कुर्सी"]),
        ("Weißer Bürostuhl.obj", ["weisser burostuhl", unicodedata.normalize("NFD", "Bürostuhl")]),
        ("+++.stl", ["+++"]),
        ("a1.stl", ["ab 1234 7", "AB1234", "galvanised bracket", "box"]),
    ],
)
def test_a_name_is_found_as_people_type_it(index, path, texts):
    assert {text: next(iter(found(index, text)), None) for text in texts} == dict.fromkeys(
        texts, path
    )


def test_only_a_shape_with_all_the_words_is_a_good_match(index):
    for text in ("M5x20", "rounded chair", "apple", "galvanised"):
        assert max(found(index, text).values()) >= GOOD_SCORE
    for text in ("Screw M5x21", "horse", "red apple"):
        assert 0 < max(found(index, text).values()) < GOOD_SCORE
    assert found(index, "asdfgh") == {}


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.text(max_size=40) | st.text('chair AND"()*^:~[].\\5x', max_size=20))
def test_any_text_is_words_and_never_syntax(index, text):
    try:
        scores = list(found(index, text).values())
    except Refused as cause:
        assert "no words" in str(cause)  # noqa: PT017
    else:
        assert all(0 < score <= 1 for score in scores)
        assert np.all(np.diff(scores) < 1e-6)


@pytest.mark.parametrize("few", [0, 1000])
def test_a_filter_finds_what_lies_far_down(tmp_path, monkeypatch, few):
    monkeypatch.setattr(texts, "FEW_ALLOWED", few)
    paths = [*(f"bolt {n}.stl" for n in range(300)), "bolt with a very long name.stl"]
    index = TextIndex(Store.open(tmp_path, create=True), TextSpace(), items_of(paths))
    assert list(found(index, "bolt", np.arange(301) == 300, paths)) == paths[-1:]


def test_a_change_writes_little_and_answers_as_a_fresh_index_does(tmp_path):
    store, rng = Store.open(tmp_path, create=True), np.random.default_rng(0)
    paths, labels = [f"bolt {n}.stl" for n in range(2000)], ["old"] * 2000
    first = space = update_texts(store, TextSpace(), items_of(paths, label=labels))
    assert update_texts(store, first, items_of(paths, label=labels)) == first
    for step in range(6):
        labels[rng.integers(len(labels))] = "renamed"
        del paths[step], labels[step]
        space = update_texts(store, space, items := items_of(paths, label=labels))
    sizes = [segment.files.file(store).entry().size for segment in space.segments]
    assert space.segments[0] == first.segments[0]
    assert max(sizes[1:]) < sizes[0] / 10
    for known in (space, first):  # a release's own segments, and stale ones
        stored, fresh = (TextIndex(store, one, items) for one in (known, TextSpace()))
        for text in ("renamed", "bolt 0", "old bolt 77"):
            expected = found(fresh, text, paths=paths)
            assert list(found(stored, text, paths=paths).values()) == list(expected.values())
        assert len(found(stored, "renamed", paths=paths)) == labels.count("renamed")
