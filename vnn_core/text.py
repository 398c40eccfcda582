"""Users' text on a terminal."""

from collections.abc import Mapping, Sequence

from tabulate import tabulate


def one_line(text: object) -> str:
    """Spell out control characters, so that a file's name cannot command the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def text_table(rows: Sequence[Mapping[str, object]]) -> str:
    cells = [{k: "" if v is None else one_line(v) for k, v in row.items()} for row in rows]
    return tabulate(cells, "keys", disable_numparse=True)
