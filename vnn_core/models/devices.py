"""Getting views onto a device, and the precision that it computes in."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def upload(array: np.ndarray, device: str | torch.device) -> Tensor:
    """A copy on the device. A GPU is not waited for, so the next batch is prepared meanwhile."""
    staged = torch.empty(
        array.shape, dtype=getattr(torch, array.dtype.name), pin_memory=str(device) != "cpu"
    )
    staged.numpy()[:] = array
    return staged.to(device, non_blocking=True)


def to_pixels(views: Tensor, size: int) -> Tensor:
    """uint8 views, (N, H, W) or (N, H, W, 3), as the network takes them, resized as Pillow does."""
    pixels = (views[:, None] if views.ndim == 3 else views.permute(0, 3, 1, 2)).float()
    if pixels.shape[2:] == (size, size):
        return pixels
    pixels = functional.interpolate(pixels, (size, size), mode="bicubic", antialias=True)
    return pixels.round().clamp(0, 255)


def half_type(device: str | torch.device) -> torch.dtype | None:
    """The 16-bit type that the hardware computes in, if any."""
    if torch.device(device).type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def mixed_precision(device: str | torch.device, enabled: bool) -> torch.autocast:
    dtype = half_type(device)
    return torch.autocast(torch.device(device).type, dtype, enabled and dtype is not None)
