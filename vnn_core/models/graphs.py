"""Torch modules as ONNX graphs."""

import io
import tempfile
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn


def trace(module: nn.Module, example: Tensor, free_axes: int, with_weights: bool) -> bytes:
    """A graph with the input `x`, whose first axes are free. Weights left out become inputs."""
    graph = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            (example,),
            graph,
            dynamo=False,
            opset_version=20,
            input_names=["x"],
            dynamic_axes={"x": {axis: f"free{axis}" for axis in range(free_axes)}},
            export_params=with_weights,
            do_constant_folding=with_weights,
        )
    return graph.getvalue()


def quantised(graph: bytes) -> bytes:
    """Matrix products in int8. Scales come from the view at hand, so nothing is calibrated."""
    from onnxruntime.quantization import quant_utils, quantize_dynamic

    model = onnx.load_from_string(graph)
    quant_utils.add_pre_process_metadata(model)  # Or it logs advice on the root logger.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "int8.onnx"
        quantize_dynamic(
            model,
            path,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            # Without VNNI, x86 sums pairs of products in 16 bits, which 8-bit weights overflow.
            reduce_range=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},  # for fused operators
        )
        return path.read_bytes()
