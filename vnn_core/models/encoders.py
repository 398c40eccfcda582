"""The encoder behind each spec."""

from vnn_core.models.config import EncoderSpec, SiglipConfig
from vnn_core.models.encoding import Encode, ViewEncoder
from vnn_core.models.model import Model


def open_encoder(
    spec: EncoderSpec, model: Model | None, threads: int | None = None, device: str = "cpu"
) -> Encode:
    """A tuned encoder's weights come from the model."""
    if isinstance(spec, SiglipConfig):
        from vnn_core.models.siglip import SiglipPictures

        return SiglipPictures(device)
    weights = model.encoder_weights if model and spec.weights else None
    return ViewEncoder(spec, weights, threads, device)
