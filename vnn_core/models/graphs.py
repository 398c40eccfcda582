"""Torch modules as ONNX graphs."""

import io
import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# Without VNNI, x86 sums pairs of products in 16 bits, which weights up to 127 would overflow.
LARGEST_WEIGHT = 64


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


def round_to_int8(network: nn.Module) -> None:
    """Its linear layers will export as int8 products. Inputs are scaled as they come."""
    for path, layer in list(network.named_modules()):
        if type(layer) is nn.Linear:
            network.set_submodule(path, _Int8Linear(layer))


class _Int8Linear(nn.Module):
    """Rounds a whole layer at once. ONNX Runtime's own tool takes ten times as long."""

    columns: Tensor
    scales: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight = layer.weight.detach()
        self.weight = weight  # some networks of timm multiply by it themselves
        self.bias = nn.Parameter(torch.zeros(len(weight))) if layer.bias is None else layer.bias
        scales = torch.linalg.vector_norm(weight, torch.inf, 1) / LARGEST_WEIGHT + 1e-30
        rows = (weight / scales[:, None]).round_().to(torch.int8)
        self.register_buffer("columns", rows.T.contiguous())
        self.register_buffer("scales", scales)

    def forward(self, inputs: Tensor) -> Tensor:
        return _Int8Product.apply(inputs, self.columns, self.scales, self.bias)


class _Int8Product(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, inputs: Tensor, _: Tensor, __: Tensor, bias: Tensor) -> Tensor:
        """Tracing needs only the shape."""
        return functional.pad(inputs[..., :0], (0, len(bias))) + bias

    @staticmethod
    def symbolic(graph: Any, inputs: Any, columns: Any, scales: Any, bias: Any) -> Any:
        zero = graph.op("Constant", value_t=torch.zeros((), dtype=torch.int8))
        name = "com.microsoft::DynamicQuantizeMatMul"
        product = graph.op(name, inputs, columns, scales, zero, bias)
        sizes = [*[None] * (inputs.type().dim() - 1), *bias.type().sizes()]
        return product.setType(inputs.type().with_sizes(sizes))
