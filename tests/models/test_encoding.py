import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import timm
import torch
from platformdirs import user_cache_path
from pydantic import ValidationError

from tests.models.shapes import cosines, rendered
from vnn_core.cache import cached
from vnn_core.errors import VnnError
from vnn_core.models import encoding, exporting
from vnn_core.models.config import SIGLIP, EncoderConfig, ModelSpec
from vnn_core.models.devices import to_pixels
from vnn_core.models.encoding import ViewEncoder
from vnn_core.models.hub import PINS
from vnn_core.models.model import Model
from vnn_core.models.network import ViewNetwork

DEFAULT = EncoderConfig()


@pytest.fixture(scope="module")
def views():
    return rendered(6, classes=6)[0][:, 1]


@pytest.fixture(scope="module")
def fast():
    return ViewEncoder(DEFAULT)


@pytest.fixture(scope="module")
def exact():
    return ViewEncoder(DEFAULT, exact=True)


def test_int8_agrees_with_fp32_on_what_tells_views_apart(views, fast, exact):
    found, expected = fast(views), exact(views).astype(np.float32)
    assert (found.dtype, found.shape) == (np.float16, (6, 768))
    assert cosines(found - expected.mean(0), expected - expected.mean(0)).min() > 0.96


def test_queries_and_catalogs_may_come_from_different_arithmetic(fast, exact):
    views = rendered(8, classes=2)[0][:, 1:3]
    sides = [np.stack([encode(shape) for shape in views]) for encode in (fast, exact)]
    for queries, catalog in (sides, sides[::-1]):
        model = Model.untrained(ModelSpec(), catalog)
        likeness = model.describe(queries)["search"] @ model.describe(catalog)["search"].T
        assert likeness.argmax(1).tolist() == list(range(8))


def test_the_default_is_int8_that_cannot_overflow_without_vnni():
    graph = onnx.load_from_string(encoding._graph(DEFAULT, None)).graph
    products = {node.input[1] for node in graph.node if node.op_type == "DynamicQuantizeMatMul"}
    weights = [onnx.numpy_helper.to_array(w) for w in graph.initializer if w.name in products]
    assert len(weights) == 4 * 12
    assert 2 * 255 * max(np.abs(w.astype(int)).max() for w in weights) < 2**15


def test_a_shape_is_encoded_alone(views, fast, exact):
    assert np.array_equal(fast(views, per_shape=3)[3:], fast(views[3:], per_shape=3))
    assert cosines(fast(views, per_shape=6), fast(views)).min() > 0.99
    assert np.array_equal(fast(views)[2], fast(views[2:3])[0])
    np.testing.assert_allclose(exact(views)[2], exact(views[2:3])[0], atol=0.01)


def test_grey_equals_the_same_picture_in_colour(views, fast):
    assert np.array_equal(fast(views[:2]), fast(np.repeat(views[:2, ..., None], 3, 3)))


def test_blank_full_and_oblong_views(fast, exact):
    noise = np.random.default_rng(0).integers(0, 200, (1, 90, 130, 3), np.uint8)
    for view in (np.full((1, 224, 224), 255, np.uint8), noise):
        assert cosines(fast(view), exact(view)) > 0.9
    assert fast(np.zeros((0, 224, 224), np.uint8)).shape == (0, 768)
    with pytest.raises(ValueError, match="uint8"):
        fast(np.zeros((1, 224, 224)))


def test_class_token_is_timms_when_no_patch_is_dropped_and_near_it_otherwise(views, exact):
    network = ViewNetwork(EncoderConfig(drop_blank=False))
    pixels = to_pixels(torch.tensor(views[:3]), DEFAULT.size)
    with torch.no_grad():
        expected = network.body.vit((pixels - network.mean) / network.std).numpy()
        np.testing.assert_allclose(network(pixels)[:, :384], expected, atol=1e-3)
    assert cosines(exact(views[:3])[:, :384], expected).min() > 0.95


@pytest.mark.slow
def test_siglip_is_the_hubs_network_and_near_it_without_the_blank_patches(views):
    from transformers import SiglipVisionModel

    pixels = to_pixels(torch.tensor(views[:2]), SIGLIP.for_photos.size)
    theirs = SiglipVisionModel.from_pretrained(SIGLIP.name, revision=PINS[SIGLIP.name])
    with torch.no_grad():
        expected = theirs((pixels / 127.5 - 1).expand(-1, 3, -1, -1)).pooler_output.numpy()
        whole = ViewNetwork(SIGLIP.for_photos)(pixels).numpy()
    assert cosines(whole, expected).min() > 0.9999
    assert cosines(ViewEncoder(SIGLIP)(views[:2]), expected).min() > 0.85


@pytest.mark.parametrize("name", ["resnet10t", "test_vit", "test_convnext", "test_efficientnet"])
def test_other_timm_encoders(name, views, tmp_path, monkeypatch):
    monkeypatch.setenv("VNN_CACHE", str(tmp_path))
    config = EncoderConfig(name=name, size=64, pretrained=False)
    assert encoding._graph(config, None)
    assert cosines(ViewEncoder(config)(views), ViewEncoder(config, exact=True)(views)).min() > 0.97


def test_an_encoder_that_cannot_be_exported_runs_on_torch(views, tmp_path, monkeypatch):
    monkeypatch.setenv("VNN_CACHE", str(tmp_path))
    config = EncoderConfig(name="test_resnet", size=64, pretrained=False)
    with monkeypatch.context() as broken:
        broken.setattr(exporting, "trace", lambda *_, **__: b"not a graph")
        with pytest.warns(UserWarning, match="will run on torch"):
            found = ViewEncoder(config)(views)
    assert np.array_equal(found, ViewEncoder(config, exact=True)(views))
    assert encoding._graph(config, None), "the failure must not be remembered"


def test_missing_weights_are_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("VNN_CACHE", str(tmp_path))
    assert not timm.is_model_pretrained("resnet34d.none")
    for name in ("no_such_network", "resnet34d.none", "vit_small_patch16_18x2_224"):
        with pytest.raises(VnnError, match=name):
            ViewEncoder(EncoderConfig(name=name))
    with pytest.raises(VnnError, match="not the weights"):
        ViewEncoder(EncoderConfig(weights="0" * 64))
    with pytest.raises(ValidationError):
        EncoderConfig(name="hf-hub:someone/something")
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and file.stat().st_size]


def test_a_warm_start_loads_no_torch_and_leaves_no_device_id(fast, tmp_path):
    script = (
        "import sys, numpy\n"
        "from vnn_core.models.config import EncoderConfig\n"
        "from vnn_core.models.encoding import ViewEncoder\n"
        "ViewEncoder(EncoderConfig())(numpy.zeros((1, 8, 8), 'uint8'))\n"
        "assert not {'torch', 'timm'} & set(sys.modules)"
    )
    cache = os.environ.get("VNN_CACHE") or str(user_cache_path("vnn"))
    env = os.environ | {"VNN_CACHE": cache, "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    assert not list(tmp_path.iterdir())


def test_workers_that_start_together_export_once(tmp_path, monkeypatch):
    monkeypatch.setenv("VNN_CACHE", str(tmp_path))
    exports = []

    def export():
        exports.append(1)
        return os.urandom(1 << 22)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: cached("key", export), range(4)))) == 1
    assert len(exports) == 1
