import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from tests.models.shapes import clustered
from vnn_core.errors import VnnError
from vnn_core.models.blending import in_context, search_vectors
from vnn_core.models.config import ModelSpec
from vnn_core.models.model import Model
from vnn_core.models.presets import load_recipe
from vnn_core.models.statistics import GENERAL_SIZE, unit
from vnn_core.training.trainer import Trainer


class MeanOfViews(torch.nn.Module):
    def __init__(self, config, input_size):
        super().__init__()
        self.output_size = input_size

    def forward(self, views):
        return views.mean(1)


def trained(classes="abc", **head):
    recipe, (features, labels) = load_recipe("tiny", overrides={"head": head}), clustered(24)
    trainer = Trainer(recipe.model_spec(list(classes)), recipe.train, features, 96)
    for _ in range(3):
        trainer.train_epoch([(features, labels)] * 8)
    return trainer


@pytest.fixture(scope="module")
def model():
    return trained().model()


@pytest.mark.parametrize(
    "head",
    [
        {},
        {"circular": False, "pooling": "max", "sizes": [1, 12], "components": None},
        {"aggregator": "mvcnn", "standardise": False},
        {"aggregator": f"{__name__}:MeanOfViews"},
    ],
)
def test_a_stored_model_gives_what_was_trained(head, monkeypatch):
    monkeypatch.setenv("VNN_AGGREGATORS", f"{__name__}:MeanOfViews")
    trainer, (features, _) = trained(**head), clustered(5, seed=1)
    spaces = Model.from_files(trainer.model().to_files()).describe(features)
    with torch.no_grad():
        descriptors, logits = trainer.learner.head.eval()(torch.tensor(features).float())
    np.testing.assert_allclose(spaces["trained"], unit(descriptors.numpy()), atol=1e-4)
    np.testing.assert_allclose(spaces["class_scores"], logits.softmax(1), atol=1e-4)
    assert {vectors.dtype.name for vectors in spaces.values()} == {"float32"}
    for name in ("general", "trained", "search"):
        np.testing.assert_allclose(np.linalg.norm(spaces[name], axis=1), 1, atol=1e-5)


def test_vectors_depend_on_neither_the_batch_nor_a_turn(model):
    features, _ = clustered(5, seed=1)
    alone = model.describe(np.roll(features[3:4], 5, axis=1))
    for name, vectors in model.describe(features).items():
        np.testing.assert_allclose(alone[name][0], vectors[3], atol=1e-4)


def test_unseen_classes_are_searched_by_general_features(model):
    known = model.describe(clustered(6, seed=1)[0])["search"]
    unseen = model.describe(clustered(6, first_class=3)[0])["search"]
    assert np.median(np.linalg.norm(known[:, GENERAL_SIZE:], axis=1)) > 0.6
    assert not unseen[:, GENERAL_SIZE:].any()


@pytest.mark.parametrize(("lead", "counts"), [(0.35, True), (0.01, False)])
def test_an_unsure_model_counts_unless_it_only_guesses(model, lead, counts):
    general = model.describe(clustered(30, seed=1)[0])["general"]
    class_scores = (1 - lead) / 10 + lead * np.eye(10)[np.arange(30) % 3]
    vectors = in_context(search_vectors(model.statistics, general, class_scores))
    assert (np.median(np.linalg.norm(vectors[:, GENERAL_SIZE:], axis=1)) > 0.5) == counts


def test_class_scores_follow_the_descriptor_after_however_few_steps():
    recipe, (features, labels) = load_recipe("tiny"), clustered(24)
    trainer = Trainer(recipe.model_spec(list("abcdefgh")), recipe.train, features, 96)
    trainer.train_epoch([(features, labels)])
    spaces = trainer.model().describe(features)
    nearest_code = (spaces["trained"] @ trainer.learner.codes.numpy().T).argmax(1)
    assert np.mean(spaces["class_scores"].argmax(1) == nearest_code) > 0.9


@pytest.mark.parametrize(("count", "size"), [(1, 48), (5, 48), (5, 2048)])
def test_an_untrained_model_of_a_small_first_catalog(count, size):
    features, labels = clustered(12, size=size)
    search = Model.untrained(ModelSpec(), features[:count]).describe(features)["search"]
    assert search.shape[1] <= GENERAL_SIZE
    np.testing.assert_allclose(np.linalg.norm(search, axis=1), 1, atol=1e-5)
    nearest = (search @ search.T - 2 * np.eye(12)).argmax(1)
    assert np.array_equal(labels[nearest], labels)


def test_many_classes_keep_the_search_vector_short():
    model = trained(map(str, range(2000))).model()
    assert model.describe(clustered(2)[0])["search"].shape == (2, 1280)


def test_damaged_and_newer_files(model):
    files = model.to_files()
    newer = json.dumps({"format_version": 99, "new": 1}).encode()
    with pytest.raises(VnnError, match="newer"):
        Model.from_files(files | {"model.json": newer})
    for name in files:
        for broken in (files | {name: b"{"}, {k: v for k, v in files.items() if k != name}):
            with pytest.raises(VnnError, match="damaged"):
                Model.from_files(broken)


def test_a_warm_trained_model_loads_no_torch(model, tmp_path):
    model.describe(clustered(1)[0])
    for name, data in model.to_files().items():
        (tmp_path / name).write_bytes(data)
    script = (
        "import pathlib, sys, numpy\n"
        "from vnn_core.models.model import Model\n"
        "files = {path.name: path.read_bytes() for path in pathlib.Path(sys.argv[1]).iterdir()}\n"
        "Model.from_files(files).describe(numpy.ones((1, 12, 48)))\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
