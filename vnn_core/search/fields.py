"""What can be filtered on. A new filter is one line of `FIELDS`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.catalogs.names import format_of
from vnn_core.catalogs.units import MILLIMETRES
from vnn_core.errors import VnnError
from vnn_core.store.columns import Column

COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_NUMBER = r"[-+]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"


class Field(ABC):
    """Each method gives a mask of the items."""

    def has(self, value: str) -> bool:
        """Whether some item has just this value, commas and all."""
        return False

    @abstractmethod
    def equal(self, values: list[str]) -> np.ndarray:
        """To any of these. An empty value stands for none."""

    @abstractmethod
    def compared(self, operator: str, bound: str) -> np.ndarray: ...

    def counts(self, allowed: np.ndarray) -> dict[str, int]:
        raise VnnError("it is a measure, and only text is counted")


class Numbers(Field):
    """`units` are those that a number may end in. Within `slack`, two numbers are equal."""

    def __init__(self, column: Column, units: Mapping[str, float], slack: float) -> None:
        self._values = np.asarray(pc.cast(column, pa.float32(), safe=False))
        self._units, self._slack = {"": 1.0, **units}, slack

    def equal(self, values: list[str]) -> np.ndarray:
        masks = [
            self.compared(">=", v) & self.compared("<=", v) if v else np.isnan(self._values)
            for v in values
        ]
        return np.logical_or.reduce(masks)

    def compared(self, operator: str, bound: str) -> np.ndarray:
        found = re.fullmatch(rf"({_NUMBER})\s*(\S*)", bound.lower())
        if not found or found[2] not in self._units:
            units = ", ".join(filter(None, self._units))
            raise VnnError(f"{bound!r} is no number like 12.5" + f", in {units}" * bool(units))
        slack = self._slack if operator in ("<=", ">") else -self._slack
        limit = float(found[1]) * self._units[found[2]] * (1 + slack)
        return COMPARISONS[operator](self._values, np.float32(min(max(limit, -1e38), 1e38)))


class Texts(Field):
    """Case does not matter. In a range, values count as numbers, or else in alphabetical order."""

    def __init__(self, column: Column) -> None:
        coded = pc.dictionary_encode(pa.chunked_array(column).fill_null("").combine_chunks())
        self._values = coded.dictionary
        self._codes = np.asarray(coded.indices).astype(np.min_scalar_type(len(self._values)))

    def has(self, value: str) -> bool:
        return bool(self._matching(value).any())

    def equal(self, values: list[str]) -> np.ndarray:
        return self._items(np.logical_or.reduce([self._matching(value) for value in values]))

    def compared(self, operator: str, bound: str) -> np.ndarray:
        compare = COMPARISONS[operator]
        if re.fullmatch(_NUMBER, bound):
            if len(units := self._units) > 1:
                raise VnnError(f"it is in several units, such as {units[0]} and {units[1]}")
            return self._items(compare(self._numbers, float(bound)))
        if not re.fullmatch(r"\d{4}-\d\d.*|[^-+.\d].*", bound):
            raise VnnError(f"{bound!r} is no number like 12.5, and no date like 2024-01-31")
        # Cut to the bound's length, so that a time lies within its day.
        heads = pc.utf8_slice_codeunits(self._folded, 0, len(bound)).to_numpy(False)
        return self._items(compare(heads, _folded(pa.array([bound]))[0].as_py()) & (heads != ""))

    def counts(self, allowed: np.ndarray) -> dict[str, int]:
        counts = np.bincount(self._codes[allowed], minlength=len(self._values))
        used = np.flatnonzero(counts)
        found = zip(self._values.take(used).to_pylist(), counts[used].tolist(), strict=True)
        return dict(sorted(found, key=lambda entry: (-entry[1], entry[0])))

    def _matching(self, value: str) -> np.ndarray:
        """A mask of the distinct values. If none is written `12.5`, then `12.50` will do."""
        found = np.asarray(pc.equal(self._folded, _folded(pa.array([value]))[0]))
        if found.any() or not re.fullmatch(_NUMBER, value):
            return found
        is_plain = np.asarray(pc.match_substring_regex(self._folded, f"^{_NUMBER}$"))
        return is_plain & (self._numbers == float(value))

    def _items(self, values: np.ndarray) -> np.ndarray:
        chosen = np.flatnonzero(values).astype(self._codes.dtype)
        return (
            np.isin(self._codes, chosen, kind="sort")
            if len(chosen) < 10
            else values.take(self._codes)
        )

    @cached_property
    def _folded(self) -> pa.Array:
        return _folded(self._values)

    @cached_property
    def _units(self) -> list[str]:
        """What stands beside the numbers, such as `$` or `kg`. `pc` and `pcs` are one."""
        numeric = self._folded.filter(~np.isnan(self._numbers))
        marks = pc.replace_substring_regex(numeric, r"\d(e[-+]?\d+)?|[\s.,+-]|\Bs$", "")
        return sorted(filter(None, pc.unique(marks).to_pylist()))

    @cached_property
    def _numbers(self) -> np.ndarray:
        """Of values such as `12.5`, `$1,200` or `3,5 kg`. The column shows what its commas mean."""
        pattern = r"^[^\pL\d.,-]*(?P<number>-?\d*[\d.,]*\d(?:e[-+]?\d+)?)[^\d]*$"
        texts = pc.struct_field(pc.extract_regex(self._folded, pattern), "number")
        is_decimal = pc.match_substring_regex(texts, r"(^-?0,\d+|,(\d\d?|\d{4,}))$")
        marks = ((".", ""), (",", ".")) if pc.any(is_decimal).as_py() else ((",", ""),)
        plain = pc.if_else(pc.match_substring(texts, ","), None, texts)
        for mark, replacement in marks:
            texts = pc.replace_substring(texts, mark, replacement)
        texts = pc.coalesce(plain, texts)
        is_number = pc.match_substring_regex(texts, r"^-?\d*\.?\d+(e[-+]?\d+)?$")
        return pc.if_else(is_number, texts, None).cast(pa.float64()).to_numpy(False)


class Catalogs(Texts):
    """A name that is no catalog's is a mistake."""

    def has(self, value: str) -> bool:
        return value in self._values.to_pylist()

    def _matching(self, value: str) -> np.ndarray:
        if value not in (names := self._values.to_pylist()):
            raise VnnError(f"no catalog {value!r}; this store has: {', '.join(names)}")
        return np.asarray(pc.equal(self._values, value))


