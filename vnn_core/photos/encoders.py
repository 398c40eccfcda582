"""The encoder behind each kind of features."""

from collections.abc import Callable

import numpy as np

from vnn_core.models.config import EncoderConfig
from vnn_core.models.encoding import ViewEncoder
from vnn_core.models.model import Model


def open_encoder(
    config: EncoderConfig | None,
    model: Model | None,
    threads: int | None = None,
    device: str = "cpu",
) -> Callable[[np.ndarray], np.ndarray]:
    """SigLIP for no config. A tuned encoder's weights come from the model."""
    if config is None:
        from vnn_core.photos.siglip import SiglipPictures

        return SiglipPictures(device)
    weights = model.encoder_weights if model and config.weights else None
    return ViewEncoder(config, weights, threads, device)
