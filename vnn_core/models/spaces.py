"""Names of the descriptors that a model gives each shape."""

from typing import Literal

from vnn_core.errors import VnnError
from vnn_core.models.config import ModelSpec

Space = Literal["search", "plain", "trained", "general"]


def resolve_space(space: Space, spec: ModelSpec) -> Space:
    """`plain` is the trained descriptor, or the general one of an untrained model."""
    if space == "plain":
        return "trained" if spec.head else "general"
    if space == "trained" and not spec.head:
        raise VnnError("this model is untrained: its spaces are general and search")
    return space
