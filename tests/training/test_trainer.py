import socket

import numpy as np
import pytest
import timm
import torch
from threadpoolctl import threadpool_limits
from torch import distributed, multiprocessing

from tests.models.shapes import clustered, cosines, rendered
from vnn_core.errors import VnnError
from vnn_core.models import devices
from vnn_core.models.config import EncoderConfig
from vnn_core.models.encoding import ViewEncoder
from vnn_core.models.model import Model
from vnn_core.models.network import ViewNetwork
from vnn_core.models.presets import load_recipe
from vnn_core.training.learner import triplet_center_loss
from vnn_core.training.trainer import Trainer

SMALL_CNN = {"name": "test_resnet", "size": 32, "pretrained": False}
SMALL_VIT = {"name": "test_vit", "size": 64, "pretrained": False}


def trainer_for(inputs, preset="tiny", wrap=lambda module: module, **overrides):
    recipe = load_recipe(preset, overrides=overrides)
    return Trainer(
        recipe.model_spec(["a", "b", "c"]), recipe.train, inputs, len(inputs), "cpu", wrap
    )


def batches(inputs, labels, size):
    return [(inputs[i : i + size], labels[i : i + size]) for i in range(0, len(labels), size)]


def test_the_default_learns_from_twenty_shapes():
    features, labels = clustered(20)
    trainer = trainer_for(features, "default")
    for _ in range(trainer.config.epochs_for(20)):
        trainer.train_epoch([(features, labels)])
    scores = trainer.validate(batches(*clustered(30, seed=1), 8))
    assert scores["accuracy"] == 1
    assert scores["mAP"] > 0.99


def test_a_small_catalog_ends_with_class_scores_sharp_enough_to_search_by():
    recipe = load_recipe("default")
    views = recipe.model_spec().views
    features, labels = clustered(180, classes=10)
    features = features[:, views]
    trainer = Trainer(recipe.model_spec(list("abcdefghij")), recipe.train, features, 180)
    for _ in range(recipe.train.epochs_for(180)):
        trainer.train_epoch(batches(features, labels, 64))
    scores = trainer.model().describe(clustered(50, classes=10, seed=1)[0][:, views])[
        "class_scores"
    ]
    assert scores.max(1).mean() > 0.6


def test_validation_of_nothing_and_of_lone_shapes():
    features, labels = clustered(3)
    trainer = trainer_for(features)
    assert trainer.validate([]) == {}
    assert set(trainer.validate([(features, labels)])) == {"loss", "accuracy"}


