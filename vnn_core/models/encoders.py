"""The encoder behind each spec, and its files."""

from contextlib import suppress
from importlib import import_module
from typing import Protocol, cast

from vnn_core.models.config import EncoderConfig, EncoderSpec, SiglipConfig
from vnn_core.models.encoding import Encode
from vnn_core.models.model import Model
from vnn_core.models.shelf import MACHINE, WEIGHTS, NoGraph, Part, Shelf

KINDS = {EncoderConfig: "vnn_core.models.encoding", SiglipConfig: "vnn_core.models.siglip"}


class Kind(Protocol):
    """What each module of `KINDS` defines. `tuned` are the encoder's weights in a model."""

    def parts(self, spec: EncoderSpec, tuned: bytes | None) -> list[Part]: ...

    def load(
        self, spec: EncoderSpec, tuned: bytes | None, threads: int | None, device: str, shelf: Shelf
    ) -> Encode: ...


def open_encoder(
    spec: EncoderSpec,
    model: Model | None,
    threads: int | None = None,
    device: str = "cpu",
    shelf: Shelf = MACHINE,
) -> Encode:
    """A tuned encoder's weights come from the model. For a store, pass its `StoreShelf`."""
    return _kind(spec).load(spec, _tuned(spec, model), threads, device, shelf)


def encoder_parts(spec: EncoderSpec, model: Model | None = None) -> list[Part]:
    return _kind(spec).parts(spec, _tuned(spec, model))


def keep_encoder(spec: EncoderSpec, model: Model | None, shelf: Shelf, on_torch: bool) -> None:
    """Shelve what a CPU needs to encode and, `on_torch`, the weights for a GPU or for tuning."""
    for part in encoder_parts(spec, model):
        if on_torch or part.name != WEIGHTS:
            with suppress(NoGraph):
                shelf.keep(part)


def _kind(spec: EncoderSpec) -> Kind:
    return cast(Kind, import_module(KINDS[type(spec)]))


def _tuned(spec: EncoderSpec, model: Model | None) -> bytes | None:
    return model.encoder_weights if model and model.spec.encoder == spec else None
