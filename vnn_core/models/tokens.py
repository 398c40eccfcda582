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
    """Whether `TokenEncoder` can run it: timm's usual blocks, and a class token or a pooler."""
    return (
        type(backbone) is VisionTransformer
        and (backbone.cls_token is not None or backbone.attn_pool is not None)
        and not backbone.dynamic_img_size
        and all(_is_plain_block(block) for block in backbone.blocks)
    )


def _is_plain_block(block: nn.Module) -> bool:
    if type(block) is not Block or type(attention := block.attn) is not Attention:
        return False
    extras = attention.q_norm, attention.k_norm, attention.norm, attention.gate
    return all(isinstance(extra, nn.Identity | None) for extra in extras)


class TokenEncoder(nn.Module):
    """Maps normalised images, and the pixels behind them, to features.

    These are the class token and a mean patch, or else what the network's own pooler gives.
    The tokens of all the images lie in one row, so that each weight is used in one large product.
    """

    background: Tensor  # (blocks, keys and values, tokens, width)
    blank_outputs: Tensor  # (tokens, width), for a pooler

    def __init__(self, vit: VisionTransformer, drop_blank: bool) -> None:
        super().__init__()
        self.vit, self.drop_blank = vit, drop_blank
        length = vit.num_prefix_tokens + vit.patch_embed.num_patches
        shape = len(vit.blocks), 2, length, vit.blocks[0].attn.attn_dim
        self.register_buffer("background", torch.zeros(shape))
        if vit.attn_pool:
            self.register_buffer("blank_outputs", torch.zeros(length, vit.embed_dim))

    @torch.no_grad()
    def fit_background(self, images: Tensor, pixels: Tensor) -> None:
        """Keep each position's mean key and value, over the images in which it is blank."""
        tokens, blank = self._embed(images), 1e-4 + ~self._used(pixels)[..., None]
        for block, kept in zip(self.vit.blocks, self.background, strict=True):
            memory = torch.stack(_project(block, tokens)[1:])
            kept.copy_((memory * blank).sum(1) / blank.sum(0))
            tokens = block(tokens)
        if self.vit.attn_pool:
            self.blank_outputs.copy_((self.vit.norm(tokens) * blank).sum(0) / blank.sum(0))

    def forward(self, images: Tensor, pixels: Tensor) -> Tensor:
        vit, packing = self.vit, _Packing(self._used(pixels))
        tokens = packing.pack(self._embed(images))
        blocks = list(zip(vit.blocks, self.background.unbind(), strict=True))
        for block, background in blocks if vit.attn_pool else blocks[:-1]:
            queries, *memory = _project(block, tokens)
            mixed = packing.attend(block, packing.padded(queries), memory, background)
            tokens = _finish(block, tokens, packing.unpadded(mixed))
        if vit.attn_pool:
            return vit.attn_pool(packing.whole(vit.norm(tokens), self.blank_outputs))
        last, last_background = blocks[-1]  # Only the class token passes through it.
        queries, *memory = _project(last, tokens)
        mixed = packing.attend(last, packing.firsts(queries), memory, last_background)
        summary = vit.norm(_finish(last, packing.firsts(tokens), mixed))[:, 0]
        share = packing.is_token[:, vit.num_prefix_tokens :, None].to(tokens.dtype)
        patches = packing.padded(vit.norm(tokens))[:, vit.num_prefix_tokens :]
        return torch.cat([summary, (patches * share).sum(1) / share.sum(1).clamp(min=1)], 1)

    def _embed(self, images: Tensor) -> Tensor:
        return self.vit.norm_pre(self.vit._pos_embed(self.vit.patch_embed(images)))

    def _used(self, pixels: Tensor) -> Tensor:
        darkest = -functional.max_pool2d(-pixels.amin(1, True), self.vit.patch_embed.patch_size)
        prefix = self.vit.num_prefix_tokens  # With none, the first patch stands in for them.
        darkest = functional.pad(darkest.flatten(1)[:, int(not prefix) :], (max(prefix, 1), 0))
        return darkest < (BLANK_LEVEL if self.drop_blank else torch.inf)


class _Packing:
    """Where the used tokens of some images (B, L) lie when they are packed as (1, T, width)."""

    def __init__(self, used: Tensor) -> None:
        counts, length = used.long().sum(1), used.shape[1]
        self._starts = (counts.cumsum(0) - counts)[:, None]
        self._used = used.flatten().nonzero()[:, 0]
        slots = torch.arange(counts.max(), device=used.device)
        self.is_token = slots < counts[:, None]  # of the padded layout
        self._padded = self._starts + slots * self.is_token
        self._unpadded = self.is_token.flatten().nonzero()[:, 0]
        # Rows of the background followed by the packed tokens.
        own = length + self._starts + used.long().cumsum(1) - 1
        self._whole = own.where(used, torch.arange(length, device=used.device))

    def pack(self, tokens: Tensor) -> Tensor:
        return _rows(tokens, self._used[None])

    def padded(self, packed: Tensor) -> Tensor:
        return _rows(packed, self._padded)

    def unpadded(self, padded: Tensor) -> Tensor:
        return _rows(padded, self._unpadded[None])

    def firsts(self, packed: Tensor) -> Tensor:
        return _rows(packed, self._starts)

    def whole(self, packed: Tensor, background: Tensor) -> Tensor:
        """(B, L, width), with the background where a token is not used."""
        return _rows(torch.cat([background[None].to(packed.dtype), packed], 1), self._whole)

    def attend(self, block: Block, queries: Tensor, memory: list[Tensor], kept: Tensor) -> Tensor:
        attend = _FusedAttention.apply if torch.onnx.is_in_onnx_export() else _attend
        keys, values = map(self.whole, memory, kept.unbind())
        return attend(queries, keys, values, block.attn.num_heads)


def _rows(tokens: Tensor, rows: Tensor) -> Tensor:
    return functional.embedding(rows, tokens.reshape(-1, int(tokens.shape[-1])))


def _finish(block: Block, tokens: Tensor, mixed: Tensor) -> Tensor:
    tokens = tokens + block.ls1(block.attn.proj(mixed))
    return tokens + block.ls2(block.mlp(block.norm2(tokens)))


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
