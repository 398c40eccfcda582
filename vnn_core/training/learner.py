"""Everything that has a gradient: the encoder if it is tuned, the head and the loss."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vnn_core.models.config import EncoderConfig, ModelSpec
from vnn_core.models.devices import to_pixels
from vnn_core.models.head import Head
from vnn_core.models.shelf import MACHINE, Shelf
from vnn_core.models.train_config import TrainConfig
from vnn_core.training.augmentation import jitter_pixels, reverse_some, shuffle_views

MAX_CLASS_WEIGHT = 10


class Learner(nn.Module):
    """Maps a batch and its labels to the mean loss, the descriptors and the logits."""

    codes: Tensor
    class_weights: Tensor

    def __init__(
        self,
        spec: ModelSpec,
        config: TrainConfig,
        sample: np.ndarray,
        device: torch.device,
        shelf: Shelf = MACHINE,
    ) -> None:
        super().__init__()
        assert spec.head
        self.config = config
        self.encoder = None if config.frozen else _tunable(spec.encoder, config, shelf).to(device)
        self._compiled: Callable[[Tensor], Tensor] | None = None
        features = self.features_of(sample, device)
        self.head = Head(spec.head, features.shape[2], len(spec.classes), config.dropout)
        self.head.fit_inputs(features)
        centres = torch.randn(len(spec.classes), spec.head.descriptor_size)
        self.centres = nn.Parameter(centres) if config.loss == "triplet-center" else None
        self.register_buffer("codes", class_codes(*centres.shape), persistent=False)
        self.register_buffer("class_weights", torch.ones(len(spec.classes)))
        if config.code_weight:
            _start_from_codes(self.head.classify, self.codes)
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
        config, features = self.config, self._encode(inputs)
        if self.training and config.augment:
            features = reverse_some(features)
        if self.training and config.shuffle_views:
            features = shuffle_views(features)
        descriptors, logits = (output.float() for output in self.head(features))
        weights = self.class_weights[labels] if self.training else torch.ones_like(logits[:, 0])
        targets = functional.one_hot(labels, len(self.codes)) * weights[:, None]
        loss = functional.cross_entropy(logits, targets, label_smoothing=config.label_smoothing)
        codes = self.codes[labels]
        off_code = (descriptors - codes).square().sum(1) / codes.sum(1)
        loss = loss + config.code_weight * (weights * off_code).mean()
        if self.centres is not None:
            pull = triplet_center_loss(descriptors, labels, self.centres, config.center_margin)
            loss = loss + config.center_weight * pull
        return loss, descriptors.detach(), logits.detach()

    def compile_encoder(self) -> None:
        """Fuse the kernels of training steps. With no C compiler, torch warns and goes on."""
        if self.encoder and self.encoder.has_fixed_shapes:
            compiled = torch.compile(self.encoder.forward, dynamic=False)
            self._compiled = torch._dynamo.config.patch(suppress_errors=True)(compiled)

    def balance(self, counts: Tensor) -> None:
        """From now on, let each class weigh the same in the loss."""
        weights = (counts.sum() / counts.count_nonzero() / counts).clamp(max=MAX_CLASS_WEIGHT)
        self.class_weights.copy_(weights)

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
        encode = self._compiled if self._compiled and self.training else self.encoder
        return encode(pixels).unflatten(0, inputs.shape[:2])


def _tunable(encoder: EncoderConfig, config: TrainConfig, shelf: Shelf) -> nn.Module:
    from vnn_core.models.network import ViewNetwork  # timm takes seconds to import

    network = ViewNetwork(encoder, shelf=shelf)
    if config.tune_blocks != "all":
        network.freeze_all_but(config.tune_blocks)
    return network


def class_codes(class_count: int, size: int) -> Tensor:
    """A fixed direction for each class, at right angles to the others as far as `size` allows.

    A descriptor that is pulled to its class's code becomes a mix of codes by likelihood, so the
    cosine of two descriptors follows the chance that they share a class.
    """
    if class_count <= size:
        return (torch.arange(size) % class_count == torch.arange(class_count)[:, None]).float()
    return torch.zeros(class_count, size).scatter(1, torch.randint(size, (class_count, 8)), 1)


@torch.no_grad()
def _start_from_codes(classify: nn.Linear, codes: Tensor) -> None:
    """Make a descriptor on a code give that class about 90%.

    A small catalog gives too few steps to learn this, or to wear off a random start.
    """
    log_odds = math.log(1 + 9 * len(codes))
    classify.weight.copy_(log_odds * (codes - codes.mean(0)) / codes.sum(1, keepdim=True))
    classify.bias.zero_()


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
