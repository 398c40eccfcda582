"""SigLIP's two towers from transformers, as ONNX graphs or on a GPU."""

from collections.abc import Callable

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor, nn

from vnn_core.errors import VnnError
from vnn_core.models.config import SIGLIP
from vnn_core.models.devices import mixed_precision
from vnn_core.models.graphs import quantised, trace


class _Tower(nn.Module):
    def __init__(self, kind: type[transformers.PreTrainedModel]) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()  # it would list the other tower's weights
        transformers.logging.disable_progress_bar()
        try:
            self.tower = kind.from_pretrained(
                SIGLIP.name, attn_implementation="eager", dtype="float32"
            )
        except Exception as error:  # the hub, its HTTP client and transformers share no error class
            raise VnnError(f"cannot load the weights of {SIGLIP.name}: {error}") from error
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.tower(inputs).pooler_output


def pictures_on(device: str) -> Callable[[np.ndarray], np.ndarray]:
    tower = _Tower(transformers.SiglipVisionModel).to(device)

    def encode(pixels: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), mixed_precision(device, True):
            return tower(torch.tensor(pixels, device=device)).float().cpu().numpy()

    return encode


def _pictures() -> bytes:
    example = torch.zeros(1, 3, SIGLIP.size, SIGLIP.size)
    graph = trace(_Tower(transformers.SiglipVisionModel), example, free_axis=0, with_weights=True)
    return quantised(graph)


def _words() -> bytes:
    example = torch.ones(1, SIGLIP.tokens, dtype=torch.int64)
    return trace(_Tower(transformers.SiglipTextModel), example, free_axis=0, with_weights=True)


def _tokenizer() -> bytes:
    """As in training, every text is padded to full length with its end token."""
    tokenizer = Tokenizer.from_file(hf_hub_download(SIGLIP.name, "tokenizer.json"))
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id("</s>"), length=SIGLIP.tokens)
    return tokenizer.to_str().encode()


EXPORTS = {"pictures": _pictures, "words": _words, "tokenizer": _tokenizer}
