"""A timm network as a function from views to feature vectors."""

from pathlib import Path

import safetensors.torch
import timm
import torch
from timm.models import group_parameters
from timm.models._hub import download_from_hf
from torch import Tensor, nn
from torch.nn import functional

from vnn_core.errors import VnnError
from vnn_core.models.config import EncoderSpec, SiglipConfig
from vnn_core.models.encoders import weights_part
from vnn_core.models.hub import downloading, timm_repository
from vnn_core.models.shelf import MACHINE, Shelf
from vnn_core.models.tokens import TokenEncoder, is_plain_transformer


class ViewNetwork(nn.Module):
    """Maps pixels from 0 to 255, (N, 1 or 3, size, size), to features (N, D)."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, config: EncoderSpec, weights: bytes | None = None, shelf: Shelf = MACHINE
    ) -> None:
        super().__init__()
        self.config = config
        from_hub = config.pretrained and weights is None
        backbone = _create(config, shelf.read(weights_part(config)) if from_hub else None)
        for name in ("mean", "std"):
            value = torch.tensor(backbone.pretrained_cfg[name]).view(1, -1, 1, 1) * 255
            self.register_buffer(name, value, persistent=False)
        self.body = backbone
        if config.pooling == "first-fc":
            _cut_after_first_fc(backbone, config.name)
        elif config.pooling == "tokens" and is_plain_transformer(backbone):
            self.body = TokenEncoder(backbone, config.drop_blank)
            probes = probe_views(config.size)
            self.body.fit_background(self._normalise(probes), probes)
        if weights is not None:
            self.load_state_dict(safetensors.torch.load(weights))
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        images = self._normalise(pixels)
        if images.is_cuda:  # the layout that tensor cores convolve in
            images = images.contiguous(memory_format=torch.channels_last)
        if not isinstance(self.body, TokenEncoder):
            return self.body(images)
        features = self.body(images, pixels)
        return functional.normalize(features) if isinstance(self.config, SiglipConfig) else features

    @property
    def has_fixed_shapes(self) -> bool:
        return not isinstance(self.body, TokenEncoder)

    def weights(self) -> bytes:
        state = self.state_dict()
        return safetensors.torch.save({k: v.cpu().contiguous() for k, v in state.items()})

    def freeze_all_but(self, last_blocks: int) -> None:
        """Leave gradients to the last blocks, as timm groups them, and to what follows these."""
        backbone = self.body.vit if isinstance(self.body, TokenEncoder) else self.body
        groups = group_parameters(backbone, backbone.group_matcher(), return_values=True)
        for index in sorted(groups)[:-last_blocks]:
            for parameter in groups[index]:
                parameter.requires_grad = False

    def _normalise(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean) / self.std


def probe_views(size: int, count: int = 8) -> Tensor:
    """Fixed stand-ins for views: slabs of three greys on white, at many angles and widths."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, size)] * 2, indexing="ij")
    step = torch.arange(count).view(-1, 1, 1, 1)
    cos, sin, width = (2.4 * step).cos(), (2.4 * step).sin(), 0.15 + 0.5 * step / count
    along, across = x * cos + y * sin, y * cos - x * sin
    inside = (along.abs() < 0.95 - 0.6 * width) & ((across + 0.3 * along).abs() < width)
    greys = torch.where(across > 0, 200.0, torch.where(along > 0.3, 110.0, 160.0))
    return greys.where(inside, 255)


def _cut_after_first_fc(backbone: nn.Module, name: str) -> None:
    if not isinstance(backbone, timm.models.VGG):
        raise VnnError(f"first-fc pooling needs a VGG, and {name} is not one")
    # timm holds this layer as a convolution, which is several times slower than the product.
    convolution = backbone.pre_logits.fc1
    layer = nn.Linear(convolution.weight[0].numel(), convolution.out_channels, device="meta")
    layer.weight, layer.bias = nn.Parameter(convolution.weight.flatten(1)), convolution.bias
    pool = nn.AdaptiveAvgPool2d(convolution.kernel_size)
    backbone.pre_logits = nn.Sequential(pool, nn.Flatten(), layer, nn.ReLU())
    backbone.head = nn.Identity()


def download_weights(name: str, revision: str) -> bytes:
    """The whole network at its own size, as timm publishes one: any config can start from it."""
    with downloading(name) as folder, torch.random.fork_rng(devices=[]):
        if repository := timm_repository(name, revision):
            return Path(download_from_hf(repository, "model.safetensors", folder)).read_bytes()
        network = timm.create_model(name, True, cache_dir=folder)
    state = network.state_dict()
    return safetensors.torch.save({key: value.contiguous().clone() for key, value in state.items()})


def _create(config: EncoderSpec, pretrained: bytes | None) -> nn.Module:
    name, options = config.name, dict[str, object]()
    if isinstance(config, SiglipConfig):
        name, options = "vit_base_patch16_siglip_224", {"act_layer": "gelu_tanh"}
    if not timm.is_model(name):
        raise VnnError(f"timm has no encoder named {name}")
    try:
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = config.size
        if pretrained:
            options["pretrained_cfg_overlay"] = {"state_dict": safetensors.torch.load(pretrained)}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # Random weights, where asked for, are the same on every worker.
            backbone = timm.create_model(name, bool(pretrained), num_classes=0, **options)
    except Exception as error:  # timm's networks share no error class
        raise VnnError(f"cannot load the encoder {config.name}: {error}") from error
    backbone.pretrained_cfg.pop("state_dict", None)  # a second copy of the weights
    return backbone.eval()
