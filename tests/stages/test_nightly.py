"""Unattended operation: nights of changes, promotion, rollback and upkeep."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

import vnn
from tests.service.servers import wait_for
from tests.stages.helpers import new_shape, private_copy
from vnn_core.location import Location
from vnn_core.store.heartbeats import heartbeat
from vnn_core.store.store import Store
from vnn_core.synthetic import CLASSES

CHAIR = "chair/train/chair_0001.off"


@contextmanager
def searching(store):
    """A client that searches all the time. Yields a wait for the current release to answer it."""
    stop, releases = threading.Event(), set()

    def search():
        while not stop.wait(0.1):
            searcher = vnn.Searcher(store)
            assert searcher.search(CHAIR, k=3)[0]["id"] == CHAIR
            releases.add(searcher.release.release)

    def answered():
        release = vnn.status(store).release
        wait_for(lambda: release in releases or client.done())
        return release

    with ThreadPoolExecutor() as pool:
        client = pool.submit(search)
        try:
            yield answered
        finally:
            stop.set()
    client.result()


@pytest.fixture(scope="module")
def retrained(trained_store, catalog, tmp_path_factory):
    """A store and its source, the night after the untrained model met a better candidate."""
    folder = tmp_path_factory.mktemp("retrained")
    source, store = private_copy(trained_store, catalog, folder)
    vnn.models(store, "rollback")
    for label in CLASSES[:4]:
        (source / label / "val").mkdir()
        for seed, split in enumerate(["train"] * 16 + ["val"] * 50, 100):
            (source / label / f"{split}/{seed}.off").write_bytes(new_shape(label, seed))
    (longer := folder / "longer.yaml").write_text("train: {epochs: 15}")
    vnn.nightly(store, "tiny", str(longer))
    return store, source, str(longer)


def newest_verdict(store):
    """The last trained model, the gate's word on it, its first tier and its rival's."""
    row = [row for row in vnn.models(store).rows if row["classes"]][-1]
    new, old = re.findall(r"first tier (\S+) against (\S+)", row["verdict"])[-1]
    return row["model"], row["verdict"].partition(":")[0], float(new), float(old)


def searchable(store):
    return {item["id"]: item for item in vnn.Searcher(store).index.items.to_pylist()}


def assert_neighbours_equal_search(store, k):
    searcher, rows = vnn.Searcher(store), Store.open(store).neighbours.rows()
    assert len(rows) == k * searcher.release.shapes
    for name in searchable(store):
        found = [hit["id"] for hit in searcher.search(name, k + 1, verify=False)[1:]]
        assert [row["neighbour_id"] for row in rows if row["id"] == name] == found


def test_a_better_candidate_is_promoted_but_not_again_after_a_rollback(retrained, tmp_path):
    (_, store), config = private_copy(*retrained[:2], tmp_path), retrained[2]
    candidate, verdict, score, untrained = newest_verdict(store)
    assert (candidate, verdict) == (vnn.status(store).model, "promoted")
    assert score - untrained > 0.05
    vnn.models(store, "rollback")
    assert vnn.nightly(store, "tiny", config).model == vnn.status(store).model != candidate


def test_three_nights_then_a_rollback_and_a_vacuum(retrained, tmp_path):
    source, store = private_copy(*retrained[:2], tmp_path)
    first, _, best, _ = newest_verdict(store)
    (spoilt := tmp_path / "spoilt.yaml").write_text("train: {rate: 1.0e-9, epochs: 1}")
    with searching(store) as answered:
        releases = [answered()]

        # One file is added, to the test split: there is nothing new to learn from.
        (source / "chair/test/added.off").write_bytes(new_shape("chair", 1))
        counts = vnn.nightly(store).counts
        assert (counts["read"], counts["rendered"], counts["encoded"]) == (1, 1, 1)
        assert "trained" not in counts
        vnn.neighbours(store, k=3)
        releases.append(answered())

        # Files are changed, relabelled and removed, and the candidate is a bad one.
        before = searchable(store)
        (source / "chair/train/chair_0002.off").write_bytes(new_shape("chair", 2))
        (source / "chair/train/chair_0003.off").rename(source / "table/train/moved.off")
        (source / "chair/train/chair_0005.off").unlink()
        summary = vnn.nightly(store, "tiny", str(spoilt))
        counts = summary.counts
        assert (counts["rendered"], counts["encoded"], summary.model) == (1, 1, first)
        candidate, verdict, score, _ = newest_verdict(store)
        assert verdict == "rejected"
        assert score - best < -0.05
        after = searchable(store)
        assert before.keys() - after.keys() == {f"chair/train/chair_000{n}.off" for n in (3, 5)}
        assert after["table/train/moved.off"]["label"] == "table"
        assert after["chair/train/chair_0002.off"] != before["chair/train/chair_0002.off"]
        assert_neighbours_equal_search(store, 3)

        # Nothing has changed.
        releases.append(answered())
        counts = vnn.nightly(store, "tiny", str(spoilt)).counts
        assert (counts["read"], counts["encoded"], answered()) == (0, 0, releases[-1])

        Store.open(store).neighbours.commit(lambda present: ([], list(present)))
        vnn.models(store, "promote", candidate)
        assert vnn.status(store).model == candidate
        releases.append(answered())
        vnn.models(store, "rollback")
        assert (vnn.status(store).model, searchable(store)) == (first, after)
        releases.append(answered())
    assert len(set(releases)) == 5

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
    assert not opened.descriptors.files(candidate)
    assert vnn.nightly(store, "tiny", str(spoilt)).counts["read"] == 0
    with pytest.raises(vnn.VnnError, match="deleted by"):
        vnn.models(store, "promote", candidate)
    vnn.models(store, "rollback")
    assert (vnn.Searcher(store).model.spec.head, searchable(store)) == (None, after)
    vnn.vacuum(store, keep_hours=0)
    assert len(opened.views.read()) == len(opened.descriptors.read()) == len(after)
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
