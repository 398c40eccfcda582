"""Shorten names by what they share, so that each keeps what tells it from the others."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby

GAP = "…"
# `M2.5x20` and `4/12"` are words. A capital starts one, and so does the 13th letter in a row.
_LETTER = r"(?:[^\s_/\\>:|.,-]|(?<=\d)[./,](?=\d))"
_WORD = re.compile(rf"{_LETTER}(?:(?!(?<=[a-z])[A-Z]){_LETTER}){{,11}}")
_NEW_LEVEL = re.compile(r"[/\\>:|]")
LONGEST = 1000  # characters that are looked at: a longer name loses its middle first

Measure = Callable[[str], float]


def short_names(names: Iterable[str], width: float, measure: Measure = len) -> dict[str, str]:
    """Each name within `width`, and whole if it fits. Names may be paths, ids or labels."""
    parsed = {name: _Name(name) for name in names}
    holders, ends = defaultdict(set), defaultdict(set)
    for name, own in parsed.items():
        ends[own.end].add(name)
        for word in own.words:
            holders[word].add(name)
    return {
        name: own.shortened(holders, len(ends[own.end]) == 1, lambda text: measure(text) <= width)
        for name, own in parsed.items()
    }


class _Name:
    """Words, in levels: the folders of a path, or the steps of `Seating > Sofas`."""

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST:
            text = text[: LONGEST // 2] + GAP + text[-LONGEST // 2 :]
        self.text, self.spans = text, [found.span() for found in _WORD.finditer(text)]
        self.words = [text[start:end] for start, end in self.spans]
        self.levels: list[list[int]] = []
        for at, (start, _) in enumerate(self.spans):
            if not at or _NEW_LEVEL.search(text, self.spans[at - 1][1], start):
                self.levels.append([])
            self.levels[-1].append(at)
        self.end = tuple(self.words[at] for at in self.levels[-1]) if self.levels else ()

    def shortened(
        self, holders: Mapping[str, set[str]], end_is_own: bool, fits: Callable[[str], bool]
    ) -> str:
        if fits(self.text):
            return self.text
        kept = set[int]()

        def keep(at: int) -> None:
            if fits(self._shown(kept | {at})):
                kept.add(at)

        for at in self._telling(holders, end_is_own):
            keep(at)
        # What room is left goes to the words beside those, and then to the last level.
        begun = [level for level in self.levels if not kept.isdisjoint(level)]
        for level in begun + self.levels[-1:]:
            untried = sorted(set(level) - kept, key=lambda at: (len(holders[self.words[at]]), at))
            while untried:
                own = kept.intersection(level)
                if not (beside := [at for at in untried if not own or own & {at - 1, at + 1}]):
                    break
                keep(beside[0])
                untried.remove(beside[0])
        return self._shown(kept)

    def _telling(self, holders: Mapping[str, set[str]], end_is_own: bool) -> list[int]:
        """Few words that no other name has all of. The file's own name is asked first."""
        last = set(self.levels[-1]) if self.levels and end_is_own else set()
        sharing = {at: holders[word] for at, word in enumerate(self.words)}
        telling = list[int]()
        while sharing:
            best = min(sharing, key=lambda at: (at not in last, len(sharing[at]), -at))
            telling.append(best)
            rivals = sharing[best]
            sharing = {at: s & rivals for at, s in sharing.items() if not rivals <= s}
        return telling

    def _shown(self, kept: set[int]) -> str:
        starts = [0, *(start for start, _ in self.spans[1:])]
        ends = [*(end for _, end in self.spans[:-1]), len(self.text)]
        runs = (list(run) for _, run in groupby(range(len(self.spans)), kept.__contains__))
        pieces = (self.text[starts[r[0]] : ends[r[-1]]] if r[0] in kept else GAP for r in runs)
        return "".join(pieces) or GAP
