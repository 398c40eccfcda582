"""The PyTorch that a user would write instead: plain loops over timm and torchvision."""

from collections.abc import Callable, Iterable

import numpy as np
import timm
import torch
from torch import Tensor, nn

from vnn_core.models.aggregators import attend
from vnn_core.models.config import EncoderConfig
from vnn_core.models.devices import to_pixels


def timm_encoder(
    config: EncoderConfig, device: str = "cpu", dtype: torch.dtype = torch.float32
) -> Callable[[np.ndarray], np.ndarray]:
    """Every patch is computed. The features are the class token and the mean patch token.

    `torch.qint8` stands for torch's dynamic quantisation of the linear layers.
    """
    model = timm.create_model(config.name, pretrained=True, num_classes=0, img_size=config.size)
    if dtype == torch.qint8:
        model, dtype = torch.ao.quantization.quantize_dynamic(model, {nn.Linear}), torch.float32
    layout = torch.channels_last
    model = model.eval().to(device, dtype, memory_format=layout)
    mean, std = (torch.tensor(model.pretrained_cfg[key], device=device) for key in ("mean", "std"))

    def encode_batch(views: Tensor) -> Tensor:
        images = to_pixels(views.to(device), config.size) / 255
        images = (images - mean[:, None, None]) / std[:, None, None]
        tokens = model.forward_features(images.to(dtype=dtype, memory_format=layout))
        return torch.cat([tokens[:, 0], tokens[:, model.num_prefix_tokens :].mean(1)], 1)

    @torch.inference_mode()
    def encode(views: np.ndarray) -> np.ndarray:
        batches = torch.from_numpy(views).split(12 if device == "cpu" else 256)
        return torch.cat([encode_batch(batch) for batch in batches]).float().cpu().numpy()

    return encode


class PlainHead(nn.Module):
    """The paper's head, with one convolution for each n-gram size."""

    def __init__(self, feature_size: int, classes: int, sizes: tuple = (3, 5, 7)) -> None:
        super().__init__()
        self.units = nn.ModuleList(nn.Conv1d(feature_size, 512, n) for n in sizes)
        self.reduce, self.classify = nn.Linear(3 * 512, 512), nn.Linear(512, classes)

    def describe(self, features: Tensor) -> Tensor:
        grams = (unit(features.mT).mT for unit in self.units)
        pooled = [nn.functional.layer_norm(attend(branch), [512]) for branch in grams]
        return self.reduce(torch.cat(pooled, 1)).relu()

    def forward(self, features: Tensor) -> Tensor:
        return self.classify(self.describe(features))


def paper_training(classes: int, device: str) -> Callable[[Iterable[tuple]], None]:
    """Takes a step of the paper's recipe for each batch of uint8 views and labels."""
    from torchvision.models import vgg11_bn

    vgg = vgg11_bn()
    vgg.classifier = vgg.classifier[:2]
    network = nn.ModuleDict({"vgg": vgg, "head": PlainHead(4096, classes)}).to(device)
    optimiser = torch.optim.SGD(network.parameters(), 1e-3, momentum=0.9, weight_decay=1e-4)

    def train(batches: Iterable[tuple]) -> None:
        for batch in batches:
            views, labels = (torch.from_numpy(array).to(device) for array in batch)
            images = (views.flatten(0, 1)[:, None].expand(-1, 3, -1, -1) / 255 - 0.45) / 0.225
            logits = network.head(network.vgg(images).unflatten(0, views.shape[:2]))
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits, labels).backward()
            nn.utils.clip_grad_value_(network.parameters(), 0.01)
            optimiser.step()

    return train
