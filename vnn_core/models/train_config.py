"""How a model is trained, as typed config. Importing this loads no numerical library."""

import math
from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from vnn_core.settings import Settings, optional

STEPS_PER_SHAPE = 2  # More steps on a handful of shapes only learn them by heart.


class TrainConfig(Settings):
    """The optimiser, the loss and the augmentation. `batch_size` counts all workers' shapes."""

    epochs: PositiveInt = 12
    min_steps: NonNegativeInt = 300
    batch_size: PositiveInt = 64
    seed: NonNegativeInt = 0

    optimiser: Literal["adamw", "sgd"] = "adamw"
    rate: PositiveFloat = 5e-4
    encoder_rate: PositiveFloat = 2e-5
    schedule: Literal["cosine", "constant"] = "cosine"
    momentum: float = Field(0.9, ge=0, lt=1)
    weight_decay: NonNegativeFloat = 0.5
    clip_value: PositiveFloat | None = None

    loss: Literal["softmax", "triplet-center"] = "softmax"
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    balance_classes: bool = True
    code_weight: NonNegativeFloat = 100
    center_weight: PositiveFloat = 0.1
    center_margin: PositiveFloat = 5
    center_rate: PositiveFloat = 0.1

    tune_blocks: NonNegativeInt | Literal["all"] = 0
    freeze_batch_norm: bool = True
    mixed_precision: bool = True

    augment: bool = True
    shuffle_views: bool = optional(False)
    view_groups: int = optional(0, ge=0)  # A class with fewer shapes gets further groups of views.
    dropout: float = Field(0.2, ge=0, lt=1)

    @property
    def frozen(self) -> bool:
        """Whether the encoder stays as it is, so that training reads features and not views."""
        return self.tune_blocks == 0

    def steps_per_epoch(self, train_count: int) -> int:
        return max(1, math.ceil(train_count / self.batch_size))

    def epochs_for(self, train_count: int) -> int:
        """`epochs`, or more if a catalog is too small to give `min_steps` in them."""
        steps = min(self.min_steps, STEPS_PER_SHAPE * train_count)
        return max(self.epochs, math.ceil(steps / self.steps_per_epoch(train_count)))
