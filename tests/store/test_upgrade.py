"""A multimodal store of format 1, with a trained model and an untrained one, and no sources.

`answers.json` holds what commit 5b05482 answered from it, before and after a rollback.
"""

import json
import os
import shutil
import tarfile
import time
from contextlib import suppress
from itertools import count
from unittest.mock import patch

import pyarrow as pa
import pytest
from deltalake import DeltaTable

import vnn
from tests.lifetime.helpers import Killed, killed_after
from tests.stages.helpers import upload
from tests.store.write_release import ARCHIVES, QUERY
from vnn_core import migration
from vnn_core.location import Location
from vnn_core.migration import open_store
from vnn_core.search.meanings import Meaning
from vnn_core.store.store import Store


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    with tarfile.open(ARCHIVES / "format-1-multimodal.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def store(original, tmp_path):
    return shutil.copytree(original / "store", tmp_path / "store")


def assert_answers(store, original, state):
    searcher = vnn.Searcher(store)
    expected = json.loads((original / "answers.json").read_text())[state]
    assert searcher.release.model == expected["model"]
    assert [
        {name: hit[name] for name in expected["id"][0]} for hit in searcher.search(QUERY, 12)
    ] == [hit | {"score": pytest.approx(hit["score"], abs=1e-3)} for hit in expected["id"]]
    found = {
        "mesh": searcher.search(original / "query.off", 12, up="z"),
        "photo": searcher.search(original / "query.jpg", 12),
        "words": searcher.answer(Meaning(searcher, "a mug"), 12, None),  # without the names
    }
    for kind, hits in found.items():  # int8 rounds differently on other CPUs
        scores = {hit["id"]: hit["score"] for hit in expected[kind]}
        assert {hit["id"]: hit["score"] for hit in hits} == pytest.approx(scores, abs=0.05), kind
    assert searcher.search_text(QUERY.rpartition("/")[2])[0]["id"] == QUERY


def test_it_answers_as_it_did_and_rolls_back(original, location):
    store = upload(original / "store", location).uri
    assert_answers(store, original, "current")
    vnn.vacuum(store, keep_hours=0)
    assert_answers(store, original, "current")
    assert vnn.models(store, "rollback").counts["encoded"] == 0
    assert_answers(store, original, "rolled back")


def test_its_descriptors_are_kept_and_read_as_the_manual_shows(store):
    model = vnn.status(str(store)).model
    assert "described" not in vnn.models(str(store), "promote", model).counts
    table = DeltaTable(store / "descriptors")
    assert len(table.to_pandas(engine="datafusion", filters=[("model", "=", model)])) == 12


def contents(folder):
    store, searcher = open_store(folder), vnn.Searcher(folder)
    files = {table.spec.name: [(f.part, f.rows) for f in table.listing()] for table in store.tables}
    tables = [table.rows() for table in (store.shapes, store.catalogs)]
    models = sorted(store.models.rows(), key=lambda row: row["model"])
    spaces = searcher.index.manifest.spaces
    return (
        {n: sorted(f, key=str) for n, f in files.items()},
        *map(by_text, tables),
        models,
        spaces,
        searcher.search(QUERY),
    )


def by_text(rows):
    return sorted(map(str, rows))


def test_a_kill_at_any_write_loses_nothing(original, store, tmp_path):
    expected = contents(store)
    for writes in count():
        copy = shutil.copytree(original / "store", tmp_path / str(writes))
        with suppress(Killed), killed_after(writes):
            open_store(copy)
            break
        assert contents(copy) == expected, writes
        shutil.rmtree(copy)
    assert writes > 10


def test_a_store_that_cannot_be_written_names_the_cure(store):
    denied = PermissionError(13, "Permission denied")
    with (
        patch.object(Location, "write_bytes", side_effect=denied),
        pytest.raises(vnn.VnnError, match="right to write"),
    ):
        vnn.Searcher(store)


def test_an_old_log_at_the_brink_of_a_checkpoint_is_upgraded(store):
    """Every hundredth commit lets Delta Lake delete the logs of over 30 days ago."""
    while (table := DeltaTable(store / "descriptors")).version() < 98:
        table.create_write_transaction([], "append", table.schema(), "model")
    for file in (store / "descriptors/_delta_log").iterdir():
        os.utime(file, (time.time() - 40 * 86400,) * 2)
    assert len(open_store(store).descriptors.read()) == 24


@pytest.mark.parametrize("name", ["photos.safetensors", "vectors.faiss", "statistics.safetensors"])
def test_what_was_damaged_before_is_reported_and_made_again(store, name):
    for file in store.rglob(name):
        file.write_bytes(b"")
    with pytest.raises(vnn.VnnError, match="damaged"):
        vnn.status(str(store))
    vnn.catalogs(str(store), "remove", "photos")  # which makes a release, and needs no source
    assert vnn.status(str(store)).searchable == 12


def test_sizes_are_in_millimetres_where_the_unit_is_known_and_never_certain(tmp_path):
    boxes = {"a.STP": [0.01, 0.04, 0.02], "b.stl": [1, 3, 2], "c.fbx": [1, 1, 1], "d.png": None}
    measures = [{"key": name, "dimensions": box, "faces": 12} for name, box in boxes.items() if box]
    rows = Store.open(tmp_path, create=True).shapes.to_arrow([{"key": name} for name in boxes])
    rows = migration._with_measures(rows, list(boxes), pa.Table.from_pylist(measures))
    assert rows["size_mm"].to_pylist() == [[40, 20, 10], [3, 2, 1], None, None]
    assert rows["size_assumed"].to_pylist() == [True, True, None, None]


def test_its_items_have_sizes_that_any_delta_reader_finds(store):
    items = vnn.Searcher(store).index.items.to_pylist()
    assert all(i["size_assumed"] and i["triangles"] and i["path"] == i["id"] for i in items)
    shapes = DeltaTable(store / "shapes").to_pandas(engine="datafusion").set_index("id")
    assert list(shapes["size_mm"][QUERY]) == next(i["size_mm"] for i in items if i["id"] == QUERY)
