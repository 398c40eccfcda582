"""The names that a file gives its objects and its side files."""

from collections import Counter
from collections.abc import Iterable

_MOST_LISTED = 3


def decoded(text: bytes) -> str:
    """Bytes that are not UTF-8 are spelt as escapes, so that names which differ stay apart."""
    return text.decode(errors="backslashreplace")


def bare_name(path: str) -> str:
    """Exporters write the path that a side file had on their own machine, with / or \\."""
    return path.replace("\\", "/").rpartition("/")[2]


def distinct_names(names: Iterable[str]) -> list[str]:
    """A name that comes again gets a number: `bolt`, `bolt (2)`."""
    distinct, numbers = dict[str, None](), Counter[str]()
    for name in names:
        own = name
        while own in distinct:
            numbers[name] += 1
            own = f"{name} ({numbers[name] + 1})"
        distinct[own] = None
    return list(distinct)


def in_words(what: str, names: Iterable[str]) -> str:
    """As in `a floor (Plane)`."""
    distinct = [name[:80] for name in dict.fromkeys(names) if name]
    listed = ", ".join(distinct[:_MOST_LISTED])
    more = f" and {len(distinct) - _MOST_LISTED:,} more" if len(distinct) > _MOST_LISTED else ""
    return f"{what} ({listed}{more})" if distinct else what
