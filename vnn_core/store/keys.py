"""What work is keyed on: a shape's content, and everything else that changes the result."""

import hashlib
from typing import NamedTuple

from vnn_core.meshes.formats import reader_version
from vnn_core.models.config import DESCRIPTOR_VERSION, EncoderSpec, ModelSpec, SiglipConfig
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.rendering.recipe import (
    COLOUR_VERSION,
    PICTURES,
    RENDERER_VERSION,
    Pictures,
    RenderRecipe,
)
from vnn_core.settings import fingerprint


def shape_key(content: str, pose: str | None) -> str:
    """The key of a row in `views`, `features` and `descriptors`.

    `content` is a mesh's digest, or that of the bytes of pictures.
    """
    return hashlib.sha256(f"{content}:{pose}".encode()).hexdigest()[:32]


def look_key(key: str, colours: str | None) -> str:
    """The key of a shape's views in colour. One without colours is shown as it is searched."""
    return shape_key(key, f"colours {colours} {COLOUR_VERSION}") if colours else key


def group_key(key: str, group: int) -> str:
    """The key of a further group of a shape's views."""
    return shape_key(key, f"group {group}")


def reading_version(format: str, every_part: bool) -> str:
    """All that decides what reading a file gives, beside its bytes."""
    version = f"{reader_version(f'.{format}')}/{COLOUR_VERSION}"
    return f"{version}+parts" if every_part else version


def views_partition(recipe: RenderRecipe | Pictures) -> str:
    if isinstance(recipe, Pictures):
        return fingerprint(recipe)
    return fingerprint(1, RENDERER_VERSION, recipe)  # the 1 keeps the names that format 1 gave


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


def photo_encodings(spec: ModelSpec, config: PhotoConfig, siglip: SiglipConfig) -> list[Encoding]:
    """A photo's features: a paper's one encoder, or SigLIP and the encoder of the shapes' views."""
    own: list[EncoderSpec] = [siglip.for_photos, spec.encoder]
    return [Encoding(PICTURES, each) for each in ([config.encoder] if config.encoder else own)]
