"""Words as SigLIP reads them, in the space of its pictures. With a warm cache, without torch."""

import re
import unicodedata
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from tokenizers import Tokenizer

from vnn_core.errors import Refused
from vnn_core.models.config import FIRST_SIGLIP, SiglipConfig
from vnn_core.models.runtime import open_session
from vnn_core.models.shelf import MACHINE, Part, Shelf
from vnn_core.models.statistics import unit

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

PROMPTS = ("a photo of a {}", "{}")
MOST_TOKENS = 50  # of SigLIP's 64; the prompts take the rest


class SiglipWords:
    """Maps a few words to a float32 unit vector, or raises `Refused`."""

    def __init__(self, spec: SiglipConfig, shelf: Shelf = MACHINE) -> None:
        self._spec, self._shelf = spec, shelf
        self._tokenizer = Tokenizer.from_buffer(shelf.read(part(spec, "tokenizer")))

    @cached_property
    def _session(self) -> "InferenceSession":
        return open_session(self._shelf.read(part(self._spec, "words")))

    def __call__(self, words: str) -> np.ndarray:
        words = " ".join(re.sub("[_-]", " ", unicodedata.normalize("NFKC", words)).lower().split())
        self._check(words)
        prompts = [np.array([self._tokenizer.encode(p.format(words)).ids]) for p in PROMPTS]
        return unit(np.sum([unit(self._session.run(None, {"x": x})[0][0]) for x in prompts], 0))

    def _check(self, words: str) -> None:
        too_long = Refused(f"too long: over the limit of {MOST_TOKENS} tokens, or about 40 words")
        if len(words) > 20 * MOST_TOKENS:
            raise too_long
        letter = "[A-Za-z0-9]" if self._spec == FIRST_SIGLIP else r"[^\W_]"
        if not re.search(letter, words) or re.search("[\ud800-\udfff]", words):
            raise Refused("no words that SigLIP can read")
        if (
            sum(self._tokenizer.encode(words, add_special_tokens=False).attention_mask)
            > MOST_TOKENS
        ):
            raise too_long


def part(spec: SiglipConfig, name: str) -> Part:
    def export(shelf: Shelf) -> bytes:
        from vnn_core.models.siglip_export import EXPORTS

        return EXPORTS[name](spec, shelf)

    return Part(spec.name, name, export)
