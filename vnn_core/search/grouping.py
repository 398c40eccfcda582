"""One result for one model, however many files hold it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, takewhile
from operator import eq
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vnn_core.duplicates.verifier import Verifier
from vnn_core.geometry.probes import ROUNDING, differ_by_unit, gap, may_match
from vnn_core.retrieval.terms import EXTENSION
from vnn_core.search.signal import Ranking
from vnn_core.store.columns import Column

FILES_PER_MODEL = 6  # that are ranked at first; more are if that gives too few models
NEARBY = 16  # files of one name, on either side in the catalog, that may be the same model
NAMES_FOLLOWED = 8  # of a file's copies, to their other formats
FILES_KEPT = 1 << 16
AGREEING_FORMATS = 3
CONTENT = "content_hash", "geometry", "colours"  # equal bytes may name other layers or materials
NEAR_GAP = 0.1  # between the signatures of a model with and without a small piece

Kinship = Literal["same", "near"] | None


def kinship_of(verifier: Verifier, row: int, other: int) -> Kinship:
    """By signatures alone. Kits export one mesh at any scale, so that alone may differ in size."""
    one, two = verifier.of_row(row), verifier.of_row(other)
    if not one or not two:
        return None
    is_one_mesh = one.faces == two.faces and gap(one, two) <= ROUNDING
    if is_one_mesh or (may_match(one, two) and differ_by_unit(one, two)):
        return "same"
    return "near" if gap(one, two) < NEAR_GAP else None


class _Families:
    """The rows that agree in some columns."""

    def __init__(self, *columns: Column) -> None:
        keys = pc.binary_join_element_wise(*columns, "\0", null_handling="replace")
        self.codes = np.asarray(pc.dictionary_encode(keys.combine_chunks()).indices)
        self._order = np.argsort(self.codes, kind="stable")
        self._starts = np.r_[0, np.bincount(self.codes).cumsum()]

    def of(self, row: int) -> np.ndarray:
        code = self.codes[row]
        return self._order[self._starts[code] : self._starts[code + 1]]


class Models:
    """A model is the files with the same bytes and colours, and their namesakes in other formats.

    A namesake must have the same geometry, up to unit and handedness. Where several formats agree,
    one that is only near joins them too: an exporter has dropped a detail from it.
    """

    def __init__(self, items: pa.Table, kinship: Callable[[int, int], Kinship]) -> None:
        self._items, self._paths, self._kinship = items, items["path"], kinship
        names = pc.utf8_lower(pc.replace_substring_regex(self._paths, f"^.*/|{EXTENSION}", ""))
        self._copies = _Families(*items.select([*CONTENT, "part"]).columns)
        self._namesakes = _Families(names, items["part"])
        self._formats = _Families(items["format"]).codes
        self._relatives = lru_cache(FILES_KEPT)(self._find_relatives)

    def best(self, rank: Callable[[int], Ranking], k: int) -> tuple[Ranking, list[list[int]]]:
        """The best `k` models: the best file of each, and all the files of each."""
        count = FILES_PER_MODEL * k
        while True:
            ranking = rank(count)
            groups = list(islice(self._groups(ranking.rows.tolist()), k))
            if len(groups) == k or len(ranking.rows) < count:
                kept = np.isin(ranking.rows, [group[0] for group in groups])
                return Ranking(ranking.rows[kept], ranking.scores[kept], ranking.verdicts), groups
            count *= 8

    def _groups(self, rows: Iterable[int]) -> Iterator[list[int]]:
        """For each row that is in no earlier group, a group that begins with it."""
        taken = set[int]()
        for row in rows:
            if row not in taken:
                yield self._gather(row, taken)

    def _gather(self, first: int, taken: set[int]) -> list[int]:
        group, formats = list[int](), set[int]()

        def take(row: int) -> None:
            copies = [row, *(copy for copy in self._copies.of(row).tolist() if copy != row)]
            group.extend(copy for copy in copies if copy not in taken)
            taken.update(copies)
            formats.add(self._formats[row])

        take(first)
        for member in group[:NAMES_FOLLOWED]:
            for other, kinship in self._relatives(member).items():
                is_free = other not in taken and self._formats[other] not in formats
                if is_free and (kinship == "same" or any(map(self._is_agreed, (member, other)))):
                    take(other)
        return group

    def _is_agreed(self, row: int) -> bool:
        same = [other for other, kinship in self._relatives(row).items() if kinship == "same"]
        return len(set(self._formats[[row, *same]])) >= AGREEING_FORMATS

    def _find_relatives(self, row: int) -> dict[int, Kinship]:
        """Its kin of one name in other formats: the same first, and then by the nearer folder."""
        rows = self._namesakes.of(row)
        if len(rows) == 1:
            return {}
        at = int(np.searchsorted(rows, row))
        rows = rows[max(at - NEARBY, 0) : at + NEARBY + 1]
        own = self._place(row)
        others = rows[self._formats[rows] != self._formats[row]].tolist()
        kin = {other: kinship for other in others if (kinship := self._kinship(row, other))}
        order = sorted(kin, key=lambda r: (kin[r] != "same", -_nearness(own, self._place(r))))
        return {other: kin[other] for other in order}

    def _place(self, row: int) -> list[str]:
        return [self._items["catalog"][row].as_py(), *self._paths[row].as_py().split("/")[:-1]]


def _nearness(one: list[str], other: list[str]) -> int:
    """Folders in common, from the top and from the bottom: `stl/red` is near `glb/red`."""
    return shared_start(one, other) + shared_start(one[::-1], other[::-1])


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
