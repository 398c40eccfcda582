"""On made-up vectors: clusters round random directions."""

import numpy as np
import pyarrow as pa
import pytest

from vnn_core.errors import UsageError
from vnn_core.models.statistics import unit
from vnn_core.tagging import by_labels
from vnn_core.tagging.by_labels import ByLabels
from vnn_core.tagging.by_words import ByWords
from vnn_core.tagging.words import read_words

KINDS = np.arange(240) % 6
KEYS = [f"{number:03}" for number in range(len(KINDS))]


def clusters(seed):
    rng = np.random.default_rng(seed)
    centres = unit(rng.normal(size=(6, 64)))
    return centres, unit(centres[KINDS] + 0.08 * rng.normal(size=(len(KINDS), 64)))


def guess(vectors, labels):
    """`labels` are by row. Gives the names and confidences of all the rows."""
    labelled = pa.table({"key": [KEYS[row] for row in labels], "label": list(labels.values())})
    tagger = ByLabels(labelled, pa.array(KEYS), lambda keys: vectors[list(map(int, keys))])
    best, confidence = tagger(KEYS)
    return np.array(tagger.classes)[best], confidence


@pytest.mark.parametrize(("seed", "classes", "each"), [(0, 1, 1), (1, 2, 1), (2, 4, 1), (3, 4, 5)])
def test_a_few_labels_name_their_clusters_and_no_other(seed, classes, each):
    labels = {row: str(KINDS[row]) for row in range(6 * each) if KINDS[row] < classes}
    names, confidence = guess(clusters(seed)[1], labels)
    known = classes > KINDS
    assert (names[known] == KINDS[known].astype(str)).all()
    assert np.median(confidence[known]) > 0.9
    assert confidence[~known].max() < 0.7


def test_shapes_beyond_the_sample_are_tagged_too(monkeypatch):
    monkeypatch.setattr(by_labels, "MOST_UNLABELLED", 40)
    monkeypatch.setattr(by_labels, "MOST_LABELLED", 3)  # fewer than the classes
    names, _ = guess(clusters(0)[1], {row: str(KINDS[row]) for row in range(30)})
    assert (names == KINDS.astype(str)).all()


def test_labels_that_do_not_follow_the_shapes_earn_no_confidence():
    suppliers = np.random.default_rng(0).choice(["a", "b", "c"], 90)
    _, confidence = guess(clusters(0)[1], dict(enumerate(suppliers)))
    assert confidence[90:].max() < 0.7


@pytest.mark.parametrize("count", [1, 3])
def test_words_leave_what_they_do_not_describe_in_doubt(count):
    centres, vectors = clusters(0)
    words = 0.17 * np.linalg.pinv(centres).T[:count]  # SigLIP's cosines are that small
    tagger = ByWords("abc"[:count], words, pa.array(KEYS), lambda k: vectors[[*map(int, k)], None])
    best, confidence = tagger(KEYS)
    known = count > KINDS
    assert (best[known] == KINDS[known]).all()
    assert np.median(confidence[known]) > 0.8 > 0.5 > confidence[~known].max()


def test_words_come_as_people_list_them(tmp_path):
    (file := tmp_path / "Words.TXT").write_text("Night  stand\r\n\r\nStühle\r\n", "utf-8-sig")
    given = ["chair, night_stand,", str(file), "椅子、机"]
    assert read_words(given) == ["chair", "night_stand", "Stühle", "椅子", "机"]
    for bad in (" , ", str(tmp_path / "none.txt")):
        with pytest.raises(UsageError):
            read_words(bad)
