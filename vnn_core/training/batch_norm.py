"""Batch norm over the batch of all workers, so that their number does not change the model.

torch's `SyncBatchNorm` runs on GPUs alone, and cannot replace timm's subclasses of batch norm.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class SharedBatchNorm(TorchFunctionMode):
    """In this context every batch norm that trains is shared. Workers' batches must be as large."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        is_shared = function is functional.batch_norm and kwargs["training"]
        return (_batch_norm if is_shared else function)(*args, **kwargs)


def _batch_norm(
    inputs: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    values = inputs.float().movedim(1, -1)
    variance, mean = torch.var_mean(values, tuple(range(values.ndim - 1)), correction=0)
    mean, square = _MeanOfWorkers.apply(torch.stack([mean, variance + mean.double().square()]))
    mean, variance = mean.float(), (square - mean.square()).float()
    if running_mean is not None and running_var is not None:
        count = distributed.get_world_size() * values.numel() // len(mean)
        running_mean.lerp_(mean.detach(), momentum)
        running_var.lerp_(variance.detach() * count / (count - 1), momentum)
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    return torch.addcmul(shift, values, scale).movedim(-1, 1).to(inputs.dtype)


class _MeanOfWorkers(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total / distributed.get_world_size()

    backward = forward  # the gradient of a mean over workers is the mean of their gradients
