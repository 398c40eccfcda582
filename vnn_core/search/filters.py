"""Conditions such as `material=steel,brass` and `size_mm=10..50`, as masks of the items."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.errors import VnnError
from vnn_core.search.fields import FIELDS, Field, Texts
from vnn_core.search.signal import Mask

MASKS_KEPT = 32
ATTRIBUTE = "attributes."  # before an attribute's name, where a field of ours has that name too
QUOTES = "'\"\u2018\u2019\u201c\u201d\u201e"
_CONDITION = re.compile(r"([^<>=]+?)(!=|<=|>=|==?|<|>)(.*)", re.DOTALL)

Several = str | Iterable[str] | None


def conditions(where: Several = None, **fields: Several) -> tuple[str, ...]:
    """Those of `where`, and one for each value of each of the fields."""
    named = (f"{name}={value}" for name, values in fields.items() for value in listed(values))
    return (*listed(where), *named)


def listed(values: Several) -> list[str]:
    return [values] if isinstance(values, str) else list(values or ())


class Filters:
    def __init__(self, items: pa.Table) -> None:
        self._items = items
        self._field = cache(lambda name: self._makers[name](items))
        self.mask = lru_cache(MASKS_KEPT)(self._mask)

    @property
    def names(self) -> list[str]:
        return list(self._makers)

    def counts(self, name: str, allowed: np.ndarray) -> dict[str, int]:
        """How many of the allowed items have each value, the commonest first."""
        name = self._known(name)
        with _about(name):
            return self._field(name).counts(allowed)

    def _mask(self, where: tuple[str, ...]) -> Mask:
        """Every condition must hold, but of those that give one field's values, any one."""
        masks, choices = [], defaultdict(list)
        for condition in where:
            if not (found := _CONDITION.fullmatch(condition.encode(errors="replace").decode())):
                raise VnnError(f"{condition!r} is no condition like label=chair or size_mm<50")
            name, operator, value = self._known(found[1]), found[2], found[3].strip()
            with _about(name):
                if value != _unquoted(value) and not self._field(name).has(value):
                    value = _unquoted(value)
                if operator in ("=", "=="):
                    choices[name].append(_any_of(self._field(name), value))
                elif operator == "!=":
                    masks.append(~_any_of(self._field(name), value))
                else:
                    masks.append(self._field(name).compared(operator, value))
        masks += [np.logical_or.reduce(options) for options in choices.values()]
        return None if not masks or (mask := np.logical_and.reduce(masks)).all() else mask

    def _known(self, typed: str) -> str:
        """A field's own name. Its unit may be left off, unless that names an attribute."""
        if (typed := typed.strip()) in FIELDS:
            return typed
        plain = _plain(typed)
        spellings = {_plain(re.sub("_mm3?$", "", name)): name for name in FIELDS}
        spellings |= {_plain(ATTRIBUTE + name): name for name in self._makers if name not in FIELDS}
        spellings |= {_plain(name): name for name in self._makers}
        if plain not in spellings:
            raise VnnError(f"no field {typed!r}; this store has: {', '.join(self._makers)}")
        return spellings[plain]

    @cached_property
    def _makers(self) -> dict[str, Callable[[pa.Table], Field]]:
        """Ours, and one for each attribute. Catalogs may spell an attribute in their own ways."""
        keys = pa.chunked_array([c.keys for c in self._items["attributes"].chunks], pa.string())
        spellings = defaultdict(list)
        for key in sorted(pc.unique(keys).to_pylist()):
            spellings[_plain(key)].append(key)
        return FIELDS | {
            ATTRIBUTE * (plain in FIELDS) + own[0]: partial(_attribute, own)
            for plain, own in spellings.items()
        }


def _attribute(keys: list[str], items: pa.Table) -> Field:
    return Texts(pc.coalesce(*(pc.map_lookup(items["attributes"], key, "first") for key in keys)))


def _any_of(field: Field, text: str) -> np.ndarray:
    """Values and ranges between commas, unless the whole of it is a value."""
    values, masks = [], []
    for choice in [text] if field.has(text) else map(str.strip, text.split(",")):
        low, dots, high = map(str.strip, choice.partition(".."))
        if not dots or not (low or high) or field.has(choice):
            values.append(choice)
        else:
            low = _in_unit_of(low, high)
            bounds = [
                field.compared(op, bound) for op, bound in ((">=", low), ("<=", high)) if bound
            ]
            if len(bounds) == 2 and not (bounds[0] & bounds[1]).any():
                _refuse_if_backwards(low, high)
            masks.append(np.logical_and.reduce(bounds))
    return np.logical_or.reduce(masks + ([field.equal(values)] if values else []))


def _in_unit_of(low: str, high: str) -> str:
    """`1..2in` begins at an inch, but `500..2m` at 500 of the field's own unit."""
    found = re.fullmatch(r"(\d*\.?\d+) (\d*\.?\d+)\s*([a-z]+3?)", f"{low} {high}".lower())
    return low + found[3] if found and float(found[1]) <= float(found[2]) else low


def _refuse_if_backwards(low: str, high: str) -> None:
    """As decimal commas make a range: 1,5..2,5."""
    if all(re.fullmatch(r"\d+\.?\d*", end) for end in (low, high)) and float(low) > float(high):
        raise VnnError(f"{low}..{high} runs backwards. Write numbers like 1200.5, with no comma")


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] in QUOTES and value[-1] in QUOTES else value


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except VnnError as cause:
        raise VnnError(f"{name}: {cause}") from None
