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
_SCALES = {"base": 3, "large": 10}


def weights_digest(weights: bytes) -> str:
    return hashlib.sha256(weights).hexdigest()


class _Encoder(Settings):
    """What every encoder's spec says."""

    name: str
    size: int = Field(168, ge=14, le=1024)
    most_views: PositiveInt | None = optional(None)
    # "tokens" needs a plain vision transformer; with any other network it means "pooled".
    pooling: Literal["tokens", "pooled", "first-fc"] = "tokens"
    drop_blank: bool = True
    pretrained: bool = True
    weights: str | None = None

    def views(self, count: int) -> list[int]:
        """Which of a shape's `count` views it encodes: evenly spread from the second."""
        if not self.most_views or self.most_views >= count:
            return list(range(count))
        parts = 4 if self.most_views == 2 else self.most_views  # opposite views tell little apart
        return [1 + turn * count // parts for turn in range(self.most_views)]

    def identity(self, count: int) -> tuple[object, ...]:
        """What the name of its features holds, beside the name of the `count` views."""
        return ENCODER_VERSION, self

    @property
    def cost(self) -> float:
        """Of one view, roughly, in views of a small transformer at 168 pixels."""
        scale = next((times for word, times in _SCALES.items() if word in self.name), 1)
        return scale * (self.size / 168) ** 2


class EncoderConfig(_Encoder):
    """A timm network and its preprocessing. The name's tag fixes the pixel mean and deviation."""

    # A plain name only: a model's JSON comes from a store, and must not point at other sources.
    name: str = Field("vit_small_patch14_dinov2.lvd142m", pattern=r"^\w[\w.-]*$")


class SiglipConfig(_Encoder):
    """SigLIP, which puts pictures and words in one space."""

    name: Literal["google/siglip-base-patch16-224", "google/siglip2-base-patch16-224"]
    size: int = 224

    tokens: ClassVar[int] = 64
    width: ClassVar[int] = 768

    @property
    def for_photos(self) -> "SiglipConfig":
        """The whole network, at its own size. A sketch loses if its blank patches are skipped."""
        return SiglipConfig(name=self.name, most_views=self.most_views, drop_blank=False)

    def identity(self, count: int) -> tuple[object, ...]:
        return (self.name, self.views(count)) if self == FIRST_SIGLIP else super().identity(count)


SIGLIP = SiglipConfig(name="google/siglip2-base-patch16-224", size=208, most_views=3)
# What stores of format 1 were encoded with. It reads English alone.
FIRST_SIGLIP = SiglipConfig(name="google/siglip-base-patch16-224", most_views=4, drop_blank=False)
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
    """How a query is asked. Nothing is learnt from these, so they change with no training."""

    shortlist: int = Field(100, ge=1, le=2000)
    diffusion: float = Field(0.95, ge=0, lt=1)
    # For a mesh with no up axis: the likeness that makes up for one unit of a pose's log odds.
    pose_weight: float = optional(0.05, ge=0)
    # For a photo: what the cosine of its descriptor and a shape's weighs, beside 1 for the right
    # class; and the cosines at which it begins to be, and surely is, a picture of that very shape.
    likeness_weight: float = optional(0.25, ge=0)
    very_shape: tuple[float, float] = optional((0.48, 0.58))


class ModelSpec(Settings):
    """All that is needed to render, encode and rank a query. With no head, it is untrained."""

    format_version: int = FORMAT_VERSION
    render: RenderRecipe = RenderRecipe()
    encoder: EncoderConfig = EncoderConfig()
    head: HeadConfig | None = None
    classes: tuple[str, ...] = ()
    ranking: RankingConfig = RankingConfig()

    @property
    def views(self) -> list[int]:
        """Those of the rig that are encoded."""
        return self.encoder.views(self.render.view_count)

    @model_validator(mode="after")
    def _grams_fit_the_rig(self) -> Self:
        count = len(self.views)
        if self.head and max(self.head.sizes) > count:
            raise ValueError(f"an n-gram size exceeds the {count} views")
        if self.head and count % self.head.sequences:
            raise ValueError(f"sequences must divide the {count} views evenly")
        return self