@pytest.mark.parametrize(
    "overrides",
    [
        {"train": {"dropout": 0.3}},
        {"train": {"optimiser": "sgd", "loss": "triplet-center"}},
        {"train": {"tune_blocks": "all", "freeze_batch_norm": False}, "encoder": SMALL_CNN},
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(overrides):
    inputs, labels = rendered(8, 32, 3) if "encoder" in overrides else clustered(8)
    unbroken, resumed = (trainer_for(inputs, **overrides) for _ in range(2))
    unbroken.train_epoch(batches(inputs, labels, 4))
    resumed.load_state(unbroken.state_bytes())
    results = [trainer.train_epoch(batches(inputs, labels, 4)) for trainer in (unbroken, resumed)]
    assert results[0] == results[1]
    assert resumed.epoch == 2
    assert resumed.model().to_files() == unbroken.model().to_files()


def test_the_seed_decides_the_model():
    features, _ = clustered(4)
    files = [trainer_for(features, train={"seed": seed}).model().to_files() for seed in (0, 0, 1)]
    assert files[0] == files[1] != files[2]


def test_triplet_center_loss_by_hand():
    centres = torch.tensor([[0.0, 0], [6, 8], [0, 20]])
    loss = triplet_center_loss(torch.tensor([[3.0, 4], [0, 20]]), torch.tensor([0, 2]), centres, 2)
    assert loss.item() == pytest.approx((5 + 2 - 5 + 0) / 2)


def test_training_in_bf16(monkeypatch):
    monkeypatch.setattr(devices, "half_type", lambda device: torch.bfloat16)
    features, labels = clustered(24)
    trainer = trainer_for(features, train={"loss": "triplet-center", "epochs": 10})
    for _ in range(10):
        trainer.train_epoch(batches(features, labels, 4))
    assert trainer.validate([(features, labels)])["accuracy"] == 1


def test_divergence_is_an_error():
    features, labels = clustered(8)
    trainer = trainer_for(features, train={"rate": 1e30, "optimiser": "sgd"})
    with pytest.raises(VnnError, match="diverged"):
        trainer.train_epoch(batches(features, labels, 1))


@pytest.mark.parametrize("encoder", [SMALL_CNN, SMALL_VIT])
def test_a_tuned_encoder_changes_its_last_blocks_and_ships(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("VNN_CACHE", str(tmp_path))
    views, labels = rendered(6, 64, 3)
    trainer = trainer_for(views, encoder=encoder, train={"tune_blocks": 2, "encoder_rate": 1e-2})
    state = trainer.learner.encoder.state_dict()
    before = {name: value.clone() for name, value in state.items()}
    for _ in range(2):
        trainer.train_epoch(batches(views, labels, 3))
    changed = [name for name in state if not torch.equal(state[name], before[name])]
    assert 0 < len(changed) < len(state) / 2
    assert not any("running" in name or "embed" in name for name in changed)
    model = Model.from_files(trainer.model().to_files())
    found = ViewEncoder(model.spec.encoder, model.encoder_weights)(views[0])
    assert cosines(found, trainer.learner.features_of(views[:1], trainer.device)[0]).min() > 0.99


def test_the_paper_preset_takes_steps_on_vgg():
    views, labels = rendered(2, 32)
    # Four small views and one narrow unit keep it quick; the VGG is whole.
    trainer = trainer_for(
        views[:, :4],
        "paper",
        encoder={"pretrained": False, "size": 32},
        head={"sizes": [3], "width": 16},
    )
    first = next(trainer.learner.encoder.parameters())
    before = first.detach().clone()
    losses = [trainer.train_epoch([(views[:, :4], labels)])["loss"] for _ in range(2)]
    assert losses[1] < losses[0]
    assert not torch.equal(first, before)
    assert max(p.grad.abs().max() for p in trainer.learner.parameters()) == pytest.approx(0.01)
    assert trainer.learner.head.centre.shape == (4096,)
    assert not any("fc2" in name for name in trainer.learner.encoder.state_dict())


def test_the_cut_vgg_gives_timms_first_fully_connected_layer():
    config = EncoderConfig(name="vgg11", size=32, pooling="first-fc", pretrained=False)
    cut, pixels = ViewNetwork(config), 255 * torch.rand(1, 1, 32, 32)
    torch.manual_seed(0)
    whole = timm.create_model("vgg11", num_classes=0).eval()
    with torch.no_grad():
        maps = whole.features((pixels - cut.mean) / cut.std).expand(-1, -1, 7, 7)
        expected = whole.pre_logits.fc1(maps).relu().flatten(1)
        np.testing.assert_allclose(cut(pixels), expected, atol=1e-3 * expected.max().item())


def outcome_of(views, labels, share=slice(None), wrap=lambda module: module):
    """The second step's gradients, which rest on the first step and on its label counts, and then
    batch norm's statistics and the validation scores."""
    train = {"tune_blocks": "all", "augment": False, "dropout": 0, "mixed_precision": False}
    # A small loss keeps float32 rounding, which the first step amplifies, below the tolerance.
    train |= {"loss": "triplet-center", "optimiser": "sgd", "code_weight": 1}
    found = []
    for frozen in (True, False):
        settings = train | {"freeze_batch_norm": frozen}
        trainer = trainer_for(views, wrap=wrap, encoder=SMALL_CNN, train=settings)
        for _ in range(2):
            loss = trainer.train_epoch([(views[share], labels[share])])["loss"]
        scores = trainer.validate([(views[share], labels[share])])
        gradients = torch.cat([p.grad.flatten() for p in trainer.learner.parameters()])
        assert gradients.abs().max() > 1e-2
        running = [b for name, b in trainer.learner.named_buffers() if "running" in name]
        found += [loss, *gradients.tolist(), *torch.cat(running).tolist(), *scores.values()]
    return np.array(found)


def worker(rank, folder, views, labels):
    threadpool_limits(1)
    distributed.init_process_group("gloo", (folder / "meet").as_uri(), rank=rank, world_size=2)
    wrap = torch.nn.parallel.DistributedDataParallel
    np.save(folder / f"{rank}.npy", outcome_of(views, labels, slice(rank, None, 2), wrap))
    distributed.destroy_process_group()


def test_two_workers_get_the_gradients_and_scores_of_one(tmp_path, monkeypatch):
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", loopback)
    views, labels = rendered(4, 32, 3)
    # Otherwise a rounding that tips one pixel over a ReLU's kink tips the whole background with it.
    views -= np.random.default_rng(0).integers(0, 60, views.shape, np.uint8)
    multiprocessing.spawn(worker, (tmp_path, views, labels), nprocs=2)
    with threadpool_limits(1):  # as in the workers: other threads round the input axes otherwise
        expected = outcome_of(views, labels)
    for rank in range(2):
        np.testing.assert_allclose(np.load(tmp_path / f"{rank}.npy"), expected, atol=1e-4)
