"""Catalogs with bad files, on a folder and on S3."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import vnn
from tests.stages.helpers import new_shape, upload
from vnn_core.store.arrays import read_views
from vnn_core.store.store import Store

pytestmark = pytest.mark.usefixtures("cluster")
ORDINARY = Path(__file__).parents[1] / "data/ordinary"


def write_shapes(folder, count):
    for seed in range(count):
        (folder / f"{seed}.off").write_bytes(new_shape("chair", seed))
    return folder


def shapes_by_id(store):
    return {row["id"]: row for row in Store.open(store).shapes.rows()}


def test_every_ordinary_file_gives_the_clean_views_or_a_cause(location):
    source, store = upload(ORDINARY, location / "ordinary"), (location / "store").uri
    vnn.render(source.uri, store, up="z")
    shapes, opened = shapes_by_id(store), Store.open(store)
    located = opened.views.locate(shapes["clean.off"]["recipe"])
    clean = read_views(opened, [located[shapes["clean.off"]["key"]]]).astype(int)
    with (ORDINARY / "cases.csv").open(encoding="utf-8") as file:
        cases = [case for case in csv.DictReader(file) if not case["file"].startswith("photos/")]
    assert len(cases) == 200
    for case in cases:
        name, expected = case["file"], case["expected"]
        if expected.startswith(("skip", "not a model")):
            assert name not in shapes
        elif shapes[name]["status"] == "ok":
            assert not expected.startswith("refuse") or "or the clean" in expected, name
            views = read_views(opened, [located[shapes[name]["key"]]])
            assert np.mean(abs(views - clean) > 12) < 0.005, name
        else:
            assert "refus" in expected, (name, shapes[name]["error"])
            assert shapes[name]["status"] == "refused"
            assert shapes[name]["error"]
    assert vnn.render(source.uri, store).counts["read"] == 0


def test_an_unlabelled_catalog_is_searchable_without_training(location):
    source, store = write_shapes(location / "parts", 6), (location / "store").uri
    (source / "copy.off").write_bytes(new_shape("chair", 0))
    (source / "broken.off").write_bytes(b"OFF\n3 1 0\n0 0")
    summary = vnn.run(source.uri, store, preset="tiny")
    assert (summary.counts["refused"], summary.evaluations) == (1, ())
    assert len(Store.open(store).views.read()) == 6
    status = vnn.status(store, problems=True)
    assert (status.searchable, status.catalogs[0]["up"]) == (7, "z")
    assert status.problems[0].startswith("parts: broken.off: ")
    [hit] = vnn.Searcher(store).search((source / "0.off").uri, k=1)
    assert hit["files"] == ["0.off", "copy.off"]


def test_a_run_in_which_nothing_can_be_read_fails(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.off").write_text("<html>")
    with pytest.raises(vnn.VnnError, match="none of the files of"):
        vnn.render(str(tmp_path / "parts"), str(tmp_path / "store"))
    assert vnn.status(str(tmp_path / "store")).runs[-1]["outcome"] == "failed"


def test_a_side_file_that_arrives_or_changes_is_noticed(location):
    source, store = write_shapes(location / "parts", 1), (location / "store").uri
    (source / "a.gltf").write_bytes((ORDINARY / "same/gltf_external.gltf").read_bytes())
    buffer, hashes = (ORDINARY / "same/gltf_external.bin").read_bytes(), []
    vnn.render(source.uri, store, preset="tiny")
    assert "missing" in shapes_by_id(store)["a.gltf"]["error"]
    for data in (buffer, buffer + bytes(4)):
        (source / "gltf_external.bin").write_bytes(data)
        assert vnn.render(source.uri, store, preset="tiny").counts["read"] == 1
        row = shapes_by_id(store)["a.gltf"]
        assert (row["status"], row["up"]) == ("ok", "y")
        hashes.append(row["content_hash"])
    assert hashes[0] != hashes[1]


def test_losing_much_of_a_catalog_or_changing_its_source_needs_confirming(location):
    source, store = write_shapes(location / "parts", 12), (location / "store").uri
    vnn.render(source.uri, store, up="z", preset="tiny")
    for seed in range(3):
        (source / f"{seed}.off").delete()
        (source / f"{seed + 3}.off").write_bytes(b"")
    with pytest.raises(vnn.VnnError, match="6 of the 12 shapes"):
        vnn.render(source.uri, store, preset="tiny")
    other = write_shapes(location / "other", 1)
    with pytest.raises(vnn.VnnError, match="comes from"):
        vnn.render(other.uri, store, catalog="parts", preset="tiny")
    assert vnn.status(store).catalogs[0]["shapes"] == 12
    vnn.render(source.uri, store, preset="tiny", confirm=True)
    assert vnn.status(store).catalogs[0]["shapes"] == 6


def test_an_archive_gives_the_same_shapes_as_its_folder(catalog, tmp_path):
    store = str(tmp_path / "store")
    assert vnn.render(str(catalog), store, up="z", preset="tiny").counts["rendered"] == 64
    for kind in ("zip", "gztar"):
        archive = shutil.make_archive(tmp_path / kind, kind, catalog)
        counts = vnn.render(archive, store, up="z", preset="tiny").counts
        assert (counts["read"], counts["rendered"]) == (64, 0)
