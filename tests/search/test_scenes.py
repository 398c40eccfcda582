"""The chair in its scenes, among other chairs. No query gives an up axis."""

import csv
import shutil
from pathlib import Path

import pytest

import vnn
from tests.stages.helpers import new_shape

DATA = Path(__file__).parents[1] / "data"
with open(DATA / "scenes/cases.csv", newline="") as cases:
    FOUND = [row["file"] for row in csv.DictReader(cases) if row["expected"].startswith("found by")]


@pytest.fixture(scope="module")
def searcher(cluster, tmp_path_factory):
    source = tmp_path_factory.mktemp("scenes")
    for name in ("ordinary/clean.off", "scenes/units_a.3mf", *(f"scenes/{name}" for name in FOUND)):
        shutil.copy(DATA / name, source)
    for seed in range(6):
        (source / f"other{seed}.off").write_bytes(new_shape("chair", seed))
    # These glTF files stand on Z, against their format.
    vnn.embed(str(source), str(store := tmp_path_factory.mktemp("store")), up="z", preset="tiny")
    return vnn.Searcher(store)


def before_any_other(hits):
    ids = [hit["id"] for hit in hits]
    return ids[: next(rank for rank, name in enumerate(ids) if name.startswith("other"))]


@pytest.mark.parametrize("name", FOUND)
def test_it_finds_the_plain_chair_and_is_found_by_it(searcher, name):
    assert "clean.off" in before_any_other(searcher.search(DATA / "scenes" / name, 30))
    assert name in before_any_other(searcher.search(DATA / "ordinary/clean.off", 30))


def test_a_file_in_inches_is_the_same_as_its_twin_in_millimetres(searcher):
    hits = {hit["id"]: hit for hit in searcher.search(DATA / "ordinary/same/step_solids.step", 30)}
    assert hits["units_a.3mf"]["match"] == "same"
    assert hits["units_a.3mf"]["size_mm"] == pytest.approx([112, 44, 40], rel=0.01)
