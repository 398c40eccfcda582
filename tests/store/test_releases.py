"""Stores that earlier versions wrote still open whole."""

import json
import tarfile
from functools import partial

import numpy as np
import pytest

import vnn
from tests.stages.helpers import new_shape
from tests.store.write_release import ARCHIVES, QUERY, contents
from vnn_core.reports.thumbnails import Thumbnails

RELEASED_FORMATS = [1, 2]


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


@pytest.mark.parametrize("unpacked", RELEASED_FORMATS[1:], indirect=True)
def test_parts_sizes_attributes_and_colours_need_no_source(unpacked):
    assert vnn.status(str(unpacked / "store")).searchable > 0  # it checks every file
    searcher = vnn.Searcher(unpacked / "store")
    screws = searcher.search(unpacked / "new_screw.stl", unit="mm", every_file=True)
    assert {(hit["id"], hit["part"]) for hit in screws if hit["match"] == "same"} == {
        ("screws/cap_screw_M5x20.stl", None),
        ("projects/shaft_support.3mf", "screw"),
    }
    assert screws[0]["size_mm"] == pytest.approx([25, 8.5, 8.5], abs=0.1)
    assert searcher.search_text("bracket 30")[0]["id"] == "brackets/bracket_30.stl"
    brass = searcher.search([], where="material=brass")
    assert {hit["id"] for hit in brass} == {f"washers/washer_M{size}.stl" for size in (4, 5, 6)}
    picture = Thumbnails(searcher.store).image("assets", "kit.zip!/bar_stool_red.glb")
    red, green, _ = np.asarray(picture, int).T
    assert (red - green).max() > 80
