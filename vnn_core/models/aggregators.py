"""Ways to merge a shape's views. Each maps (B, V, D) to (B, output_size)."""

import os
import pkgutil
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from vnn_core.errors import VnnError
from vnn_core.models.config import HeadConfig
from vnn_core.models.mi3dor_aggregators import ViewGroups, ViewSequences, ViewSet

ALLOW_VARIABLE = "VNN_AGGREGATORS"


def attend(grams: Tensor) -> Tensor:
    """The paper's attention: rows weighed by likeness to their maximum, which is added back."""
    proxy = grams.amax(1, keepdim=True)
    weights = ((grams * proxy).sum(2, keepdim=True) / grams.shape[2] ** 0.5).softmax(1)
    return (weights * grams).sum(1) + proxy[:, 0]


class NGrams(nn.Module):
    """One n-gram learning unit for each size, each pooled by itself, side by side."""

    def __init__(self, config: HeadConfig, input_size: int) -> None:
        super().__init__()
        self.config = config
        self.units = nn.ModuleList(nn.Linear(n * input_size, config.width) for n in config.sizes)
        self.output_size = config.width * len(config.sizes)

    def forward(self, views: Tensor) -> Tensor:
        branches = []
        for size, unit in zip(self.config.sizes, self.units, strict=True):
            line = torch.cat([views, views[:, : size - 1]], 1) if self.config.circular else views
            count = line.shape[1] - size + 1
            windows = torch.cat([line[:, start : start + count] for start in range(size)], 2)
            branches.append(self._pool(unit(windows)))
        return torch.cat(branches, 1)

    def _pool(self, grams: Tensor) -> Tensor:
        grams = grams.relu() if self.config.rectify else grams
        if self.config.pooling == "max":
            return grams.amax(1)
        return functional.layer_norm(attend(grams), [self.config.width])


class ViewMax(nn.Module):
    """MVCNN: the maximum over the views."""

    def __init__(self, config: HeadConfig, input_size: int) -> None:
        super().__init__()
        self.output_size = input_size

    def forward(self, views: Tensor) -> Tensor:
        return views.amax(1)


AGGREGATORS: dict[str, Callable[[HeadConfig, int], nn.Module]] = {
    "ngram": NGrams,
    "mvcnn": ViewMax,
    "gvcnn": ViewGroups,
    **dict.fromkeys(("vse-mean", "vse-attention", "vse-lstm"), ViewSet),
    **dict.fromkeys(("vsq", "vsq-attention"), ViewSequences),
}


def build_aggregator(config: HeadConfig, input_size: int) -> nn.Module:
    name = config.aggregator
    if name in AGGREGATORS:
        return AGGREGATORS[name](config, input_size)
    if not config.imports_code:
        raise VnnError(f"no aggregator {name}: use {', '.join(AGGREGATORS)} or module:Class")
    if name not in os.environ.get(ALLOW_VARIABLE, "").replace(",", " ").split():
        raise VnnError(f"this model runs the code {name}; to allow it, set {ALLOW_VARIABLE}={name}")
    try:
        factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise VnnError(f"cannot import the aggregator {name}: {error}") from error
    return factory(config, input_size)
