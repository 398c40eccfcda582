"""SigLIP, which puts pictures and words in one space. With a warm cache, a CPU loads no torch."""

import re
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from tokenizers import Tokenizer

from vnn_core.errors import Refused
from vnn_core.models.config import SIGLIP, SiglipConfig
from vnn_core.models.runtime import open_session
from vnn_core.models.shelf import MACHINE, WEIGHTS, Part, Shelf
from vnn_core.models.statistics import unit

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

PROMPTS = ("a photo of a {}", "{}")
BATCH_SIZE = 128
MOST_TOKENS = 50  # of SigLIP's 64; the prompts take the rest


class SiglipPictures:
    """Maps uint8 pictures, (N, H, W) or (N, H, W, 3), to float16 unit vectors (N, D)."""

    def __init__(self, device: str = "cpu", shelf: Shelf = MACHINE) -> None:
        if device == "cpu":
            session = open_session(shelf.read(part("pictures")))
            self._encode = lambda pixels: np.concatenate(
                [session.run(None, {"x": one[None]})[0] for one in pixels]
            )
        else:
            from vnn_core.models.siglip_export import pictures_on

            self._encode = pictures_on(device, shelf)

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        batches = (pictures[at : at + BATCH_SIZE] for at in range(0, len(pictures), BATCH_SIZE))
        return unit(np.concatenate([self._encode(_pixels(b)) for b in batches])).astype(np.float16)


def _pixels(pictures: np.ndarray) -> np.ndarray:
    size = SIGLIP.size, SIGLIP.size
    resized = [Image.fromarray(picture).resize(size).convert("RGB") for picture in pictures]
    return np.array(resized).transpose(0, 3, 1, 2).astype(np.float32) / 127.5 - 1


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


def parts(spec: SiglipConfig, tuned: None) -> list[Part]:
    return [part(name) for name in (WEIGHTS, "pictures", "words", "tokenizer")]


def load(
    spec: SiglipConfig, tuned: None, threads: int | None, device: str, shelf: Shelf
) -> SiglipPictures:
    return SiglipPictures(device, shelf)
