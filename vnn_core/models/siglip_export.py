"""SigLIP's two towers from transformers, as ONNX graphs or on a GPU."""

from collections.abc import Callable

import numpy as np
import safetensors.torch
import torch
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor, nn

from vnn_core.errors import VnnError
from vnn_core.models.config import SIGLIP
from vnn_core.models.devices import mixed_precision
from vnn_core.models.graphs import quantised, trace
from vnn_core.models.hub import downloading
from vnn_core.models.shelf import WEIGHTS, Shelf
from vnn_core.models.siglip import part


class _Tower(nn.Module):
    def __init__(self, kind: type[transformers.PreTrainedModel], state: dict[str, Tensor]) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()  # it warns about its own default config
        transformers.logging.disable_progress_bar()
        self.tower, report = kind.from_pretrained(
            None,
            config=kind.config_class(),  # Its defaults are this model's.
            state_dict=state,
            attn_implementation="eager",
            dtype="float32",
            output_loading_info=True,
        )
        if report["missing_keys"]:  # transformers would leave them random
            raise VnnError(f"the weights of {SIGLIP.name} lack {min(report['missing_keys'])}")
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.tower(inputs).pooler_output


def pictures_on(device: str, shelf: Shelf) -> Callable[[np.ndarray], np.ndarray]:
    tower = _picture_tower(shelf).to(device)

    def encode(pixels: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), mixed_precision(device, True):
            return tower(torch.tensor(pixels, device=device)).float().cpu().numpy()

    return encode


def _picture_tower(shelf: Shelf) -> _Tower:
    return _Tower(transformers.SiglipVisionModel, safetensors.torch.load(shelf.read(part(WEIGHTS))))


def _download(file: str, shelf: Shelf) -> str:
    revision = shelf.revision(SIGLIP.name)
    with downloading(SIGLIP.name) as folder:
        return hf_hub_download(SIGLIP.name, file, revision=revision, cache_dir=folder)


def _state(tower: str, shelf: Shelf) -> dict[str, Tensor]:
    both = safetensors.torch.load_file(_download("model.safetensors", shelf))
    return {name: tensor for name, tensor in both.items() if name.startswith(tower)}


def _weights(shelf: Shelf) -> bytes:
    """Of the pictures' tower alone: words are always encoded on a CPU."""
    return safetensors.torch.save(_state("vision_model", shelf))


def _pictures(shelf: Shelf) -> bytes:
    example = torch.zeros(1, 3, SIGLIP.size, SIGLIP.size)
    return quantised(trace(_picture_tower(shelf), example, free_axes=1, with_weights=True))


def _words(shelf: Shelf) -> bytes:
    tower = _Tower(transformers.SiglipTextModel, _state("text_model", shelf))
    example = torch.ones(1, SIGLIP.tokens, dtype=torch.int64)
    return trace(tower, example, free_axes=1, with_weights=True)


def _tokenizer(shelf: Shelf) -> bytes:
    """As in training, every text is padded to full length with its end token."""
    tokenizer = Tokenizer.from_file(_download("tokenizer.json", shelf))
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id("</s>"), length=SIGLIP.tokens)
    return tokenizer.to_str().encode()


EXPORTS = {WEIGHTS: _weights, "pictures": _pictures, "words": _words, "tokenizer": _tokenizer}
