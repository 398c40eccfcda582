import csv
import shutil
from pathlib import Path

import pytest

import vnn
from tests.photos.fixtures import CLASSES
from vnn.pipelines import tag as stage
from vnn_core.store.store import Store


@pytest.fixture(scope="module")
def store(multimodal_store, tmp_path_factory):
    """Its catalog "mine" has one label in each class, and an attribute."""
    folder = tmp_path_factory.mktemp("tags")
    files = sorted(multimodal_store.with_name("parts").rglob("*.off"))
    rows = [
        (f"={file.stem}", file, "" if at % 7 else file.parts[-3], "cm", "-oak")
        for at, file in enumerate(files)
    ]
    with (folder / "mine.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("id", "path", "label", "unit", "material"), *rows])
    store = str(shutil.copytree(multimodal_store, folder / "store"))
    vnn.embed(str(folder / "mine.csv"), store, up="z")
    return store


def true_class(name):
    return name.strip("'=").rpartition("_")[0]


def shapes(store):
    columns = ["id", "key", "size_mm", "attributes", "label"]
    return Store.open(store).shapes.read("mine", columns).sort_by("id").to_pylist()


@pytest.mark.parametrize("words", [None, ", ".join(CLASSES)])
def test_it_suggests_the_right_labels_on_ray(store, words, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setattr(stage, "SHAPES_PER_TASK", 10)
    done = vnn.tag(store, "mine", words)
    tags = Store.open(store).tags.rows("mine")
    assert (done.unlabelled, done.classes, len(tags)) == (18, 3, 18)
    assert all(tag["best_guess"] == true_class(tag["id"]) for tag in tags)
    assert all(bool(tag["label"]) == (tag["confidence"] >= 0.7) for tag in tags)
    assert done.suggested == sum(bool(tag["label"]) for tag in tags) > 12


def test_words_that_describe_nothing_are_left_blank(store):
    assert vnn.tag(store, "mine", ["banana", "guitar"]).suggested == 0


def test_its_sheet_is_a_manifest_of_the_same_catalog(store, tmp_path):
    store, before = str(shutil.copytree(store, tmp_path / "store")), shapes(store)
    done = vnn.tag(store, "mine", out=str(tmp_path / "tags.csv"), min_confidence=0)
    assert ",=" not in Path(done.out).read_text()
    assert vnn.embed(done.out, store, catalog="mine", confirm=True).counts["encoded"] == 0
    for old, new in zip(before, shapes(store), strict=True):
        assert new == old | {"label": true_class(old["id"]), "attributes": new["attributes"]}
        assert ("material", "-oak") in new["attributes"]
    with pytest.raises(vnn.VnnError, match="has a label already"):
        vnn.tag(store, "mine")