class Formats(Texts):
    def _matching(self, value: str) -> np.ndarray:
        return super()._matching(format_of(f"file.{value}"))


class Folders(Texts):
    """A folder, or several that lie in each other, anywhere on a file's path."""

    def __init__(self, paths: Column) -> None:
        super().__init__(pc.replace_substring_regex(paths, "/?[^/]*$", "", max_replacements=1))

    def _matching(self, value: str) -> np.ndarray:
        value = value.replace("\\", "/").removeprefix("./").strip("/")
        [wanted] = _folded(pa.array([f"/{value}/"])).to_pylist()
        closed = pc.binary_join_element_wise("", self._folded, "", "/")
        return np.asarray(pc.match_substring(closed, wanted))


def _side(number: int, items: pa.Table) -> Field:
    return Numbers(pc.list_element(items["size_mm"], number), MILLIMETRES, 1e-3)


def _folded(texts: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_normalize(pc.utf8_trim_whitespace(texts), "NFKD"))


_CUBIC = {f"{unit}3": length**3 for unit, length in MILLIMETRES.items()}

FIELDS: dict[str, Callable[[pa.Table], Field]] = {
    "catalog": lambda items: Catalogs(items["catalog"]),
    "label": lambda items: Texts(items["label"]),
    "folder": lambda items: Folders(items["path"]),
    "format": lambda items: Formats(items["format"]),
    "part": lambda items: Texts(items["part"]),
    "size_mm": partial(_side, 0),
    "width_mm": partial(_side, 1),
    "thickness_mm": partial(_side, 2),
    "volume_mm3": lambda items: Numbers(items["volume_mm3"], _CUBIC, 1e-3),
    "triangles": lambda items: Numbers(items["triangles"], {}, 0),
}
