"""How photos are matched, as typed config. Importing this loads no numerical library."""

import re
from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from vnn_core.models.config import EncoderConfig
from vnn_core.settings import Settings

SIGLIP = "google/siglip-base-patch16-224"
SIGLIP_SIZE, SIGLIP_TOKENS, SIGLIP_WIDTH = 224, 64, 768

MATCHER_VERSION = 3  # Raise it whenever the same features give another photo index.

Similarity = Literal["dot", "cosine", "normalised-dot", "cross-entropy"]


def class_key(label: str) -> str:
    """Classes match by name, whatever its case and separators: "Night Stand", "nightstand"."""
    return re.sub(r"[\s_-]+", "", label).casefold()


class Pictures(Settings):
    """What a photo is stored as, in the place of a render recipe: one square picture."""

    size: int = 224
    version: int = 1  # Raise it whenever the same file gives other pixels.


PICTURES = Pictures()


class PhotoConfig(Settings):
    """With an `encoder`, MI3DOR's way: a classifier of photos, and class scores alone."""

    encoder: EncoderConfig | None = None
    similarity: Similarity = "dot"
    top_classes: PositiveInt | None = None

    @model_validator(mode="after")
    def _similarity_needs_an_encoder(self) -> Self:
        if self.encoder is None and (self.similarity != "dot" or self.top_classes):
            raise ValueError("similarity and top_classes are for a photo encoder's class scores")
        return self
