"""The trained part of a model."""

import numpy as np
import torch
from torch import Tensor, nn

from vnn_core.models.aggregators import build_aggregator
from vnn_core.models.config import HeadConfig
from vnn_core.models.statistics import Arrays, principal_axes


class Head(nn.Module):
    """Maps per-view features (B, V, D) to descriptors and class logits."""

    centre: Tensor
    scale: Tensor
    axes: Tensor | None

    def __init__(
        self, config: HeadConfig, feature_size: int, class_count: int, dropout: float = 0
    ) -> None:
        super().__init__()
        self.config = config
        size = min(config.components or feature_size, feature_size)
        self.register_buffer("centre", torch.zeros(feature_size))
        self.register_buffer("scale", torch.ones(feature_size))
        self.register_buffer("axes", torch.eye(feature_size, size) if config.components else None)
        self.aggregator = build_aggregator(config, size)
        self.dropout = nn.Dropout1d(dropout)
        self.reduce = nn.Linear(self.aggregator.output_size, config.descriptor_size)
        for parameter in self.reduce.parameters():
            parameter.data *= 0.2  # What training leaves of the start is noise in the descriptor.
        self.classify = nn.Linear(config.descriptor_size, class_count)

    def fit_inputs(self, sample: np.ndarray) -> None:
        """Freeze the scaling and projection of the features, from a sample (N, V, D)."""
        views = torch.tensor(sample).flatten(0, 1)
        if self.config.standardise:
            variances = views.var(0, correction=0)
            self.centre.copy_(views.mean(0))
            self.scale.copy_((variances + 0.01 * variances.mean() + 1e-9).rsqrt())
        if self.axes is not None:
            views = (views - self.centre) * self.scale
            self.axes.copy_(torch.from_numpy(principal_axes(views.numpy(), self.axes.shape[1])))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        features = (features - self.centre) * self.scale
        if self.axes is not None:
            features = features @ self.axes
        features = self.dropout(features.transpose(1, 2)).transpose(1, 2)  # alike in every view
        descriptors = self.reduce(self.aggregator(features)).relu()
        return descriptors, self.classify(descriptors)

    def arrays(self) -> Arrays:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}
