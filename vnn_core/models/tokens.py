"""A vision transformer that computes only the patches that show the object.

Simply dropping the blank patches costs retrieval quality, since the others attend to them. So
their keys and values stay in the attention, as constants that are worked out once.
"""

from typing import Any

import torch
from timm.layers import Attention
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

BLANK_LEVEL = 247.5  # A patch with no darker pixel is background.


def is_plain_transformer(backbone: nn.Module) -> bool:
    """Whether `TokenEncoder` can run it: timm's usual blocks, and a class token."""
    return (
        type(backbone) is VisionTransformer
        and backbone.cls_token is not None
        and not backbone.dynamic_img_size
        and all(_is_plain_block(block) for block in backbone.blocks)
    )


def _is_plain_block(block: nn.Module) -> bool:
    if type(block) is not Block or type(attention := block.attn) is not Attention:
        return False
    extras = attention.q_norm, attention.k_norm, attention.norm, attention.gate
    return all(isinstance(extra, nn.Identity | None) for extra in extras)


class TokenEncoder(nn.Module):
    """Maps normalised images, and the pixels behind them, to the class token and a mean patch."""

    background: Tensor  # (blocks, keys and values, tokens, width)

    def __init__(self, vit: VisionTransformer, drop_blank: bool) -> None:
        super().__init__()
        self.vit, self.drop_blank = vit, drop_blank
        length = vit.num_prefix_tokens + vit.patch_embed.num_patches
        shape = len(vit.blocks), 2, length, vit.blocks[0].attn.attn_dim
        self.register_buffer("background", torch.zeros(shape))

    @torch.no_grad()
    def fit_background(self, images: Tensor, pixels: Tensor) -> None:
        """Keep each position's mean key and value, over the images in which it is blank."""
        tokens, blank = self._embed(images), 1e-4 + ~self._used(pixels)[..., None]
        for block, kept in zip(self.vit.blocks, self.background, strict=True):
            memory = torch.stack(_project(block, tokens)[1:])
            kept.copy_((memory * blank).sum(1) / blank.sum(0))
            tokens = block(tokens)

    def forward(self, images: Tensor, pixels: Tensor) -> Tensor:
        vit, used = self.vit, self._used(pixels)
        length, prefix = self.background.shape[2], vit.num_prefix_tokens
        order = (torch.arange(length, device=used.device) + length * (~used).long()).argsort(1)
        count = used.long().sum(1).max()
        live, idle = order[:, :count], order[:, count:]
        rows = torch.arange(len(order), device=used.device)[:, None]
        tokens, used = self._embed(images)[rows, live], used[rows, live][..., None]

        def with_background(computed: Tensor, background: Tensor) -> Tensor:
            background = background.to(computed.dtype)  # under autocast
            if len(order) > 1:  # Views with fewer patches are padded with blank ones.
                computed = computed.where(used, functional.embedding(live, background))
            return torch.cat([computed, functional.embedding(idle, background)], 1)

        for block, background in zip(vit.blocks, self.background.unbind(), strict=True):
            queries, *memory = _project(block, tokens)
            if block is vit.blocks[-1]:  # Only the class token passes through the last block.
                patches, tokens, queries = tokens[:, prefix:], tokens[:, :1], queries[:, :1]
            keys, values = map(with_background, memory, background.unbind())
            attend = _FusedAttention.apply if torch.onnx.is_in_onnx_export() else _attend
            mixed = attend(queries, keys, values, block.attn.num_heads)
            tokens = tokens + block.ls1(block.attn.proj(mixed))
            tokens = tokens + block.ls2(block.mlp(block.norm2(tokens)))
        share = used[:, prefix:].to(tokens.dtype)
        mean_patch = (vit.norm(patches) * share).sum(1) / share.sum(1).clamp(min=1)
        return torch.cat([vit.norm(tokens[:, 0]), mean_patch], 1)

    def _embed(self, images: Tensor) -> Tensor:
        return self.vit.norm_pre(self.vit._pos_embed(self.vit.patch_embed(images)))

    def _used(self, pixels: Tensor) -> Tensor:
        darkest = -functional.max_pool2d(-pixels.amin(1, True), self.vit.patch_embed.patch_size)
        darkest = functional.pad(darkest.flatten(1), (self.vit.num_prefix_tokens, 0))
        return darkest < (BLANK_LEVEL if self.drop_blank else torch.inf)


def _project(block: Block, tokens: Tensor) -> tuple[Tensor, ...]:
    """Queries, keys and values, each (B, N, width)."""
    return block.attn.qkv(block.norm1(tokens)).split(block.attn.attn_dim, 2)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    by_head = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in (queries, keys, values))
    return functional.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2)


class _FusedAttention(torch.autograd.Function):
    """`_attend` as one operator of ONNX Runtime, which needs no transposed copies."""

    @staticmethod
    def forward(_context: Any, queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
        return _attend(queries, keys, values, heads)

    @staticmethod
    def symbolic(graph: Any, queries: Any, keys: Any, values: Any, heads: int) -> Any:
        name = "com.microsoft::MultiHeadAttention"
        return graph.op(name, queries, keys, values, num_heads_i=heads).setType(queries.type())
