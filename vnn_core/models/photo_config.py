"""How photos are matched, as typed config. Importing this loads no numerical library."""

from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from vnn_core.models.config import EncoderConfig
from vnn_core.settings import Settings

Similarity = Literal["dot", "cosine", "normalised-dot", "cross-entropy"]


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
