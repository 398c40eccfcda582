import subprocess
import sys

import pytest

from vnn_core.errors import VnnError
from vnn_core.models.config import ModelSpec
from vnn_core.models.presets import PRESETS, load_recipe


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_survives_json(name):
    recipe = load_recipe(name)
    assert recipe == PRESETS[name]
    spec = recipe.model_spec(["a", "b"])
    assert ModelSpec.model_validate_json(spec.model_dump_json()) == spec
    assert recipe.model_spec(None).head is None


def test_flags_beat_the_file_which_beats_the_preset(tmp_path):
    path = tmp_path / "recipe.yaml"
    path.write_text("train:\n  epochs: 5\n  rate: 1e-2\nhead:\n", encoding="utf-8-sig")
    train = load_recipe("paper", path, {"train": {"epochs": 2}}).train
    assert (train.epochs, train.rate, train.batch_size) == (2, 0.01, 8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("train: {epoch: 3}", "train.epoch"),
        ("train: {epochs: 0}", "train.epochs"),
        ("epochs: 3", "settings go under"),
        ("head: {sizes: [13]}", "exceeds the 12 views"),
        ("- a", "sections"),
        ("train: {", "cannot read"),
    ],
)
def test_a_bad_file_names_its_fault(text, cause, tmp_path):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(VnnError, match=cause):
        load_recipe("default", tmp_path / "recipe.yaml")


@pytest.mark.parametrize(
    ("changes", "views"),
    [
        ({}, [1, 4, 7, 10]),
        ({"encoder": {"most_views": 2}, "head": {"sizes": [2]}}, [1, 4]),
        ({"encoder": {"most_views": 6}}, [1, 3, 5, 7, 9, 11]),
        ({"head": {"sizes": [3, 5, 7]}}, list(range(12))),
        ({"render": {"rig": "columns36"}}, list(range(36))),
    ],
)
def test_which_views_are_encoded(changes, views):
    assert load_recipe("default", None, changes).model_spec(["a", "b"]).views == views


def test_config_is_light():
    script = "import sys, vnn_core.models.presets; assert not {'torch', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
