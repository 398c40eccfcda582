"""Text for people: users' names on a terminal, and words that agree with a number."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from tabulate import tabulate

_JOINERS = "\u200c\u200d"  # part of the spelling in Persian, Indic scripts and emoji
_FORMS = re.compile(r"\[(?:([^|\]]*)\|)?([^\]]*)\]")


def one_line(text: object) -> str:
    """Spell out control characters, so that a file's name cannot command the terminal."""
    return "".join(c if c.isprintable() or _is_harmless(c) else ascii(c)[1:-1] for c in str(text))


def safe_lines(text: object) -> str:
    """`one_line` for each line."""
    return "\n".join(map(one_line, str(text).split("\n")))


def text_table(rows: Sequence[Mapping[str, object]]) -> str:
    cells = [
        {one_line(k): "" if v is None else one_line(v) for k, v in row.items()} for row in rows
    ]
    return tabulate(cells, "keys", disable_numparse=True)


def counted(count: int, phrase: str) -> str:
    """`shape[s] [is|are] new` gives "1 shape is new" and "2 shapes are new"."""
    return f"{count} {agreeing(count, phrase)}"


def agreeing(count: int, phrase: str) -> str:
    """As `counted`, without the number. Keep users' text, which may have brackets, out of it."""
    return _FORMS.sub(r"\1" if count == 1 else r"\2", phrase)


def _is_harmless(character: str) -> bool:
    return character in _JOINERS or unicodedata.category(character) == "Zs"
