"""SigLIP's files from the hub: weights for its pictures, and a graph for its words."""

import safetensors.torch
import torch
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor, nn

from vnn_core.errors import VnnError
from vnn_core.models.config import SIGLIP
from vnn_core.models.graphs import trace
from vnn_core.models.hub import downloading
from vnn_core.models.shelf import Shelf

TIMM_NAMES = {
    "vision_model.": "",
    "embeddings.patch_embedding": "patch_embed.proj",
    "embeddings.position_embedding.weight": "pos_embed",
    "encoder.layers": "blocks",
    "self_attn": "attn",
    "out_proj": "proj",
    "post_layernorm": "norm",
    "layer_norm": "norm",
    "head.layernorm": "head.norm",
    "head.attention": "head",
    "head.probe": "head.latent",
    "head.": "attn_pool.",
}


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


def _download(file: str, shelf: Shelf) -> str:
    revision = shelf.revision(SIGLIP.name)
    with downloading(SIGLIP.name) as folder:
        return hf_hub_download(SIGLIP.name, file, revision=revision, cache_dir=folder)


def _state(tower: str, shelf: Shelf) -> dict[str, Tensor]:
    both = safetensors.torch.load_file(_download("model.safetensors", shelf))
    return {name: tensor for name, tensor in both.items() if name.startswith(tower)}


def picture_weights(shelf: Shelf) -> bytes:
    """The pictures' tower, under the names that timm gives the same network."""
    state = {}
    for name, tensor in _state("vision_model", shelf).items():
        for theirs, timms in TIMM_NAMES.items():
            name = name.replace(theirs, timms)
        state[name] = tensor
    state["pos_embed"] = state["pos_embed"][None]
    for kind in ("weight", "bias"):
        for block in {name.split(".")[1] for name in state if name.startswith("blocks.")}:
            thirds = [state.pop(f"blocks.{block}.attn.{x}_proj.{kind}") for x in "qkv"]
            state[f"blocks.{block}.attn.qkv.{kind}"] = torch.cat(thirds)
        pooler = state.pop(f"attn_pool.in_proj_{kind}").tensor_split([SIGLIP.width])
        state[f"attn_pool.q.{kind}"], state[f"attn_pool.kv.{kind}"] = map(torch.clone, pooler)
    return safetensors.torch.save(state)


def _words(shelf: Shelf) -> bytes:
    tower = _Tower(transformers.SiglipTextModel, _state("text_model", shelf))
    example = torch.ones(1, SIGLIP.tokens, dtype=torch.int64)
    return trace(tower, example, free_axes=1, with_weights=True)


def _tokenizer(shelf: Shelf) -> bytes:
    """As in training, every text is padded to full length with its end token."""
    tokenizer = Tokenizer.from_file(_download("tokenizer.json", shelf))
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id("</s>"), length=SIGLIP.tokens)
    return tokenizer.to_str().encode()


EXPORTS = {"words": _words, "tokenizer": _tokenizer}
