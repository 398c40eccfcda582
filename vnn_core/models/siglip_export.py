"""SigLIP's files from the hub: weights for its pictures, and a graph for its words."""

from typing import Any

import safetensors.torch
import torch
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor, nn

from vnn_core.errors import VnnError
from vnn_core.models.config import SiglipConfig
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


class _Bytes(nn.Module):
    """An embedding or a linear layer whose weights take a byte each.

    It computes in fp32: with its activations in int8 too, words keep a cosine of only 0.97.
    """

    rows: Tensor
    scales: Tensor

    def __init__(self, layer: nn.Embedding | nn.Linear) -> None:
        super().__init__()
        weight, self.bias = layer.weight.detach(), getattr(layer, "bias", None)
        scales = torch.linalg.vector_norm(weight, torch.inf, 1, keepdim=True) / 127 + 1e-12
        self.register_buffer("rows", (weight / scales).round_().to(torch.int8))
        self.register_buffer("scales", scales)

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.is_floating_point():
            return inputs @ _Widen.apply(self.rows.T) * self.scales.T + self.bias
        return self.rows[inputs].float() * self.scales[inputs]


class _Widen(torch.autograd.Function):
    """Bytes to floats when the graph is loaded. The exporter would fold a plain cast."""

    @staticmethod
    def forward(_context: Any, weights: Tensor) -> Tensor:
        return weights.float()

    @staticmethod
    def symbolic(graph: Any, weights: Any) -> Any:
        return graph.op("CastLike", weights, graph.op("Constant", value_t=torch.zeros(())))


class _Words(nn.Module):
    def __init__(self, name: str, state: dict[str, Tensor]) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()  # it warns about its own default config
        transformers.logging.disable_progress_bar()
        vocabulary = len(state["text_model.embeddings.token_embedding.weight"])
        self.tower, report = transformers.SiglipTextModel.from_pretrained(
            None,
            config=transformers.SiglipTextConfig(vocab_size=vocabulary),
            state_dict=state,
            attn_implementation="eager",
            dtype="float32",
            output_loading_info=True,
        )
        if report["missing_keys"]:  # transformers would leave them random
            raise VnnError(f"the weights of {name} lack {min(report['missing_keys'])}")
        for path, layer in list(self.tower.named_modules()):
            if isinstance(layer, nn.Linear) or path.endswith("token_embedding"):
                self.tower.set_submodule(path, _Bytes(layer))
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.tower(inputs).pooler_output


def _download(spec: SiglipConfig, file: str, shelf: Shelf) -> str:
    revision = shelf.revision(spec.name)
    with downloading(spec.name) as folder:
        return hf_hub_download(spec.name, file, revision=revision, cache_dir=folder)


def _state(spec: SiglipConfig, tower: str, shelf: Shelf) -> dict[str, Tensor]:
    both = safetensors.torch.load_file(_download(spec, "model.safetensors", shelf))
    return {name: tensor for name, tensor in both.items() if name.startswith(tower)}


def picture_weights(spec: SiglipConfig, shelf: Shelf) -> bytes:
    """The pictures' tower, under the names that timm gives the same network."""
    state = {}
    for name, tensor in _state(spec, "vision_model", shelf).items():
        for theirs, timms in TIMM_NAMES.items():
            name = name.replace(theirs, timms)
        state[name] = tensor
    state["pos_embed"] = state["pos_embed"][None]
    for kind in ("weight", "bias"):
        for block in {name.split(".")[1] for name in state if name.startswith("blocks.")}:
            thirds = [state.pop(f"blocks.{block}.attn.{x}_proj.{kind}") for x in "qkv"]
            state[f"blocks.{block}.attn.qkv.{kind}"] = torch.cat(thirds)
        pooler = state.pop(f"attn_pool.in_proj_{kind}").tensor_split([spec.width])
        state[f"attn_pool.q.{kind}"], state[f"attn_pool.kv.{kind}"] = map(torch.clone, pooler)
    return safetensors.torch.save(state)


def _words(spec: SiglipConfig, shelf: Shelf) -> bytes:
    tower = _Words(spec.name, _state(spec, "text_model", shelf))
    example = torch.ones(1, spec.tokens, dtype=torch.int64)
    return trace(tower, example, free_axes=1, with_weights=True)


def _tokenizer(spec: SiglipConfig, shelf: Shelf) -> bytes:
    """As in training, every text is padded to full length: the first SigLIP's by its end token."""
    tokenizer = Tokenizer.from_file(_download(spec, "tokenizer.json", shelf))
    if not tokenizer.padding:
        tokenizer.enable_padding(pad_id=tokenizer.token_to_id("</s>"), length=spec.tokens)
    return tokenizer.to_str().encode()


EXPORTS = {"words": _words, "tokenizer": _tokenizer}
