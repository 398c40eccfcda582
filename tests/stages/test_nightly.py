"""Unattended operation: nights of changes, promotion, rollback and upkeep."""

import threading
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

import vnn
from tests.stages.helpers import new_shape, private_copy
from vnn_core.location import Location
from vnn_core.store.heartbeats import heartbeat
from vnn_core.store.store import Store

CHAIR = "chair/train/chair_0001.off"


@contextmanager
def searching(store):
    """A client that searches all the time. Yields the releases that answered it."""
    stop, releases, errors = threading.Event(), set(), []

    def search():
        while not stop.wait(0.5):
            try:
                searcher = vnn.Searcher(store)
                assert searcher.search(CHAIR, k=3)[0]["id"] == CHAIR
                releases.add(searcher.release.release)
            except Exception as error:  # noqa: BLE001
                errors.append(error)

    client = threading.Thread(target=search)
    client.start()
    try:
        yield releases
    finally:
        stop.set()
        client.join()
    assert not errors


def searchable(store):
    return {item["id"]: item for item in vnn.Searcher(store).index.items.to_pylist()}


def assert_neighbours_equal_search(store, k):
    searcher, rows = vnn.Searcher(store), Store.open(store).neighbours.rows()
    assert len(rows) == k * searcher.release.shapes
    for name in searchable(store):
        found = [hit["id"] for hit in searcher.search(name, k + 1) if hit["id"] != name][:k]
        assert [row["neighbour_id"] for row in rows if row["id"] == name] == found


def test_three_nights_then_a_rollback_and_a_vacuum(trained_store, catalog, tmp_path):
    source, store = private_copy(trained_store, catalog, tmp_path)
    first = vnn.status(store).model
    spoilt = tmp_path / "spoilt.yaml"
    spoilt.write_text("train: {rate: 1.0e-9, epochs: 1}")
    with searching(store) as releases:
        # One file is added, to the test split: there is nothing new to learn from.
        (source / "chair/test/added.off").write_bytes(new_shape("chair", 1))
        counts = vnn.nightly(store).counts
        assert (counts["read"], counts["rendered"], counts["encoded"]) == (1, 1, 1)
        assert "trained" not in counts
        vnn.neighbours(store, k=3)

        # Files are changed, relabelled and removed, and the candidate is a bad one.
        before = searchable(store)
        (source / "chair/train/chair_0002.off").write_bytes(new_shape("chair", 2))
        (source / "chair/train/chair_0003.off").rename(source / "table/train/moved.off")
        (source / "chair/train/chair_0005.off").unlink()
        summary = vnn.nightly(store, "tiny", str(spoilt))
        assert (summary.counts["rendered"], summary.counts["encoded"], summary.model) == (
            1,
            1,
            first,
        )
        candidate = vnn.models(store).rows[-1]
        assert candidate["verdict"].startswith("rejected")
        after = searchable(store)
        assert before.keys() - after.keys() == {f"chair/train/chair_000{n}.off" for n in (3, 5)}
        assert after["table/train/moved.off"]["label"] == "table"
        assert after["chair/train/chair_0002.off"] != before["chair/train/chair_0002.off"]
        assert_neighbours_equal_search(store, 3)

        # Nothing has changed.
        release = vnn.status(store).release
        counts = vnn.nightly(store, "tiny", str(spoilt)).counts
        assert (counts["read"], counts["encoded"], vnn.status(store).release) == (0, 0, release)

        Store.open(store).neighbours.commit(lambda present: ([], list(present)))
        vnn.models(store, "promote", candidate["model"])
        assert vnn.status(store).model == candidate["model"]
        vnn.models(store, "rollback")
        assert (vnn.status(store).model, searchable(store)) == (first, after)
    assert len(releases) >= 3

    opened = Store.open(store)
    with heartbeat(opened, "0" * 16, datetime(2020, 1, 1, tzinfo=UTC)):
        assert not any(vnn.vacuum(store, keep_hours=0).counts.values())
    own_files = [
        opened.root / name for name in ("views/mine.parquet", "indexes/mine/items.parquet")
    ]
    for file in own_files:
        file.write_bytes(b"")
    hits = vnn.Searcher(store).search(source / CHAIR)
    assert vnn.vacuum(store, keep_hours=0).counts["deleted"] > 0
    assert all(file.is_file() for file in own_files)
    assert vnn.Searcher(store).search(source / CHAIR) == hits
    assert len(opened.views.read()) == len(opened.descriptors.read()) == len(after)
    assert vnn.nightly(store, "tiny", str(spoilt)).counts["read"] == 0
    with pytest.raises(vnn.VnnError, match="deleted by"):
        vnn.models(store, "promote", candidate["model"])
    with pytest.raises(vnn.VnnError, match="no earlier model"):
        vnn.models(store, "rollback")


def test_catalogs_are_searched_alone_or_together_and_can_be_removed(
    trained_store, catalog, tmp_path
):
    _, store = private_copy(trained_store, catalog, tmp_path)
    extra = Location.parse(tmp_path / "extra")
    (extra / CHAIR).write_bytes(new_shape("chair", 3))
    vnn.embed(extra.uri, store, up="z")
    searcher = vnn.Searcher(store)
    assert len(searcher.search(f"extra:{CHAIR}", k=100)) == 65
    assert [hit["catalog"] for hit in searcher.search(CHAIR, catalog="extra")] == ["extra"]
    with pytest.raises(vnn.VnnError, match="several catalogs"):
        searcher.search(CHAIR)

    extra.delete_folder()
    with pytest.raises(vnn.VnnError, match="'extra' was not updated"):
        vnn.nightly(store)
    assert vnn.status(store).searchable == 65
    vnn.catalogs(store, "remove", "extra")
    assert [row["catalog"] for row in vnn.catalogs(store).rows] == ["shapes"]
    assert vnn.status(store).searchable == 64
    with pytest.raises(vnn.VnnError, match="delete the store instead"):
        vnn.catalogs(store, "remove", "shapes")
