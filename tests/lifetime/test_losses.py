"""No job loses shapes, pictures or work that the user did not give up."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import vnn
from tests.lifetime.helpers import searchable, write_shapes
from tests.service.servers import serving
from tests.stages.helpers import new_shape
from vnn.pipelines.runtime import commits
from vnn_core.store import upkeep
from vnn_core.store.store import Store

pytestmark = pytest.mark.usefixtures("cluster")


def test_a_server_keeps_its_pictures_through_a_vacuum(plain):
    _, store = plain
    with serving(store) as server:
        shapes = server.get("/api/shapes").json()["shapes"]
        assert vnn.vacuum(store, keep_hours=0).counts["merged"] > 1
        assert [server.get(shape["thumbnail"]).status_code for shape in shapes] == [200] * 24
        assert server.get("/api/shape", id=shapes[0]["id"]).json()["faces"] > 0


def test_vacuum_keeps_what_a_job_commits_meanwhile(plain, tmp_path, monkeypatch):
    (source, store), compact, added = plain, upkeep.compact, []

    def compact_after_a_job(*arguments):
        if not added:
            added.append(write_shapes(source, range(24, 30)))
            with ThreadPoolExecutor(1) as pool:
                pool.submit(vnn.embed, str(source), store).result()
        return compact(*arguments)

    monkeypatch.setattr(upkeep, "compact", compact_after_a_job)
    vnn.vacuum(store, keep_hours=0)
    opened = Store.open(store)
    assert [len(table.read()) for table in (opened.views, opened.features)] == [30, 30]
    assert len(vnn.Searcher(store).search("chair/000.off", k=99)) == 30


@pytest.mark.slow
def test_vacuum_keeps_view_groups(trained, tmp_path):
    _, store = trained
    (config := tmp_path / "groups.yaml").write_text("train: {view_groups: 14}")
    vnn.models(store, "promote", vnn.train(store, preset="tiny", config=str(config)).model)
    opened = Store.open(store)
    before = [len(table.read()) for table in (opened.views, opened.features)]
    vnn.vacuum(store, keep_hours=0)
    assert [len(table.read()) for table in (opened.views, opened.features)] == before
    assert min(before) > 64


def test_a_subset_leaves_no_second_catalog(trained):
    source, store = trained
    vnn.reproduce(str(source), store, table=[2], preset="tiny", subset=True)
    assert vnn.nightly(store).counts["listed"] == vnn.status(store).searchable == 64


@pytest.mark.slow
def test_reproduce_trains_a_deleted_model_again(trained, tmp_path):
    source, store = trained
    (config := tmp_path / "seed.yaml").write_text("train: {seed: 3}")
    settings = {"table": [2], "preset": "tiny", "config": str(config)}
    [first] = vnn.reproduce(str(source), store, **settings).results
    vnn.vacuum(store, keep_hours=0)
    assert Store.open(store).models.rows(first.ours.model)[0]["folder"] is None
    [again] = vnn.reproduce(str(source), store, **settings).results
    assert again.ours.metrics == pytest.approx(first.ours.metrics, abs=0.02)


def test_a_half_synced_source_takes_no_shape_away(plain, monkeypatch):
    source, store = plain
    monkeypatch.setattr(commits, "COMMIT_SECONDS", 0)
    for file in sorted(source.glob("*/*.off"))[:12]:
        file.write_bytes(file.read_bytes()[:200])
    for _night in range(2):
        with pytest.raises(vnn.VnnError, match="gone or unreadable"):
            vnn.nightly(store)
        assert vnn.status(store).searchable == 24


def test_a_failed_training_holds_up_no_addition_or_removal(trained):
    source, store = trained
    (source / "chair/train/new.off").write_bytes(new_shape("chair", 1))
    (source / "chair/train/chair_0001.off").unlink()
    with pytest.raises(vnn.VnnError, match="4096 training workers"):
        vnn.nightly(store, workers=4096)
    assert searchable(store).keys() & {"chair/train/new.off", "chair/train/chair_0001.off"} == {
        "chair/train/new.off"
    }


@pytest.mark.parametrize("name", ["renamed", "elsewhere/shapes"])
def test_a_moved_source_stays_one_catalog(plain, tmp_path, name):
    source, store = plain
    vnn.embed(str(source), store, labels="folders")
    moved = shutil.copytree(source, tmp_path / name, copy_function=shutil.copyfile)
    shutil.rmtree(source)
    with pytest.raises(vnn.VnnError, match="moved from"):
        vnn.embed(str(moved), store, catalog="other")
    summary = vnn.embed(str(moved), store)
    assert (summary.catalog, summary.counts["rendered"]) == ("shapes", 0)
    assert vnn.nightly(store).counts["listed"] == vnn.status(store).searchable == 24
    assert searchable(store)["chair/000.off"]["label"] == "chair"


def test_other_files_under_the_same_names_are_no_move(plain, tmp_path):
    source, store = plain
    other = source.rename(tmp_path / "other")
    for number, file in enumerate(other.glob("*/*.off")):
        file.write_bytes(new_shape("gear", number))
    assert vnn.embed(str(other), store, up="z").catalog == "other"
    assert vnn.status(store).searchable == 48
