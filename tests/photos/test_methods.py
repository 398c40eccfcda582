"""MI3DOR's methods. Small networks with random weights stand in for the paper's encoders."""

import numpy as np
import pytest
import torch

import vnn
from tests.photos.fixtures import CLASSES
from vnn.jobs.reproduce.mi3dor import reproduce_mi3dor
from vnn.jobs.reproduce.mi3dor_tables import RUNS
from vnn.pipelines.runtime.runs import running
from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.models.aggregators import build_aggregator
from vnn_core.models.config import HeadConfig
from vnn_core.models.mi3dor_presets import MI3DOR_METHODS
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.models.presets import load_recipe
from vnn_core.photos.similarity import class_similarity
from vnn_core.store.store import Store
from vnn_core.synthetic import write_catalog
from vnn_core.training.trainer import Trainer

STAND_IN = {"name": "test_efficientnet", "size": 32, "pretrained": False}


def small(preset, _config=None, **train):
    changes = {
        "render": {"size": 32},
        "encoder": STAND_IN,
        "head": {"width": 8, "descriptor_size": 16},
        "train": {"epochs": 1, "min_steps": 0, "rate": 0.01, **train},
    }
    return load_recipe(preset, None, changes)


@pytest.mark.parametrize("preset", MI3DOR_METHODS)
def test_each_preset_learns_and_runs_as_it_was_trained(preset):
    recipe, rng = small(preset, epochs=12, augment=False), np.random.default_rng(0)
    labels, views = np.array([0, 1, 0, 1]), recipe.render.view_count
    if recipe.train.frozen:
        inputs = rng.normal(labels[:, None, None], 1, (4, views, 24)).astype(np.float16)
    else:
        inputs = rng.integers(0, 60 + 190 * labels[:, None, None, None], (4, views, 32, 32), "u1")
    trainer = Trainer(recipe.model_spec(["a", "b"]), recipe.train, inputs, len(labels))
    before = {name: value.clone() for name, value in trainer.learner.named_parameters()}
    losses = [trainer.train_epoch([(inputs, labels)])["loss"] for _ in range(12)]
    assert losses[-1] < losses[0]
    moved = {
        n.split(".")[0] for n, p in trainer.learner.named_parameters() if (p != before[n]).any()
    }
    assert ("encoder" in moved) == (not recipe.train.frozen)
    features = trainer.learner.features_of(inputs, trainer.device)[:3]
    expected = trainer.learner.head.eval()(torch.tensor(features))[1].argmax(1)
    assert (
        trainer.model().describe(features)["class_scores"].argmax(1).tolist() == expected.tolist()
    )


@pytest.mark.parametrize(
    ("name", "ordered"),
    [("vse-mean", 0), ("vse-attention", 0), ("gvcnn", 0), ("vse-lstm", 1), ("vsq", 1)],
)
def test_only_sequences_depend_on_the_order_of_the_views(name, ordered):
    torch.manual_seed(0)
    merge = build_aggregator(HeadConfig(aggregator=name, width=8, sequences=4), 6)
    views = torch.randn(2, 12, 6)
    assert torch.allclose(merge(views), merge(views.roll(3, 1)), atol=1e-5) != ordered


def test_gvcnn_counts_a_group_of_like_views_once():
    merge = build_aggregator(HeadConfig(aggregator="gvcnn"), 1)
    merge.load_state_dict({"score.weight": torch.ones(1, 1), "score.bias": torch.zeros(1)})
    views = torch.tensor([[[9.0], [9.0], [9.0], [0.25]]])  # scores of 0.9 and 0.2
    assert merge(views).item() == pytest.approx((0.9 * 9 + 0.2 * 0.25) / 1.1)


@pytest.mark.parametrize(
    ("similarity", "top", "expected"),
    [
        ("dot", None, 0.5 * 0.1 + 0.3 * 0.6 + 0.2 * 0.3),
        ("dot", 2, 0.3 * 0.6),
        ("cosine", 2, 0.3 * 0.6 / np.hypot(0.5, 0.3) / np.hypot(0.6, 0.3)),
        ("normalised-dot", 2, 0.3 / 0.8 * 0.6 / 0.9),
        ("cross-entropy", None, 0.5 * np.log(0.1) + 0.3 * np.log(0.6) + 0.2 * np.log(0.3)),
    ],
)
def test_similarities(similarity, top, expected):
    config = PhotoConfig(encoder=STAND_IN, similarity=similarity, top_classes=top)
    found = class_similarity(np.array([0.5, 0.3, 0.2]), np.array([[0.1, 0.6, 0.3]]), config)
    assert found == pytest.approx([expected])


@pytest.mark.slow
def test_runs_by_name_share_one_training_with_extra_view_groups(cluster, photos, tmp_path):
    def recipes(preset, config):
        recipe = small(preset, tune_blocks=0, view_groups=24, epochs=10)
        return recipe.model_copy(update={"photos": PhotoConfig(encoder=recipe.encoder)})

    write_catalog(Location.parse(tmp_path / "parts"), 28, CLASSES)
    source, store = str(tmp_path / "parts"), str(tmp_path / "store")
    with running("reproduce", {"source": source, "store": store}) as run:
        done = reproduce_mi3dor(run, source, str(photos), task=21, up="z", recipes=recipes)
    assert [result.run for result in done.results] == list(RUNS[21])
    assert {(r.ours.queries, r.ours.gallery) for r in done.results} == {(3, 21)}
    assert "(0.963)" in str(done)
    [model] = Store.open(store).models.rows()
    assert model["shapes"] == 3 * 24
    with pytest.raises(VnnError, match="no run VSE_s01"):
        vnn.reproduce(source, store, photos=str(photos), task=21, run=["VSE_s01"])
