"""Nothing that a store derives outlives a change to what it was derived from."""

import shutil

import numpy as np
import pytest

import vnn
from tests.lifetime.helpers import searchable, write_shapes
from tests.service.conftest import ORDINARY
from tests.stages.helpers import new_shape
from vnn_core.meshes.reading import read_mesh
from vnn_core.models import config, encoding, model
from vnn_core.rendering.cameras import TO_Z_UP
from vnn_core.store import keys
from vnn_core.store.store import Store
from vnn_core.synthetic import off_bytes

pytestmark = pytest.mark.usefixtures("cluster")
CHAIR = "chair/000.off"


def write_y_up(folder, numbers):
    for number in numbers:
        mesh = read_mesh(new_shape(("chair", "table")[number % 2], number), "x.off")
        (folder / f"{number}.off").write_bytes(off_bytes(mesh.vertices @ TO_Z_UP["y"], mesh.faces))


def negated(function):
    return lambda *arguments: -function(*arguments)


@pytest.mark.parametrize("version", ["ENCODER_VERSION", "DESCRIPTOR_VERSION"])
def test_new_code_never_meets_old_vectors(trained, monkeypatch, version):
    (source, store), name = trained, "chair/train/chair_0001.off"
    vnn.embed(str(source), store)
    before = vnn.evaluate(store)
    if version == "ENCODER_VERSION":
        monkeypatch.setattr(config, version, 99)
        monkeypatch.setattr(
            encoding.ViewEncoder, "__call__", negated(encoding.ViewEncoder.__call__)
        )
    else:
        monkeypatch.setattr(keys, version, 99, raising=False)
        monkeypatch.setattr(model, "general_vectors", negated(model.general_vectors))
    assert vnn.embed(str(source), store).model == before.model
    [best] = vnn.Searcher(store).search(source / name, k=1, up="z", verify=False)
    assert (best["id"], best["score"]) == (name, pytest.approx(1, abs=0.01))
    after, opened = vnn.evaluate(store), Store.open(store)
    assert after.evaluation != before.evaluation
    assert not opened.rankings.files(before.evaluation)
    described = [row["key"] for row in opened.descriptors.rows() if row["model"] == before.model]
    assert len(described) == len(set(described)) == 64


@pytest.mark.parametrize("kind", ["plain", "trained"])
def test_query_settings_reach_search_with_no_training(kind, request, tmp_path):
    (source, store), settings = request.getfixturevalue(kind), tmp_path / "asking.yaml"
    vnn.embed(str(source), store)
    before, query = vnn.Searcher(store), vnn.Searcher(store).index.items["id"][0].as_py()
    evaluation, scores = (
        vnn.evaluate(store) if kind == "trained" else None,
        scores_of(before, query),
    )
    settings.write_text("ranking: {diffusion: 0}")
    summary = vnn.embed(str(source), store, preset="tiny", config=str(settings))
    assert (summary.model, summary.counts["encoded"]) == (before.release.model, 0)
    after = vnn.Searcher(store)
    assert after.release != before.release
    assert scores_of(after, query) != scores
    assert not evaluation or vnn.evaluate(store).evaluation != evaluation.evaluation
    if kind == "trained":
        again = vnn.train(store, preset="tiny", config=str(settings))
        assert (again.model, again.counts.get("trained", 0)) == (summary.model, 0)


def scores_of(searcher, query):
    return [hit["score"] for hit in searcher.search(query, verify=False)]


def test_a_new_renderer_reaches_the_index(plain, monkeypatch):
    monkeypatch.setattr(keys, "RENDERER_VERSION", 99)
    counts = vnn.nightly(plain[1]).counts
    assert (counts["rendered"], counts["encoded"], counts["described"]) == (24, 24, 24)


def test_an_unlabelled_store_follows_the_recipe_there_and_back(plain, tmp_path):
    (source, store), small = plain, tmp_path / "small.yaml"
    small.write_text("render: {size: 28}\nencoder: {size: 28}")
    first = vnn.status(store).model
    vnn.run(str(source), store, preset="tiny", config=str(small))
    assert vnn.nightly(store).model != first
    assert vnn.Searcher(store).model.spec.render.size == 28
    assert vnn.nightly(store, "tiny").model == first


def test_a_model_is_called_promoted_only_while_it_serves(trained):
    _, store = trained
    first = vnn.status(store).model
    other = vnn.train(store, seed=1).model
    vnn.models(store, "promote", other)
    again = vnn.train(store, preset="tiny")
    assert again.model == first
    assert ("promoted" in again.message) == (vnn.status(store).model == first)


