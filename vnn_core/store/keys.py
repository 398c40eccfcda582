"""What work is keyed on: a shape's content, and everything else that changes the result."""

import hashlib
from typing import NamedTuple

from vnn_core.meshes.formats import READER_VERSION
from vnn_core.models.config import ENCODER_VERSION, EncoderConfig, ModelSpec
from vnn_core.photos.config import PICTURES, SIGLIP, PhotoConfig, Pictures
from vnn_core.rendering.recipe import RENDERER_VERSION, RenderRecipe
from vnn_core.settings import fingerprint

SIGLIP_VIEWS = 4


def shape_key(content_hash: str, up: str | None) -> str:
    """The key of a shape's row in `views`, `features` and `descriptors`."""
    return hashlib.sha256(f"{content_hash}:{up}".encode()).hexdigest()[:32]


def group_key(key: str, group: int) -> str:
    """The key of a further group of a shape's views."""
    return shape_key(key, f"group {group}")


def views_partition(recipe: RenderRecipe | Pictures) -> str:
    if isinstance(recipe, Pictures):
        return fingerprint(recipe)
    return fingerprint(READER_VERSION, RENDERER_VERSION, recipe)


def features_partition(recipe: RenderRecipe | Pictures, encoder: EncoderConfig) -> str:
    return fingerprint(views_partition(recipe), ENCODER_VERSION, encoder)


class Encoding(NamedTuple):
    """One kind of features: whose views, through which encoder. None stands for SigLIP."""

    recipe: RenderRecipe | Pictures
    encoder: EncoderConfig | None

    @property
    def views(self) -> list[int]:
        """The views that are encoded. SigLIP is costly, so it takes a few, from all round."""
        count = 1 if isinstance(self.recipe, Pictures) else self.recipe.view_count
        if self.encoder or count < 2 * SIGLIP_VIEWS:
            return list(range(count))
        return [1 + turn * count // SIGLIP_VIEWS for turn in range(SIGLIP_VIEWS)]

    @property
    def partition(self) -> str:
        if self.encoder:
            return features_partition(self.recipe, self.encoder)
        return fingerprint(views_partition(self.recipe), SIGLIP, self.views)


def photo_encodings(spec: ModelSpec, config: PhotoConfig) -> list[Encoding]:
    """A photo's features: a paper's one encoder, or SigLIP and the encoder of the shapes' views."""
    encoders = [config.encoder] if config.encoder else [None, spec.encoder]
    return [Encoding(PICTURES, encoder) for encoder in encoders]
