"""Random changes to a batch, made on its device."""

import torch
from torch import Tensor
from torch.nn import functional

MAX_ZOOM, MAX_SHIFT = 0.1, 0.1


def jitter_pixels(pixels: Tensor) -> Tensor:
    """Zoom and shift each view (N, C, H, W) a little, over white."""
    noise = torch.rand(len(pixels), 3, device=pixels.device) * 2 - 1
    zoom = torch.eye(2, device=pixels.device) * (1 + MAX_ZOOM * noise[:, 0, None, None])
    transform = torch.cat([zoom, MAX_SHIFT * noise[:, 1:, None]], 2)
    grid = functional.affine_grid(transform, list(pixels.shape), align_corners=False)
    return 255 - functional.grid_sample(255 - pixels, grid, align_corners=False)


def reverse_some(features: Tensor) -> Tensor:
    """Walk the views of half of the shapes (B, V, D) backwards, much as a mirror would."""
    keep = torch.rand(len(features), 1, 1, device=features.device) < 0.5
    return features.where(keep, features.flip(1))


def shuffle_views(features: Tensor) -> Tensor:
    """Put each shape's views (B, V, D) in an order of their own."""
    order = torch.rand(features.shape[:2], device=features.device).argsort(1)
    return features.take_along_dim(order[..., None], 1)