def test_a_store_begun_with_one_file_ends_as_one_built_at_once(tmp_path):
    source, grown, whole = tmp_path / "shapes", str(tmp_path / "grown"), str(tmp_path / "whole")
    vnn.embed(write_shapes(source, [0]), grown, preset="tiny")
    assert vnn.status(grown).catalogs[0]["up"] == "z"
    write_y_up(source, range(1, 24))
    for store in (grown, whole):
        vnn.embed(str(source), store, preset="tiny")
    assert {item["up"] for item in searchable(grown).values()} == {"y"}
    assert vnn.status(grown).model == vnn.status(whole).model
    found, expected = (vnn.Searcher(store).search(CHAIR, k=24) for store in (grown, whole))
    assert [hit["id"] for hit in found] == [hit["id"] for hit in expected]


@pytest.mark.parametrize("command", [vnn.run, vnn.embed])
def test_neighbours_never_name_a_removed_shape(plain, command):
    source, store = plain
    vnn.neighbours(store, k=3)
    (source / CHAIR).unlink()
    command(str(source), store)
    rows = Store.open(store).neighbours.rows()
    assert len(rows) == 3 * 23
    assert CHAIR not in {row[column] for row in rows for column in ("id", "neighbour_id")}


@pytest.mark.parametrize(
    "pattern", ["indexes/*/*.faiss", "indexes/*/*.parquet", "weights/*/*.safetensors"]
)
@pytest.mark.parametrize("damage", ["emptied", "one bit"])
def test_a_damaged_file_is_reported_and_made_again(plain, tmp_path, pattern, damage):
    _, store = plain
    hits = vnn.Searcher(store).search(CHAIR)
    for file in (tmp_path / "store").glob(pattern):
        data = np.fromfile(file, np.uint8)
        data[-len(data) // 3] ^= 64
        file.write_bytes(data.tobytes() if damage == "one bit" else b"")
    for read in (lambda: vnn.status(store), lambda: vnn.Searcher(store).search(CHAIR)):
        with pytest.raises(vnn.VnnError, match="damaged"):
            read()
    vnn.nightly(store)
    assert vnn.status(store).searchable == 24
    assert vnn.Searcher(store).search(CHAIR) == hits


@pytest.mark.parametrize("table", ["views", "features", "descriptors"])
def test_a_tables_file_that_is_cut_short_is_reported_and_made_again(plain, tmp_path, table):
    _, store = plain
    next((tmp_path / "store" / table).glob("part-*")).write_bytes(b"")
    with pytest.raises(vnn.VnnError, match="damaged"):
        vnn.status(store)
    vnn.nightly(store)
    assert vnn.status(store).searchable == 24
    if table != "features":  # which are made when a model next needs them
        assert len(getattr(Store.open(store), table).read()) == 24


def test_one_file_of_a_format_does_not_fix_its_axis_among_files_that_declare_theirs(tmp_path):
    source, store = tmp_path / "shapes", str(tmp_path / "store")
    write_shapes(source, [0])
    for number in range(40):
        shutil.copy(ORDINARY / "same/glb_plain.glb", source / f"{number}.glb")
    vnn.render(str(source), store, preset="tiny")
    assert vnn.status(store).catalogs[0]["up"] == "z"
    write_y_up(source, range(1, 24))
    vnn.render(str(source), store, preset="tiny")
    assert vnn.status(store).catalogs[0]["up"] == "y"


def test_vacuum_drops_nothing_while_the_current_manifest_is_damaged(plain, tmp_path):
    _, store = plain
    next((tmp_path / "store").glob("indexes/*/manifest.json")).write_text("")
    with pytest.raises(vnn.VnnError, match="damaged"):
        vnn.vacuum(store, keep_hours=0)
    assert vnn.nightly(store).counts["encoded"] == 0
    assert vnn.status(store).searchable == 24


def test_scoring_and_rolling_back_leave_a_catalog_as_it_is(plain, tmp_path):
    (source, store), small = plain, tmp_path / "small.yaml"
    small.write_text("render: {size: 28}\nencoder: {size: 28}")
    first = vnn.status(store).model
    write_shapes(source, [24])
    vnn.run(str(source), store, labels="folders", preset="tiny", config=str(small))
    before = searchable(store)
    write_shapes(source, [25])
    (source / CHAIR).unlink()
    assert vnn.evaluate(store, split="all", model=first).gallery == 25
    vnn.models(store, "rollback")
    assert searchable(store) == before
