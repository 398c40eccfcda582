import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.metrics.test_golden import GOLDEN
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.metrics.files import score_files
from vnn_core.metrics.scoring import score
from vnn_core.metrics.writers import write_cla, write_matrix, write_ranked_lists

LABELS = np.arange(48) // 12
SPLITS = np.array(["train", "test"] * 24)
VECTORS = (np.random.default_rng(0).normal(size=(48, 5)) + np.eye(5)[LABELS]).astype(np.float32)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    def run(protocol, source, split=None, distance=None, **files):
        paths = {option: tmp_path / name for option, name in files.items()}
        return score_files(protocol, tmp_path / source, split=split, distance=distance, **paths)

    return run


def cosine(queries, gallery):
    queries, gallery = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (queries, gallery))
    return 1 - queries @ gallery.T


def expected(protocol, queries=slice(None), gallery=slice(None)):
    matrix = cosine(VECTORS[queries], VECTORS[gallery])
    scores = score(protocol, matrix.__getitem__, LABELS[queries], LABELS[gallery])
    return pytest.approx(scores.metrics)


def golden(name, index):
    return json.loads((GOLDEN / f"{name}.json").read_text())["cases"][index]


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 5)])
def test_an_export_is_scored_on_its_test_split(run, kind):
    table = {"id": range(48), "label": LABELS, "split": SPLITS}
    table["descriptor"] = pa.array(VECTORS.tolist(), kind)
    pq.write_table(pa.table(table), "a.parquet", row_group_size=10)
    scores, split, _ = run("modelnet", "a.parquet")
    assert (split, scores.queries) == ("test", 24)
    assert scores.metrics == expected("modelnet", SPLITS == "test", SPLITS == "test")
    assert run("modelnet", "a.parquet", split="all").scores.metrics == expected("modelnet")
    with pytest.raises(VnnError, match="choose from test, train, all"):
        run("modelnet", "a.parquet", split="val")


def test_labels_give_one_result_however_they_are_saved(run, tmp_path):
    np.save("a.npy", VECTORS)
    np.savez("sole.npz", VECTORS)
    np.savez("both.npz", features=VECTORS, labels=LABELS.astype("S"))
    np.save("column.npy", LABELS[:, None].astype(float))
    lines = "".join(f"{label} \r\n" for label in LABELS)
    (tmp_path / "windows.txt").write_bytes(f"\ufeff{lines}\r\n".encode())
    rows = "".join(f'"a,b", {label}\r\n' for label in LABELS)
    (tmp_path / "excel.CSV").write_bytes(f"\ufeffNote, Label\r\n{rows}\r\n".encode())
    results = [run("psb", "a.npy", labels=f) for f in ("column.npy", "windows.txt", "excel.CSV")]
    results += [run("psb", "both.npz"), run("psb", "sole.npz", labels="column.npy")]
    for scores, split, _ in results:
        assert (scores.metrics, split) == (expected("psb"), "all")
        assert list(scores.per_class) == [*"0123"]


def test_two_sets_as_descriptors_and_as_a_matrix(run):
    queries, gallery = slice(0, None, 5), SPLITS == "test"
    np.savez("shapes.npz", descriptor=VECTORS, label=LABELS, split=SPLITS)
    np.save("photos.npy", VECTORS[queries])
    np.savetxt("photos.txt", LABELS[queries], "%d")
    np.savez("matrix.npz", distances=cosine(VECTORS[queries], VECTORS), label=LABELS, split=SPLITS)
    for scores, *splits in (
        run("mi3dor", "shapes.npz", queries="photos.npy", query_labels="photos.txt"),
        run("mi3dor", "matrix.npz", distance="precomputed", query_labels="photos.txt"),
    ):
        assert (scores.metrics, splits) == (expected("mi3dor", queries, gallery), ["test", "all"])


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e12), (2.0**100, 0)])
def test_euclidean_descriptors_match_the_golden_case(run, scale, offset):
    case = golden("modelnet_3dshapenets", 1)
    np.savez("a.npz", features=np.array(case["features"]) * scale + offset, labels=case["labels"])
    metrics = run("modelnet", "a.npz", distance="euclidean").scores.metrics
    assert metrics == pytest.approx(case["expected"]["mean"], rel=0, abs=1e-12)


