"""A timm network as a function from views to feature vectors."""

import safetensors.torch
import timm
import torch
from timm.models import group_parameters
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from vnn_core.errors import VnnError
from vnn_core.models.config import EncoderConfig

BLANK_LEVEL = 247.5  # A patch with no darker pixel is background.


class ViewNetwork(nn.Module):
    """Maps pixels from 0 to 255, (N, 1 or 3, size, size), to features (N, D)."""

    mean: Tensor
    std: Tensor

    def __init__(self, config: EncoderConfig, weights: bytes | None = None) -> None:
        super().__init__()
        self.config = config
        self.backbone = _create(config, download=config.pretrained and weights is None)
        for name in ("mean", "std"):
            value = torch.tensor(self.backbone.pretrained_cfg[name]).view(1, -1, 1, 1) * 255
            self.register_buffer(name, value, persistent=False)
        self.by_token = config.pooling == "tokens" and _is_plain_transformer(self.backbone)
        if config.pooling == "first-fc":
            _cut_after_first_fc(self.backbone)
        if weights is not None:
            self.backbone.load_state_dict(safetensors.torch.load(weights))
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        images = (pixels - self.mean) / self.std
        return self._pool_tokens(images, pixels) if self.by_token else self.backbone(images)

    def weights(self) -> bytes:
        state = self.backbone.state_dict()
        return safetensors.torch.save({k: v.cpu().contiguous() for k, v in state.items()})

    def freeze_all_but(self, last_blocks: int) -> None:
        """Leave gradients to the last blocks, as timm groups them, and to what follows these."""
        groups = group_parameters(self.backbone, self.backbone.group_matcher(), return_values=True)
        for index in sorted(groups)[:-last_blocks]:
            for parameter in groups[index]:
                parameter.requires_grad = False

    def _pool_tokens(self, images: Tensor, pixels: Tensor) -> Tensor:
        """The class token beside the mean of the patch tokens."""
        vit = self.backbone
        tokens = vit.norm_pre(vit._pos_embed(vit.patch_embed(images)))
        darkest = -functional.max_pool2d(-pixels.amin(1, True), vit.patch_embed.patch_size)
        used = darkest.flatten(1) < (BLANK_LEVEL if self.config.drop_blank else 256)
        used = functional.pad(used.float(), (vit.num_prefix_tokens, 0), value=1)
        mask = None
        if len(tokens) == 1:
            tokens = tokens[:, used[0].nonzero()[:, 0]]
            used = torch.ones_like(tokens[..., 0])
        else:
            order = used.argsort(dim=1, descending=True, stable=True)
            order = order[:, : int(used.sum(1).max())]
            tokens, used = tokens.take_along_dim(order[..., None], 1), used.gather(1, order)
            mask = used[:, None, None].bool()
        for block in vit.blocks:
            tokens = block(tokens, attn_mask=mask)
        tokens = vit.norm(tokens)
        share = used[:, vit.num_prefix_tokens :, None]
        patches = (tokens[:, vit.num_prefix_tokens :] * share).sum(1) / share.sum(1).clamp(min=1)
        return torch.cat([tokens[:, 0], patches], 1)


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


def _is_plain_transformer(backbone: nn.Module) -> bool:
    return type(backbone) is VisionTransformer and backbone.cls_token is not None


def _cut_after_first_fc(backbone: nn.Module) -> None:
    backbone.pre_logits.fc2 = backbone.pre_logits.act2 = backbone.pre_logits.drop = nn.Identity()


def _create(config: EncoderConfig, download: bool) -> nn.Module:
    if not timm.is_model(config.name):
        raise VnnError(f"timm has no encoder named {config.name}")
    sized = {"img_size": config.size} if config.name.startswith("vit") else {}
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return timm.create_model(config.name, pretrained=download, num_classes=0, **sized)
    except Exception as error:  # the hub, its HTTP client and timm share no error class
        raise VnnError(f"cannot load the weights of {config.name}: {error}") from error
