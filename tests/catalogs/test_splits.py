import hashlib
import random

import pytest

from vnn_core.catalogs.splits import assign_splits, is_validation, label_problems

HASHES = [hashlib.sha256(str(number).encode()).hexdigest() for number in range(10_000)]


def cut(hashes):
    return assign_splits(hashes, [None] * len(hashes))


def test_a_file_keeps_its_side_whatever_else_is_in_the_catalog():
    side, rng = dict(zip(HASHES, cut(HASHES), strict=True)), random.Random(0)
    for size in (1, 10, 1000):
        sample = rng.choices(HASHES[:500], k=size)
        assert cut(sample) == [side[content_hash] for content_hash in sample]


@pytest.mark.parametrize(("split", "share"), [("train", 0.8), ("test", 0.2)])
def test_shares_and_that_validation_is_independent(split, share):
    side = [h for h, s in zip(HASHES, cut(HASHES), strict=True) if s == split]
    assert len(side) / len(HASHES) == pytest.approx(share, abs=0.015)
    assert sum(map(is_validation, side)) / len(side) == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_a_copy_follows_the_given_split(split):
    assert assign_splits(HASHES[:50] * 2, [None] * 50 + [split] * 50) == [split] * 100


@pytest.mark.parametrize("given", [["train", "test"], ["test", "train"]])
def test_given_splits_stand_even_where_they_cross(given):
    assert assign_splits(["h"] * 3, [*given, None]) == [*given, "train"]


def test_label_problems():
    rows = [
        ("a", "1", "bed", "train"),
        ("b", "1", "sofa", "train"),
        ("c", "2", "bed", "train"),
        ("d", "2", "bed", "test"),
        ("e", "3", "bed", None),
        ("f", "3", None, "test"),
    ]
    assert label_problems(*zip(*rows, strict=True)) == [
        "identical files have different labels: a (bed), b (sofa)",
        "identical files cross the splits: c (train), d (test)",
    ]


def test_a_long_problem_is_shortened_but_shows_the_conflict():
    ids = list(map(str, range(100)))
    [problem] = label_problems(ids, ["h"] * 100, ["bed"] * 99 + ["sofa"], [None] * 100)
    assert problem.endswith("4 (bed), 99 (sofa) and 94 more")
