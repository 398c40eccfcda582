"""A store's features come from one revision of the weights, whatever the hub and caches hold."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from vnn_core.errors import VnnError
from vnn_core.models import shelf
from vnn_core.models.config import SIGLIP, EncoderConfig
from vnn_core.models.encoders import keep_encoder, open_encoder
from vnn_core.models.encoding import ViewEncoder
from vnn_core.models.hub import PINS
from vnn_core.models.network import ViewNetwork
from vnn_core.models.presets import PRESETS
from vnn_core.store.encoders import StoreShelf, unneeded_files

SPEC = EncoderConfig(name="test_resnet.r160_in1k", size=32)
VIEWS = np.random.default_rng(0).integers(0, 255, (2, 32, 32), np.uint8)
OLD, NEW = "a" * 40, "b" * 40


class Hub:
    """Stands in for the hub's client, since no repository changes on request."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch, self.main, self.online = folder, monkeypatch, OLD, True
        self.machines = 0
        monkeypatch.setattr(timm.models._hub, "hf_hub_download", self.download)
        monkeypatch.setattr(huggingface_hub, "model_info", lambda _: SimpleNamespace(sha=self.main))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(folder / "hub"))
        self.fresh_machine()

    def download(self, repo_id, filename, revision, cache_dir):
        if not self.online:
            raise ConnectionError("offline")
        with torch.random.fork_rng():
            torch.manual_seed(ord((revision or self.main)[0]))
            safetensors.torch.save_file(
                timm.create_model(SPEC.name).state_dict(), self.folder / "w"
            )
        return self.folder / "w"

    def fresh_machine(self):
        self.machines += 1
        self.cache = self.folder / f"cache-{self.machines}"
        self.monkeypatch.setenv("VNN_CACHE", str(self.cache))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    return Hub(tmp_path, monkeypatch)


def features(root, writer=False):
    return open_encoder(SPEC, None, shelf=StoreShelf(root, writer))(VIEWS)


def files(root):
    return {entry.path.rpartition("/")[2][:5]: root / entry.path for entry in root.walk()}


def damaged(data):
    """Still a valid graph, with other weights."""
    middle = len(data) // 2
    return data[:middle] + bytes(4096) + data[middle + 4096 :]


def test_new_weights_on_the_hub_never_reach_a_store(hub, location):
    before = features(location, writer=True)
    exact = ViewEncoder(SPEC, exact=True)(VIEWS)
    hub.main = NEW
    hub.fresh_machine()
    assert not np.allclose(open_encoder(SPEC, None)(VIEWS), before, atol=1e-3)
    assert np.array_equal(features(location), before)
    on_torch = ViewEncoder(SPEC, exact=True, shelf=StoreShelf(location))
    assert np.array_equal(on_torch(VIEWS), exact)
    files(location)["graph"].delete()
    assert np.array_equal(features(location, writer=True), before)


def test_a_fresh_node_needs_no_hub(hub, location):
    keep_encoder(SPEC, None, StoreShelf(location, writer=True), on_torch=False)
    assert files(location).keys() == {"revis", "graph"}
    keep_encoder(SPEC, None, StoreShelf(location, writer=True), on_torch=True)
    graph, weights = features(location), ViewNetwork(SPEC).weights()
    hub.online = False
    hub.fresh_machine()
    assert np.array_equal(features(location), graph)
    assert ViewNetwork(SPEC, shelf=StoreShelf(location)).weights() == weights
    with pytest.raises(VnnError, match=f"cannot load the weights of {SPEC.name}: offline"):
        ViewNetwork(SPEC)


def test_a_reader_writes_nothing(hub, location):
    (location / "marker").write_bytes(b"")
    features(location)
    assert files(location).keys() == {"marke"}


def test_damaged_graphs_are_made_again(hub, location):
    expected = features(location, writer=True)
    stored = files(location)["graph"]
    whole = stored.read_bytes()
    [local] = [file for file in hub.cache.rglob("graph-*") if not file.suffix]
    for spoilt in (damaged(whole), whole[:1000], b""):
        local.write_bytes(spoilt)
        stored.write_bytes(spoilt)
        assert np.array_equal(features(location, writer=True), expected)
        assert local.read_bytes() == stored.read_bytes() == whole


def test_a_damaged_record_is_an_error(hub, location):
    features(location, writer=True)
    files(location)["revis"].write_bytes(b"../../elsewhere")
    with pytest.raises(VnnError, match="revision is damaged"):
        features(location)


def test_jobs_that_start_together_agree_on_a_revision(location, monkeypatch):
    together, seen = Barrier(2), [OLD, NEW]
    monkeypatch.setattr(shelf, "default_revision", lambda _: (together.wait(60), seen.pop())[1])
    with ThreadPoolExecutor(2) as pool:
        chosen = set(pool.map(lambda _: StoreShelf(location, True).revision(SPEC.name), range(2)))
    assert chosen == {StoreShelf(location).revision(SPEC.name)}


def test_a_revision_that_was_downloaded_before_is_the_one_recorded(hub, tmp_path):
    repository = tmp_path / "hub" / f"models--timm--{SPEC.name}"
    for path, text in {"refs/main": OLD, f"snapshots/{OLD}/model.safetensors": ""}.items():
        (repository / path).parent.mkdir(parents=True)
        (repository / path).write_text(text)
    hub.main = NEW
    assert shelf.MACHINE.revision(SPEC.name) == OLD


def test_what_a_vacuum_may_delete(hub, location):
    assert unneeded_files(location, [SPEC]) == []
    larger = SPEC.model_copy(update={"size": 48})
    for spec in (SPEC, larger):
        keep_encoder(spec, None, StoreShelf(location, writer=True), on_torch=True)
    (location / "encoders" / SIGLIP.name / OLD / "words").write_bytes(b"")
    assert unneeded_files(location, [SPEC, larger, SIGLIP]) == []
    assert len(unneeded_files(location, [])) == 4
    for file in unneeded_files(location, [SPEC]):
        file.delete()
    hub.online = False
    hub.fresh_machine()
    features(location)
    assert len(list(location.walk())) == 3


def test_the_built_in_encoders_are_pinned():
    specs = [spec for r in PRESETS.values() for spec in (r.encoder, r.photos.encoder) if spec]
    unpinned = {spec.name for spec in (*specs, SIGLIP)} - PINS.keys()
    assert unpinned == {"vgg11_bn.tv_in1k", "vgg19_bn.tv_in1k"}


def test_a_job_leaves_a_store_that_a_machine_without_the_hub_can_search(
    trained_store, catalog, tmp_path
):
    script = "import sys, vnn; print(vnn.Searcher(sys.argv[1]).search(sys.argv[2])[0]['id'])"
    query = next(catalog.rglob("*.off"))
    empty = {"VNN_CACHE": str(tmp_path), "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", script, trained_store, query]
    assert query.name in subprocess.check_output(command, env=os.environ | empty, text=True)
