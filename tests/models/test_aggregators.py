import numpy as np
import pytest
import torch

from vnn_core.errors import VnnError
from vnn_core.models.aggregators import NGrams, build_aggregator
from vnn_core.models.config import HeadConfig


@pytest.mark.parametrize("pooling", ["attention", "max"])
def test_ngrams_follow_the_papers_equations(pooling):
    torch.manual_seed(0)
    module = NGrams(HeadConfig(circular=False, width=16, pooling=pooling), 8).requires_grad_(False)
    views = torch.randn(1, 12, 8)
    expected = []
    for size, unit in zip((3, 5, 7), module.units, strict=True):
        windows = [views[0, j : j + size].flatten() for j in range(12 - size + 1)]
        grams = np.stack([unit(window).numpy() for window in windows])
        proxy = grams.max(0)
        beta = np.exp(grams @ proxy / np.sqrt(16))
        total = beta / beta.sum() @ grams + proxy
        expected.append(proxy if pooling == "max" else (total - total.mean()) / total.std())
    np.testing.assert_allclose(module(views)[0], np.concatenate(expected), atol=1e-3)


def test_order_matters_but_the_start_of_a_ring_does_not():
    torch.manual_seed(0)
    module, views = NGrams(HeadConfig(width=16), 8), torch.randn(2, 12, 8)
    torch.testing.assert_close(module(views.roll(5, 1)), module(views))
    assert not torch.allclose(module(views.flip(1)), module(views), atol=0.01)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("nothing", "no aggregator"), ("os:getcwd", "VNN_AGGREGATORS"), ("absent:A", "cannot import")],
)
def test_refused_aggregators(name, cause, monkeypatch):
    monkeypatch.setenv("VNN_AGGREGATORS", "absent:A,os:getcwd2")
    with pytest.raises(VnnError, match=cause):
        build_aggregator(HeadConfig(aggregator=name), 8)
