"""What a model is, as typed config. Importing this loads no numerical library."""

import hashlib
from typing import ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.settings import Settings, optional

# Raise it when the same config would give other features: stored ones are keyed on it.
ENCODER_VERSION = 1
# Raise it when the same model and features would give other descriptors or rankings.
DESCRIPTOR_VERSION = 1
FORMAT_VERSION = 1


def weights_digest(weights: bytes) -> str:
    return hashlib.sha256(weights).hexdigest()


class EncoderConfig(Settings):
    """A timm network and its preprocessing. The name's tag fixes the pixel mean and deviation."""

    # A plain name only: a model's JSON comes from a store, and must not point at other sources.
    name: str = Field("vit_small_patch14_dinov2.lvd142m", pattern=r"^\w[\w.-]*$")
    size: int = Field(168, ge=14, le=1024)
    # "tokens" needs a plain vision transformer; with any other network it means "pooled".
    pooling: Literal["tokens", "pooled", "first-fc"] = "tokens"
    drop_blank: bool = True
    pretrained: bool = True
    weights: str | None = None

    cost: ClassVar[int] = 1  # of one view, roughly, in views of the default encoder

    def views(self, count: int) -> list[int]:
        """Which of a shape's `count` views it encodes."""
        return list(range(count))

    def identity(self, count: int) -> tuple[object, ...]:
        """What the name of its features holds, beside the name of the `count` views."""
        return ENCODER_VERSION, self


class SiglipConfig(Settings):
    """SigLIP, which puts pictures and words in one space."""

    name: ClassVar[str] = "google/siglip-base-patch16-224"
    size: ClassVar[int] = 224
    tokens: ClassVar[int] = 64
    width: ClassVar[int] = 768
    cost: ClassVar[int] = 8

    def views(self, count: int) -> list[int]:
        """It is costly, so it takes four, from all round."""
        return [1 + turn * count // 4 for turn in range(4)] if count >= 8 else list(range(count))

    def identity(self, count: int) -> tuple[object, ...]:
        return self.name, self.views(count)


SIGLIP = SiglipConfig()
EncoderSpec = EncoderConfig | SiglipConfig


class HeadConfig(Settings):
    """The trained part: per-view features in, a descriptor and class scores out."""

    aggregator: str = Field("ngram", pattern=r"^[\w-]+$|^[\w.]+:\w+$")
    sizes: tuple[PositiveInt, ...] = Field((3, 5, 7), min_length=1)
    pooling: Literal["attention", "max"] = "attention"
    circular: bool = True
    rectify: bool = False  # a ReLU after each n-gram unit
    standardise: bool = True
    components: PositiveInt | None = 128
    width: PositiveInt = 512
    sequences: int = optional(1, ge=1)  # for VSQ
    descriptor_size: PositiveInt = 512

    @property
    def imports_code(self) -> bool:
        return ":" in self.aggregator


class RankingConfig(Settings):
    """How the best matches of the index are ranked again."""

    shortlist: int = Field(100, ge=1, le=2000)
    diffusion: float = Field(0.95, ge=0, lt=1)


class ModelSpec(Settings):
    """All that is needed to render, encode and rank a query. With no head, it is untrained."""

    format_version: int = FORMAT_VERSION
    render: RenderRecipe = RenderRecipe()
    encoder: EncoderConfig = EncoderConfig()
    head: HeadConfig | None = None
    classes: tuple[str, ...] = ()
    ranking: RankingConfig = RankingConfig()

    @model_validator(mode="after")
    def _grams_fit_the_rig(self) -> Self:
        if self.head and max(self.head.sizes) > self.render.view_count:
            raise ValueError(f"an n-gram size exceeds the {self.render.view_count} views")
        if self.head and self.render.view_count % self.head.sequences:
            raise ValueError(f"sequences must divide the {self.render.view_count} views evenly")
        return self
