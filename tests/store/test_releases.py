"""Stores that earlier versions wrote still open whole."""

import json
import tarfile
from functools import partial

import pytest

import vnn
from tests.stages.helpers import new_shape
from tests.store.write_release import ARCHIVES, QUERY, contents

RELEASED_FORMATS = [1]


@pytest.fixture(params=RELEASED_FORMATS)
def unpacked(request, tmp_path):
    with tarfile.open(ARCHIVES / f"format-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_every_table_and_the_index_are_read(unpacked):
    expected, found = (
        json.loads((unpacked / "contents.json").read_text()),
        contents(unpacked / "store"),
    )
    assert all(expected["rows"].values())
    assert expected["rows"].items() <= found["rows"].items()
    assert set(found["nearest"]) == set(expected["nearest"])


def test_its_model_still_matches_its_descriptors(unpacked):
    searcher = vnn.Searcher(unpacked / "store")
    search = partial(searcher.search, up="z", verify=False)
    by_mesh, by_id = search(unpacked / "shapes" / QUERY), search(QUERY)
    assert {hit["id"] for hit in by_mesh[:2]} == {hit["id"] for hit in by_id[:2]}
    assert by_mesh[0]["score"] > 0.98


def test_it_takes_a_new_catalog_and_keeps_its_work(unpacked, cluster):
    store, before = str(unpacked / "store"), vnn.status(str(unpacked / "store"))
    (unpacked / "new.off").write_bytes(new_shape("chair", 0))
    summary = vnn.embed(str(unpacked / "new.off"), store, up="z")
    assert (summary.model, summary.counts["rendered"], summary.counts["encoded"]) == (
        before.model,
        1,
        1,
    )
    assert vnn.status(store).searchable == before.searchable + 1
