"""Words as SigLIP reads them, in the space of its pictures. With a warm cache, without torch."""

import re
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from tokenizers import Tokenizer

from vnn_core.errors import Refused
from vnn_core.models.config import SIGLIP
from vnn_core.models.runtime import open_session
from vnn_core.models.shelf import MACHINE, Part, Shelf
from vnn_core.models.statistics import unit

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

PROMPTS = ("a photo of a {}", "{}")
MOST_TOKENS = 50  # of SigLIP's 64; the prompts take the rest


class SiglipWords:
    """Maps a few English words to a float32 unit vector, or raises `Refused`."""

    def __init__(self, shelf: Shelf = MACHINE) -> None:
        self._shelf = shelf
        self._tokenizer = Tokenizer.from_buffer(shelf.read(part("tokenizer")))

    @cached_property
    def _session(self) -> "InferenceSession":
        return open_session(self._shelf.read(part("words")))

    def __call__(self, words: str) -> np.ndarray:
        words = re.sub(r"[_-]", " ", words)  # the tokenizer would drop these, and join the words
        self._check(words)
        prompts = [np.array([self._tokenizer.encode(p.format(words)).ids]) for p in PROMPTS]
        return unit(np.sum([unit(self._session.run(None, {"x": x})[0][0]) for x in prompts], 0))

    def _check(self, words: str) -> None:
        too_long = Refused(f"too long: over the limit of {MOST_TOKENS} tokens, or about 40 words")
        if len(words) > 20 * MOST_TOKENS:
            raise too_long
        if not re.search("[A-Za-z0-9]", words) or re.search("[\ud800-\udfff]", words):
            raise Refused("no words to search for: describe the shape in English")
        if (
            sum(self._tokenizer.encode(words, add_special_tokens=False).attention_mask)
            > MOST_TOKENS
        ):
            raise too_long


def part(name: str) -> Part:
    def export(shelf: Shelf) -> bytes:
        from vnn_core.models.siglip_export import EXPORTS

        return EXPORTS[name](shelf)

    return Part(SIGLIP.name, name, export)
