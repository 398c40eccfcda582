"""The files of an encoder, and the encoder behind a spec."""

from contextlib import suppress
from typing import TYPE_CHECKING

from vnn_core.errors import VnnError
from vnn_core.models.config import ENCODER_VERSION, EncoderSpec, SiglipConfig, weights_digest
from vnn_core.models.model import Model
from vnn_core.models.shelf import MACHINE, WEIGHTS, NoGraph, Part, Shelf
from vnn_core.settings import fingerprint

if TYPE_CHECKING:
    from vnn_core.models.encoding import ViewEncoder

GRAPH_VERSION = 4  # Raise it when the same features come from a better graph.


def open_encoder(
    spec: EncoderSpec,
    model: Model | None,
    threads: int | None = None,
    device: str = "cpu",
    shelf: Shelf = MACHINE,
) -> "ViewEncoder":
    """A tuned encoder's weights come from the model. For a store, pass its `StoreShelf`."""
    from vnn_core.models.encoding import ViewEncoder

    return ViewEncoder(spec, _tuned(spec, model), threads, device, shelf=shelf)


def encoder_parts(spec: EncoderSpec, model: Model | None = None) -> list[Part]:
    """Its graph, its weights unless they are random or a model's own, and SigLIP's for queries."""
    parts = [graph := graph_part(spec, _tuned(spec, model))]
    if graph.from_hub:
        parts.append(weights_part(spec))
    if isinstance(spec, SiglipConfig):
        from vnn_core.models.siglip import part

        parts += [graph_part(spec.for_photos, None), part(spec, "words"), part(spec, "tokenizer")]
    return parts


def keep_encoder(spec: EncoderSpec, model: Model | None, shelf: Shelf, on_torch: bool) -> None:
    """Shelve what a CPU needs to encode and, `on_torch`, the weights for a GPU or for tuning."""
    for part in encoder_parts(spec, model):
        if on_torch or part.name != WEIGHTS:
            with suppress(NoGraph):
                shelf.keep(part)


def graph_part(spec: EncoderSpec, tuned: bytes | None) -> Part:
    def export(shelf: Shelf) -> bytes:
        from vnn_core.models.exporting import export_encoder
        from vnn_core.models.network import ViewNetwork

        check_weights(spec, tuned)
        return export_encoder(ViewNetwork(spec, tuned, shelf))

    name = fingerprint(spec.model_dump(exclude={"most_views"}), ENCODER_VERSION, GRAPH_VERSION)
    return Part(spec.name, f"graph-{name}", export, spec.pretrained and not spec.weights)


def weights_part(spec: EncoderSpec) -> Part:
    def download(shelf: Shelf) -> bytes:
        if isinstance(spec, SiglipConfig):
            from vnn_core.models.siglip_export import picture_weights

            return picture_weights(spec, shelf)
        from vnn_core.models.network import download_weights

        return download_weights(spec.name, shelf.revision(spec.name))

    return Part(spec.name, WEIGHTS, download)


def check_weights(spec: EncoderSpec, weights: bytes | None) -> None:
    if spec.weights != (weights and weights_digest(weights)):
        raise VnnError(f"these are not the weights of {spec.name} that the model names")


def _tuned(spec: EncoderSpec, model: Model | None) -> bytes | None:
    is_own = model and spec.weights and model.spec.encoder.weights == spec.weights
    return model.encoder_weights if model and is_own else None
