"""The main job, and the commands that read its result."""

import json

import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable
from PIL import Image

import vnn
from tests.stages.helpers import cli, json_lines, new_shape, private_copy
from vnn_core.axes import AXES
from vnn_core.rendering.cameras import TO_Z_UP
from vnn_core.store.store import Store
from vnn_core.synthetic import CLASSES, off_bytes

CHAIR = "chair/train/chair_0001.off"


def test_the_trained_model_retrieves_its_classes(trained_store):
    [result] = json_lines(
        cli("evaluate", "--store", trained_store, "--catalog", "shapes", "--json")
    )
    assert (result["protocol"], result["queries"], result["gallery"]) == ("modelnet", 16, 16)
    assert 0.9 < result["metrics"]["mAP"] <= result["metrics"]["AUC"] <= 1


def test_the_same_command_again_computes_nothing_and_loads_no_ray(trained_store, catalog):
    before = {table.spec.name: table.version() for table in Store.open(trained_store).tables}
    result = cli(
        "run", catalog, "--store", trained_store, "--up", "z", "--preset", "tiny", "--json"
    )
    after = {table.spec.name: table.version() for table in Store.open(trained_store).tables}
    assert [name for name in after if after[name] != before[name]] == ["runs"]
    assert "loaded: []" in result.stderr
    assert min(json.loads(result.stdout)["seconds"].values()) >= 0
    counts = json.loads(result.stdout)["counts"]
    assert (counts["read"], counts["rendered"], counts["encoded"]) == (0, 0, 0)


@pytest.mark.parametrize("arguments", [["--help"], ["status"], ["search", CHAIR], ["models"]])
def test_quick_commands_load_no_heavy_library(trained_store, arguments, monkeypatch):
    monkeypatch.setenv("VNN_STORE", str(trained_store))
    assert "loaded: []" in cli(*arguments).stderr


def test_only_new_files_are_rendered_and_nothing_else_changes(trained_store, catalog, tmp_path):
    source, store = private_copy(trained_store, catalog, tmp_path)
    vnn.export(store, str(tmp_path / "before.parquet"))
    for seed in range(10):
        (source / f"chair/train/new_{seed}.off").write_bytes(new_shape("chair", seed))
    (source / CHAIR).rename(source / "chair/train/renamed.off")
    counts = vnn.embed(str(source), store).counts
    assert (counts["read"], counts["rendered"], counts["encoded"]) == (11, 10, 10)
    vnn.export(store, str(tmp_path / "after.parquet"))
    before, after = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("before", "after"))
    assert list(after.columns[:4]) == ["id", "label", "split", "descriptor"]
    assert (len(after), len(after.descriptor[0])) == (74, 512)
    both = before.merge(after, on="id")
    assert len(both) == 63
    assert np.array_equal(np.stack(both.descriptor_x), np.stack(both.descriptor_y))


def test_search_takes_files_and_ids_and_goes_on_after_a_bad_one(trained_store, catalog):
    queries = catalog / CHAIR, "absent.off", f"shapes:{CHAIR}"
    result = cli("search", *queries, "--store", trained_store, "-k", 3, "--json", code=1)
    assert "absent.off: no such file" in result.stderr
    assert "'ray'" not in result.stderr
    by_file, by_id = json_lines(result)
    assert [hit["id"] for hit in by_file["results"]] == [hit["id"] for hit in by_id["results"]]
    best = by_id["results"][0]
    assert {"id": CHAIR, "catalog": "shapes", "label": "chair"}.items() <= best.items()
    assert best["score"] == pytest.approx(1, abs=0.05)


def test_filters_and_a_k_past_the_catalog(trained_store):
    searcher = vnn.Searcher(trained_store)
    assert len(searcher.search(CHAIR, k=1000)) == 64
    assert [hit["label"] for hit in searcher.search(CHAIR, k=50, label=CLASSES[1])] == [
        CLASSES[1]
    ] * 16
    assert searcher.search(CHAIR, label="no such label") == []
    with pytest.raises(vnn.VnnError, match="no catalog 'other'"):
        searcher.search(CHAIR, catalog="other")


