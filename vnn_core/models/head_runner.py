"""Runs a trained head. With a warm cache, a built-in aggregator loads no torch."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from vnn_core.cache import cached
from vnn_core.models.apart import apart, call_apart
from vnn_core.models.config import FORMAT_VERSION, HeadConfig
from vnn_core.models.runtime import open_session
from vnn_core.models.statistics import Arrays
from vnn_core.settings import fingerprint

if TYPE_CHECKING:
    from vnn_core.models.head import Head

RunHead = Callable[[np.ndarray], Sequence[np.ndarray]]


def head_runner(config: HeadConfig, weights: Arrays, view_count: int) -> RunHead:
    """A function from float32 features (B, V, D) to descriptors and class logits."""
    if config.imports_code:
        return apart(lambda: _on_torch(config, weights))

    def export() -> bytes:
        import torch

        from vnn_core.models.graphs import trace

        example = torch.zeros(2, view_count, len(weights["centre"]))
        return trace(_load(config, weights), example, free_axes=1, with_weights=False)

    # The weights are inputs of the graph, so one small graph serves every retrained model.
    shapes = {name: array.shape for name, array in weights.items()}
    key = fingerprint(config, shapes, view_count, FORMAT_VERSION)
    session = open_session(cached(f"heads/{key}", lambda: call_apart(export)))
    used = {port.name: weights[port.name] for port in session.get_inputs() if port.name != "x"}
    return lambda features: session.run(None, {"x": features, **used})


def _on_torch(config: HeadConfig, weights: Arrays) -> RunHead:
    import torch

    head = _load(config, weights).requires_grad_(False)
    return lambda features: [output.numpy() for output in head(torch.tensor(features))]


def _load(config: HeadConfig, weights: Arrays) -> "Head":
    import torch

    from vnn_core.models.head import Head

    head = Head(config, len(weights["centre"]), len(weights["classify.bias"]))
    head.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return head.eval()
