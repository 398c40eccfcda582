"""What work is keyed on: a shape's content, and everything else that changes the result."""

import hashlib
from typing import NamedTuple

from vnn_core.meshes.formats import READER_VERSION
from vnn_core.models.config import DESCRIPTOR_VERSION, SIGLIP, EncoderSpec, ModelSpec
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.rendering.recipe import PICTURES, RENDERER_VERSION, Pictures, RenderRecipe
from vnn_core.settings import fingerprint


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


def features_partition(recipe: RenderRecipe | Pictures, encoder: EncoderSpec) -> str:
    return fingerprint(views_partition(recipe), *encoder.identity(recipe.view_count))


class Encoding(NamedTuple):
    """One kind of features: whose views, through which encoder."""

    recipe: RenderRecipe | Pictures
    encoder: EncoderSpec

    @property
    def views(self) -> list[int]:
        """The views that are encoded."""
        return self.encoder.views(self.recipe.view_count)

    @property
    def partition(self) -> str:
        return features_partition(self.recipe, self.encoder)


def edition(subject: str, *inputs: object) -> str:
    """The name of a result that supersedes those of the same subject from other inputs."""
    return f"{subject}-{fingerprint(*inputs)}"


def descriptors_partition(model_id: str, digest: str, encoding: Encoding) -> str:
    return edition(model_id, digest, encoding.partition, DESCRIPTOR_VERSION)


def photo_encodings(spec: ModelSpec, config: PhotoConfig) -> list[Encoding]:
    """A photo's features: a paper's one encoder, or SigLIP and the encoder of the shapes' views."""
    encoders: list[EncoderSpec] = [config.encoder] if config.encoder else [SIGLIP, spec.encoder]
    return [Encoding(PICTURES, encoder) for encoder in encoders]
