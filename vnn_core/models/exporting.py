"""Torch modules as ONNX graphs."""

import io
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from vnn_core.models.network import ViewNetwork
from vnn_core.models.runtime import open_session

MIN_COSINE = 0.97


def trace(module: nn.Module, example: Tensor, free_axis: int, with_weights: bool) -> bytes:
    """A graph with the input `x`. Weights that are left out become inputs, by their names."""
    graph = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            (example,),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=20,
            input_names=["x"],
            dynamic_axes={"x": {free_axis: "free"}},
            export_params=with_weights,
            do_constant_folding=with_weights,
        )
    return graph.getvalue()


def export_encoder(network: ViewNetwork) -> bytes:
    """The fastest graph of one view that agrees with the network; empty if there is none."""
    probes = _probes(network.config.size)
    with torch.no_grad():
        expected = network(probes)
    try:
        plain = trace(network, probes[:1], free_axis=1, with_weights=True)
        for graph in (_quantised(plain), plain):
            session = open_session(graph)
            found = np.concatenate([session.run(None, {"x": p[None].numpy()})[0] for p in probes])
            if torch.cosine_similarity(torch.from_numpy(found), expected).min() > MIN_COSINE:
                return graph
    except Exception as error:  # noqa: BLE001 - exporter and runtime share no error class
        warnings.warn(f"{network.config.name} will run on torch: {error}", stacklevel=1)
    return b""


def _quantised(graph: bytes) -> bytes:
    """Matrix products in int8. Scales come from the view at hand, so nothing is calibrated."""
    from onnxruntime.quantization import quantize_dynamic

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "int8.onnx"
        quantize_dynamic(
            onnx.load_from_string(graph),
            path,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            # Without VNNI, x86 sums pairs of products in 16 bits, which 8-bit weights overflow.
            reduce_range=True,
        )
        return path.read_bytes()


def _probes(size: int) -> Tensor:
    """A shaded ball, a ring and a cross on white."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, size)] * 2, indexing="ij")
    radius = torch.hypot(x, y)
    cross = (torch.minimum(x.abs(), y.abs()) < 0.15) & (radius < 0.9)
    masks = torch.stack([radius < 0.6, (radius - 0.6).abs() < 0.15, cross])
    return torch.where(masks, 220 - 140 * radius, 255)[:, None]