def test_equal_descriptors_tie_to_the_lower_row(run):
    rng = np.random.default_rng(0)
    picks, labels = rng.integers(9, size=61), rng.integers(3, size=61)
    vectors = rng.normal(size=(9, 37))
    np.savez("a.npz", features=vectors[picks], labels=labels)
    matrix = cosine(vectors, vectors)[picks][:, picks]
    assert (
        run("psb", "a.npz").scores.metrics
        == score("psb", matrix.__getitem__, labels, labels).metrics
    )


def test_a_psb_matrix_with_its_cla(run, tmp_path):
    case = golden("psb", 1)
    np.array(case["distances"], "<f4").tofile("a.matrix")
    (tmp_path / "a.cla").write_text(case["cla"])
    per_class = run("psb", "a.matrix", labels="a.cla").scores.per_class
    assert per_class["c1"] == pytest.approx(case["expected"]["per_class"]["c1"], abs=2e-6)


def test_what_we_write_scores_the_same_when_read_back(run, tmp_path):
    here, distances = Location.parse(tmp_path), cosine(VECTORS, VECTORS).__getitem__
    ids = [f"{900 - row:06d}" for row in range(48)]
    write_matrix(here / "a.matrix", distances, 48)
    write_cla(here / "a.cla", ids, LABELS.astype(str).tolist())
    assert run("psb", "a.matrix", labels="a.cla").scores.metrics == expected("psb")
    write_ranked_lists(here / "lists", distances, ids)
    (tmp_path / "lists" / ".DS_Store").write_bytes(b"\xff")
    rows = [f"{name},{label},{label}" for name, label in zip(ids, LABELS, strict=True)]
    (tmp_path / "test.csv").write_text("\n".join(["id,synsetId,subSynsetId", *rows]))
    assert run("shrec17", "lists", labels="test.csv").scores.metrics == expected("shrec17")


@pytest.mark.parametrize(
    ("protocol", "source", "options", "cause"),
    [
        ("psb", "missing.parquet", {}, "missing.parquet: No such file"),
        ("psb", "short.txt", {}, "only .parquet"),
        ("psb", "junk.parquet", {}, "junk.parquet: "),
        ("psb", "junk.npz", {}, "junk.npz: "),
        ("psb", "junk.npy", {}, "junk.npy: "),
        ("psb", "junk.matrix", {}, "not a square"),
        ("psb", "ragged.parquet", {}, "all of one length"),
        ("psb", "a.npy", {}, "no column is named 'label'"),
        ("psb", "a.npy", {"labels": "short.txt"}, "48 descriptors, but 2 labels"),
        ("psb", "a.npy", {"labels": "a.npy"}, "must be a vector"),
        ("psb", "a.npy", {"labels": "pickled.npy"}, "allow_pickle"),
        ("psb", "labels.npy", {}, "2-D array"),
        ("psb", "square.npy", {"labels": "labels.npy"}, "descriptors or distances"),
        ("psb", "a.npy", {"labels": "labels.npy", "distance": "precomputed"}, r"\(48, 48\)"),
        ("psb", "nan.npz", {}, "row 0 is not finite"),
        ("psb", "zero.npz", {}, "row 0 is all zeros"),
        ("psb", "a.npz", {"labels": "labels.npy"}, "takes no labels file"),
        ("psb", "a.npz", {"queries": "a.npz"}, "takes no query set"),
        ("mi3dor", "a.npz", {}, "needs a separate query set"),
        ("mi3dor", "a.npz", {"query_labels": "labels.npy"}, "need query descriptors"),
        ("mi3dor", "a.npz", {"queries": "square.npy", "query_labels": "labels.npy"}, "dimensions"),
        ("shrec17", ".", {"labels": "short.txt"}, "labels file with ids"),
    ],
)
def test_bad_input_names_its_cause(run, tmp_path, protocol, source, options, cause):
    for name, array in {"a": VECTORS, "labels": LABELS, "square": np.eye(48)}.items():
        np.save(name, array)
    np.save("pickled", LABELS.astype(object))
    for name, factor in {"a": 1, "nan": np.nan, "zero": 0}.items():
        np.savez(name, features=VECTORS * factor, labels=LABELS)
    pq.write_table(pa.table({"descriptor": [[1.0], [1.0, 2.0, 3.0]]}), "ragged.parquet")
    for name in ("short.txt", "junk.parquet", "junk.npz", "junk.npy", "junk.matrix"):
        (tmp_path / name).write_text("not\nthat\n")
    with pytest.raises(VnnError, match=cause):
        run(protocol, source, **options)
