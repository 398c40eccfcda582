"""From confirmed pairs to groups. Every member matches its group's first, so nothing chains."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from vnn_core.duplicates.candidates import Pair
from vnn_core.geometry.records import Match

Verdicts = Mapping[Pair, Match | None]
Groups = dict[int, dict[int, Match]]  # a group's first row -> its other members, if any


def find_groups(
    rows: Sequence[int],
    propose: Callable[[np.ndarray], set[Pair]],
    check: Callable[[list[Pair]], Verdicts],
) -> Groups:
    """Rows rise, finest mesh first. `check` is asked for a few batches of pairs, each pair once.

    The groups' firsts propose again among themselves, which joins up a part that has more
    copies than one shape has proposals.
    """
    verdicts: dict[Pair, Match | None] = {}
    while True:
        groups, wanted = _assemble(rows, verdicts)
        if not wanted and len(groups) > 1:
            wanted = propose(np.array(list(groups))) - verdicts.keys()
        if not wanted:
            return groups
        verdicts |= check(sorted(wanted))


def _assemble(rows: Sequence[int], verdicts: Verdicts) -> tuple[Groups, set[Pair]]:
    """The groups as far as they are known, and the pairs that might add to them."""
    links: dict[int, dict[int, float]] = defaultdict(dict)
    for (low, high), match in verdicts.items():
        if match:
            links[low][high] = links[high][low] = match.deviation
    groups: Groups = {}
    wanted, placed = set(), set()
    for first in rows:
        if first in placed:
            continue
        placed.add(first)
        groups[first], waiting = {}, list(links[first])
        while waiting:
            row = waiting.pop()
            if row in placed:
                continue
            if (first, row) not in verdicts:
                wanted.add((first, row))
            elif match := verdicts[first, row]:
                if match.fit != "exact" and _has_better(row, match, links, placed):
                    continue
                placed.add(row)
                groups[first][row] = match
                waiting += links[row]
    return groups, wanted


def _has_better(
    row: int, match: Match, links: Mapping[int, Mapping[int, float]], placed: set[int]
) -> bool:
    """Whether a finer shape that is still free fits this one much more closely."""
    return any(
        gap < match.deviation / 2
        for other, gap in links[row].items()
        if other < row and other not in placed
    )
