"""Text as words, so that `chairRounded`, `chair_rounded` and "Chair rounded" are the same."""

import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import regex

from vnn_core.catalogs.names import file_name
from vnn_core.meshes.formats import MESH_SUFFIXES

EXTENSION = rf"(?i)\.({'|'.join(sorted(suffix[1:] for suffix in MESH_SUFFIXES))})(\.gz)?$"
# These scripts put no spaces between words, so each character counts as one.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_SMALL = rf"[[\p{{Ll}}\p{{Lo}}\p{{Lm}}\p{{M}}]--{_UNSPACED}]"
_WORD = regex.compile(
    rf"\d+|\p{{Lu}}?{_SMALL}+|\p{{Lu}}+(?!\p{{Ll}})|{_UNSPACED}\p{{M}}*", regex.VERSION1
)
_ACCENT = regex.compile(r"[\u0300-\u036f]")
_TIMES = regex.compile(r"\N{MULTIPLICATION SIGN}|(?<=\d ?)\*(?= ?\d)")
_EXTENSION = regex.compile(EXTENSION)


def without_extension(text: str) -> str:
    """Only that of a mesh goes: `tube 6.3` keeps its end."""
    return _EXTENSION.sub("", text)


def model_name(path: str) -> str:
    return without_extension(file_name(path))


def words_of(text: str) -> list[str]:
    """In lower case and without accents. Capitals begin a word, and so does a number."""
    if not text.isascii() or "*" in text:
        bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
        text = _TIMES.sub(" x ", unicodedata.normalize("NFC", bare))
    return " ".join(_WORD.findall(text)).casefold().split()


def joined(words: Sequence[str]) -> str:
    """Run together, but for a point between numbers: 6.3 is not 63."""
    return "".join(
        f".{word}" if word[0].isdigit() and before[-1:].isdigit() else word
        for before, word in pairwise(["", *words])
    )


def pairs_of(words: Sequence[str]) -> list[str]:
    """Each word `joined` to the next. They tell M5x20 from M20x5, and find `chairrounded`."""
    return [f"{a}.{b}" if a[-1].isdigit() and b[0].isdigit() else a + b for a, b in pairwise(words)]


def literal(text: str) -> str:
    """A name letter for letter, as one term."""
    return "\N{OPEN BOX}".join(unicodedata.normalize("NFC", text).split())
