import json
import shutil
from pathlib import Path

import pytest

import vnn
from tests.photos.fixtures import CLASSES, photo_of, write_photos
from tests.stages.helpers import cli, json_lines, new_shape
from vnn.jobs.manage import rollback
from vnn.jobs.nightly import nightly
from vnn.jobs.vacuum import vacuum
from vnn_core.errors import Refused, VnnError
from vnn_core.searcher import Searcher

ORDINARY = Path(__file__).parents[1] / "data/ordinary"
SETTINGS = ["multimodal_store", "adapted_store", "labelled_store"]


def labels(hits):
    return [hit["label"] for hit in hits]


@pytest.fixture(scope="module")
def searcher(multimodal_store):
    return Searcher(multimodal_store)


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_photo_finds_its_class_and_its_very_shape(setting, parts, photos, request):
    searcher = Searcher(request.getfixturevalue(setting))
    for label in CLASSES:
        hits = searcher.search(photos / label.title() / "test/3.jpg", k=100)
        assert labels(hits[:5]) == [label] * 5
        assert [hit["catalog"] for hit in hits] == ["parts"] * 21
        assert [hit["score"] for hit in hits] == sorted((h["score"] for h in hits), reverse=True)
    for name in ("chair/test/chair_0004.off", "chair/train/chair_0002.off"):
        assert searcher.photo_hits(photo_of((parts / name).read_bytes()), 1)[0]["id"] == name


def test_words_find_their_class(searcher):
    for words, label in [("Coffee-cup!", "mug"), ("jet_plane", "airplane"), ("a seat", "chair")]:
        assert labels(searcher.search_text(words, k=5)) == [label] * 5
    assert labels(searcher.search_text("mug", k=30, label="chair")) == ["chair"] * 7
    assert searcher.search_text("mug", label="none such") == []


@pytest.mark.parametrize("words", ["chair " * 60, "chair\udcff"])
def test_words_that_the_encoder_cannot_read_match_names_only(searcher, words):
    assert searcher.search_text(words).by_name_only == ["parts"]


@pytest.mark.parametrize("words", ["", " ?! ", "x" * 10**7], ids=len)
def test_unusable_words_are_refused(searcher, words):
    with pytest.raises(Refused, match=r"no words|too long"):
        searcher.search_text(words)


def test_a_bad_picture_is_refused_with_its_cause(searcher):
    with pytest.raises(Refused, match="not an image"):
        searcher.search(ORDINARY / "photos/refuse/html_page.jpg")


def test_the_command_line_needs_neither_ray_nor_torch(searcher, multimodal_store, photos):
    photo = photos / "Mug/test/3.jpg"
    expected = [searcher.search(photo, k=3), searcher.search_text("a chair", k=3)]
    result = cli(
        "search", photo, "--text", "a chair", "--store", multimodal_store, "-k", 3, "--json"
    )
    assert json_lines(result) == [
        {"query": query, **hits.as_json()}
        for query, hits in zip([str(photo), "a chair"], expected, strict=True)
    ]
    assert "loaded: []" in result.stderr


def test_other_catalogs_name_the_flag(multimodal_store, labelled_store, photos, tmp_path):
    store = shutil.copytree(multimodal_store, tmp_path / "store")
    (tmp_path / "lamp.off").write_bytes(new_shape("lamp", 0))
    vnn.embed(str(tmp_path / "lamp.off"), str(store), up="z")
    mixed, without_words = Searcher(store), Searcher(labelled_store)
    found = mixed.search_text("lamp", k=30)
    assert [hit["catalog"] for hit in found] == ["lamp"] + ["parts"] * 21
    assert found.by_name_only == mixed.search(photos / "Mug/test/3.jpg").not_searched == ["lamp"]
    assert mixed.search_text("a mug", catalog="lamp") == []
    assert (without_words.can_search_photos, without_words.multimodal) == (True, ())
    with pytest.raises(VnnError, match="--multimodal"):
        mixed.search(photos / "Mug/test/3.jpg", catalog="lamp")


def test_a_batch_ranks_as_single_queries_do(adapted_store, photos, tmp_path):
    store = str(shutil.copytree(adapted_store, tmp_path / "store"))
    scored = vnn.evaluate(store, split="all", queries="photos", write=str(tmp_path))
    assert (scored.protocol, scored.queries, scored.gallery) == ("mi3dor", 3, 21)
    assert scored.metrics["NN"] == 1
    searcher = Searcher(store)
    for line in map(json.loads, (tmp_path / "rankings.jsonl").read_text().splitlines()):
        single = searcher.search(photos / line["query"], k=21)
        assert [hit["id"] for hit in line["results"]] == [hit["id"] for hit in single]


def test_unlabelled_photos_get_rankings_and_teach_nothing(multimodal_store, photos, tmp_path):
    store = str(shutil.copytree(multimodal_store, tmp_path / "store"))
    (folder := tmp_path / "parts").mkdir()  # the name of the shapes' catalog, too
    shutil.copy(photos / "Mug/test/3.jpg", folder / "IMG_0001.JPG")
    shutil.copy(ORDINARY / "photos/refuse/truncated.jpg", folder)
    ranked = vnn.evaluate(store, queries=str(folder), write=str(tmp_path))
    assert (ranked.queries, ranked.gallery, ranked.metrics) == (1, 21, {})
    line = json.loads((tmp_path / "rankings.jsonl").read_text())
    assert (line["query"], line["results"][0]["label"]) == ("IMG_0001.JPG", "mug")
    again = vnn.embed(str(multimodal_store.with_name("parts")), store)
    assert again.counts.get("encoded", 0) == 0
    assert Searcher(store).release == Searcher(multimodal_store).release


def test_photo_search_outlives_a_rollback_and_a_vacuum(labelled_store, photos, tmp_path):
    store = str(shutil.copytree(labelled_store, tmp_path / "store"))
    rollback(store)
    vacuum(store, keep_hours=0)
    assert labels(Searcher(store).search(photos / "Mug/test/3.jpg", k=3)) == ["mug"] * 3
    assert nightly(store).counts.get("encoded", 0) == 0


def test_the_nightly_job_learns_new_photos_but_no_test_photo(labelled_store, photos, tmp_path):
    store = str(shutil.copytree(labelled_store, tmp_path / "store"))
    source = shutil.copytree(photos, tmp_path / "photos")
    catalogs = Searcher(store).store.catalogs
    catalogs.replace("photos", [catalogs.rows("photos")[0] | {"source": str(source)}])
    before = Searcher(store).release
    shutil.move(source / "Mug/test/3.jpg", source / "Chair/test/mug.jpg")
    nightly(store)
    assert Searcher(store).release == before
    write_photos(source, ["lamp"])
    assert nightly(store).counts["encoded"] == 3  # the training photos
    assert "lamp" in Searcher(store).photo_index.contents.classes


def test_photos_of_one_class_are_refused(multimodal_store, parts, photos, tmp_path):
    store = str(shutil.copytree(multimodal_store, tmp_path / "store"))
    with pytest.raises(VnnError, match="at least two classes"):
        vnn.embed(str(parts), store, photos=str(photos / "Mug/train"))