@pytest.mark.parametrize("up", AXES)
def test_a_query_finds_its_original_whichever_way_is_up(trained_store, catalog, tmp_path, up):
    from vnn_core.catalogs.loading import fetch_file

    mesh = fetch_file(catalog / CHAIR).mesh()
    (tmp_path / "turned.off").write_bytes(
        off_bytes(25.4 * mesh.vertices @ TO_Z_UP[up] + 9, mesh.faces)
    )
    [best] = vnn.Searcher(trained_store).search(tmp_path / "turned.off", k=1, verify=False)
    assert best["id"] == CHAIR


def test_evaluation_ranks_as_search_does(trained_store):
    evaluation = vnn.evaluate(str(trained_store), split="all")
    searcher = vnn.Searcher(trained_store)
    for row in Store.open(trained_store).rankings.rows(evaluation.evaluation)[::7]:
        hits = searcher.search(row["id"], verify=False)
        assert row["neighbour_ids"][:10] == [hit["id"] for hit in hits]
        assert row["relevant"] == [label == row["label"] for label in row["neighbour_labels"]]


@pytest.mark.parametrize(("protocol", "file"), [("psb", "vnn.matrix"), ("shrec17", None)])
def test_official_files_are_written(trained_store, tmp_path, protocol, file):
    ours = vnn.evaluate(str(trained_store), protocol=protocol, write=str(tmp_path))
    if file:
        again = vnn.score(tmp_path / file, protocol, labels=tmp_path / "vnn.cla")
        assert again.metrics == pytest.approx(ours.metrics)
    else:
        lists = {path.name: path.read_text().splitlines() for path in tmp_path.iterdir()}
        assert [lines[0].split()[0] for lines in lists.values()] == list(lists)
        # A list is as long as its predicted class is large, so this counts the classes.
        assert sum(1 / len(lines) for lines in lists.values()) == pytest.approx(4)


def test_exported_descriptors_score_as_the_plain_evaluation(trained_store, tmp_path):
    cli("export", "--store", trained_store, "--out", tmp_path / "own.parquet")
    result = cli("score", tmp_path / "own.parquet", "--json")
    assert "loaded: []" in result.stderr
    plain = vnn.evaluate(str(trained_store), space="plain")
    assert json.loads(result.stdout)["metrics"] == pytest.approx(plain.metrics)


def test_pandas_reads_every_table(trained_store):
    folders = [path.parent for path in trained_store.glob("*/_delta_log")]
    frames = {folder.name: DeltaTable(folder).to_pandas(engine="datafusion") for folder in folders}
    assert {
        "shapes",
        "views",
        "features",
        "descriptors",
        "releases",
        "rankings",
        "metrics",
        "runs",
    } <= set(frames)
    assert all(len(frame) for frame in frames.values())
    row = frames["shapes"].merge(frames["views"], on="key").iloc[0]
    views = np.frombuffer(row["pixels"], np.uint8).reshape(row["shape"])
    assert views.shape == (12, 56, 56)
    assert views.min() < views.max() == 255


def test_training_metrics_reach_tensorboard(trained_store):
    from tensorboardX.proto.event_pb2 import Event

    [file] = trained_store.glob("tensorboard/*/*tfevents*")
    data, points = file.read_bytes(), set()
    while data:
        size = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        points |= {(event.step, value.tag) for value in event.summary.value}
    rows = Store.open(trained_store).epochs.rows()
    assert points == {(row["epoch"], row["metric"]) for row in rows}
    assert (1, "train/loss") in points


def test_views_need_no_store_and_go_on_after_a_refusal(catalog, tmp_path):
    (tmp_path / "empty.stl").touch()
    result = cli(
        "views", tmp_path / "empty.stl", catalog / CHAIR, "--out", tmp_path / "out", code=1
    )
    assert "empty.stl: " in result.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["chair_0001.off.png"]
    assert Image.open(tmp_path / "out/chair_0001.off.png").size == (12 * 224, 224)


def test_mistakes_get_a_message_and_the_right_exit_code(trained_store, tmp_path):
    assert "is not a store" in cli("status", "--store", tmp_path, code=1).stderr
    assert "no preset" in cli("train", "--store", trained_store, "--preset", "x", code=1).stderr
    assert "--up" in cli("run", tmp_path, "--store", trained_store, "--up", "w", code=2).stderr
