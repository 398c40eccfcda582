"""Everything that has a gradient: the encoder if it is tuned, the head and the loss."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vnn_core.models.config import ModelSpec
from vnn_core.models.head import Head
from vnn_core.models.network import ViewNetwork, to_pixels
from vnn_core.training.augmentation import jitter_pixels
from vnn_core.training.config import TrainConfig


class Learner(nn.Module):
    """Maps a batch and its labels to the mean loss, the descriptors and the logits."""

    def __init__(
        self, spec: ModelSpec, config: TrainConfig, sample: np.ndarray, device: torch.device
    ) -> None:
        super().__init__()
        assert spec.head
        self.config = config
        self.encoder = None if config.frozen else ViewNetwork(spec.encoder).to(device)
        if self.encoder and config.tune_blocks != "all":
            self.encoder.freeze_all_but(config.tune_blocks)
        features = self.features_of(sample, device)
        self.head = Head(spec.head, features.shape[2], len(spec.classes), config.dropout)
        self.head.fit_inputs(features)
        centres = torch.randn(len(spec.classes), spec.head.descriptor_size)
        self.centres = nn.Parameter(centres) if config.loss == "triplet-center" else None
        self.to(device)

    def train(self, mode: bool = True) -> "Learner":
        super().train(mode)
        for module in self.modules():
            if self.config.freeze_batch_norm and isinstance(
                module, nn.modules.batchnorm._BatchNorm
            ):
                module.eval()
        return self

    def forward(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        descriptors, logits = self.head(self._encode(inputs))
        smoothing = self.config.label_smoothing
        loss = functional.cross_entropy(logits.float(), labels, label_smoothing=smoothing)
        if self.centres is not None:
            margin = self.config.center_margin
            pull = triplet_center_loss(descriptors.float(), labels, self.centres, margin)
            loss = loss + self.config.center_weight * pull
        return loss, descriptors.detach(), logits.detach()

    @torch.no_grad()
    def features_of(self, sample: np.ndarray, device: torch.device) -> np.ndarray:
        """The per-view features (N, V, D) of training inputs, under the encoder as it is now."""
        if self.encoder is None:
            return sample.astype(np.float32)
        self.eval()
        features = [self._encode(torch.tensor(views[None], device=device)) for views in sample]
        return torch.cat(features).cpu().numpy()

    def _encode(self, inputs: Tensor) -> Tensor:
        if self.encoder is None:
            return inputs.float()
        pixels = to_pixels(inputs.flatten(0, 1), self.encoder.config.size)
        if self.training and self.config.augment:
            pixels = jitter_pixels(pixels)
        return self.encoder(pixels).unflatten(0, inputs.shape[:2])


def triplet_center_loss(
    descriptors: Tensor, labels: Tensor, centres: Tensor, margin: float
) -> Tensor:
    """Asks that a shape be nearer to its class's centre than to any other, by `margin`.

    Plain Euclidean distance and the batch's mean, as in the code of He et al. (CVPR 2018).
    """
    distances = torch.cdist(descriptors, centres)
    own = distances.gather(1, labels[:, None])[:, 0]
    nearest_other = distances.scatter(1, labels[:, None], torch.inf).amin(1)
    return (own + margin - nearest_other).relu().mean()
