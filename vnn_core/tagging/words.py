"""The user's own words to tag with."""

import re
from collections.abc import Iterable

from vnn_core.catalogs.tables import decode
from vnn_core.errors import UsageError
from vnn_core.location import Location
from vnn_core.photos.classes import class_key

MOST_WORDS = 5000


def read_words(given: str | Iterable[str]) -> list[str]:
    """From lists with commas, or text files. Of several spellings of one, the first is kept."""
    spellings: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else map(str, given):
        if text.lower().endswith(".txt"):
            text = _read(Location.parse(text))
        for word in re.split("[,;\r\n\uff0c\u3001]", text):
            spellings.setdefault(class_key(word), " ".join(word.split()))
    spellings.pop("", None)
    if not 0 < len(spellings) <= MOST_WORDS:
        raise UsageError(f"--words takes 1 to {MOST_WORDS} words, not {len(spellings)}")
    return list(spellings.values())


def _read(file: Location) -> str:
    if not file.is_file():
        raise UsageError(f"{file}: no such file")
    return decode(file.read_bytes(), file.uri)
