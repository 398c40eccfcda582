"""The library on a GPU. These need no Ray: `pytest --noconftest tests/gpu`."""

import numpy as np
import pytest
import torch
from torch import distributed

from tests.models.shapes import clustered, cosines, rendered
from vnn_core.models import devices
from vnn_core.models.config import SIGLIP, EncoderConfig, ModelSpec
from vnn_core.models.encoding import ViewEncoder
from vnn_core.models.model import Model
from vnn_core.models.presets import PRESETS, load_recipe
from vnn_core.training import trainer as training
from vnn_core.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
SMALL_CNN = {"name": "test_resnet", "size": 32, "pretrained": False}


def trainer_on(device, inputs, preset="tiny", wrap=lambda module: module, **overrides):
    recipe = load_recipe(preset, overrides=overrides)
    return Trainer(recipe.model_spec(list("abc")), recipe.train, inputs, len(inputs), device, wrap)


@pytest.fixture(scope="module")
def features():
    """The default encoder's features of 60 shapes, by device."""
    views = rendered(60, classes=6)[0].reshape(-1, 224, 224)
    return {
        device: ViewEncoder(EncoderConfig(), device=device)(views).reshape(60, 12, -1)
        for device in ("cpu", "cuda")
    }


@pytest.mark.parametrize(("catalog", "queries"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_query_finds_itself_in_a_catalog_from_other_hardware(features, catalog, queries):
    model = Model.untrained(ModelSpec(), features[catalog])
    asked, stored = (model.describe(features[side])["search"] for side in (queries, catalog))
    assert (asked @ stored.T).argmax(1).tolist() == list(range(60))
    assert cosines(asked, stored).min() > 0.97


def test_a_view_does_not_depend_on_its_batch():
    views = rendered(30, classes=6)[0].reshape(-1, 224, 224)
    encode = ViewEncoder(EncoderConfig(), device="cuda")
    assert cosines(encode(views)[::50], encode(views[::50])).min() > 0.9995


def test_siglip_tells_pictures_apart_as_it_does_on_a_cpu():
    pictures = rendered(8, classes=8)[0][:, 1]
    on_cpu, on_gpu = (ViewEncoder(SIGLIP, device=device)(pictures) for device in ("cpu", "cuda"))
    assert cosines(on_cpu[:, None], on_gpu).argmax(1).tolist() == list(range(8))
    assert cosines(on_cpu, on_gpu).min() > 0.9


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_a_head_trains_in_either_half_type_and_runs_on_a_cpu(half, monkeypatch):
    for module in (devices, training):
        monkeypatch.setattr(module, "half_type", lambda device: half)
    features, labels = clustered(24)
    trainer = trainer_on("cuda", features, "default")
    for _ in range(trainer.config.epochs_for(24)):
        trainer.train_epoch([(features, labels)])
    unseen, truth = clustered(30, seed=1)
    assert trainer.validate([(unseen, truth)])["accuracy"] > 0.9
    assert np.mean(trainer.model().describe(unseen)["class_scores"].argmax(1) == truth) > 0.9


@pytest.mark.parametrize("preset", PRESETS)
def test_each_presets_head_learns(preset):
    features, labels = clustered(12)
    features = features[:, np.arange(PRESETS[preset].render.view_count) % 12]
    trainer = trainer_on("cuda", features, preset, train={"tune_blocks": 0, "epochs": 20})
    losses = [trainer.train_epoch([(features, labels)])["loss"] for _ in range(20)]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("preset", ["default", "paper", "sormi", "vse-tuned"])
def test_a_step_reaches_the_first_layer_of_each_kind_of_encoder(preset):
    views, labels = rendered(3, 84, 3)
    settings = {"encoder": {"pretrained": False, "size": 84}, "train": {"tune_blocks": "all"}}
    trainer = trainer_on("cuda", views, preset, **settings)
    trainer.train_epoch([(views, labels)])
    gradient = next(trainer.learner.encoder.parameters()).grad
    assert gradient.isfinite().all()
    assert gradient.any()


def test_compiled_tuning_under_nccl_resumes_on_a_cpu_and_ships(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "COMPILE_FROM_STEPS", 1)
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("VNN_CACHE", str(tmp_path))
    views, labels = rendered(6, 32, 3)
    settings = {"encoder": SMALL_CNN, "train": {"tune_blocks": "all"}}
    distributed.init_process_group("nccl", (tmp_path / "meet").as_uri(), rank=0, world_size=1)
    try:
        wrap = torch.nn.parallel.DistributedDataParallel
        on_gpu = trainer_on("cuda", views, wrap=wrap, **settings)
        on_gpu.train_epoch([(views, labels)] * 3)
    finally:
        distributed.destroy_process_group()
    on_cpu = trainer_on("cpu", views, **settings)
    on_cpu.load_state(on_gpu.state_bytes())
    assert on_cpu.model().encoder_weights == on_gpu.model().encoder_weights
    on_cpu.train_epoch([(views, labels)])
    on_gpu.load_state(on_cpu.state_bytes())
    model = on_gpu.model()
    found = [
        ViewEncoder(model.spec.encoder, model.encoder_weights, device=device)(views[0])
        for device in ("cpu", "cuda")
    ]
    assert (on_gpu.epoch, cosines(*found).min() > 0.99) == (2, True)
