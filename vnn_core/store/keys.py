"""What work is keyed on: a shape's content, and everything else that changes the result."""

import hashlib

from vnn_core.meshes.formats import READER_VERSION
from vnn_core.models.config import ENCODER_VERSION, EncoderConfig
from vnn_core.rendering.recipe import RENDERER_VERSION, RenderRecipe
from vnn_core.settings import fingerprint


def shape_key(content_hash: str, up: str | None) -> str:
    """The key of a shape's row in `views`, `features` and `descriptors`."""
    return hashlib.sha256(f"{content_hash}:{up}".encode()).hexdigest()[:32]


def views_partition(recipe: RenderRecipe) -> str:
    return fingerprint(READER_VERSION, RENDERER_VERSION, recipe)


def features_partition(recipe: RenderRecipe, encoder: EncoderConfig) -> str:
    return fingerprint(views_partition(recipe), ENCODER_VERSION, encoder)
