"""Signals that are made of others."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from vnn_core.errors import Refused
from vnn_core.search.library import Library
from vnn_core.search.meanings import Meaning
from vnn_core.search.names import Names
from vnn_core.search.results import Results
from vnn_core.search.signal import GOOD_SCORE, Mask, Ranking, Signal

FUSED_AT_MOST = 0.97  # below every exact name
POOL = 200  # candidates from each signal of a mixed query
FLOOR = 0.1  # of a signal's score there, so that no signal alone rules a shape out


class Words(Signal):
    """Names in every catalog, and meaning in the multimodal ones. Either is enough."""

    kind = "words"

    def __init__(self, library: Library, text: str) -> None:
        self._library, self._names = library, Names(library.texts, text)
        self._meaning: Meaning | None = None
        with suppress(Refused):  # by an encoder that cannot read these words
            self._meaning = Meaning(library, text) if library.multimodal else None
        self.is_calibrated = not self._meaning or self._meaning.is_calibrated

    def rank(self, count: int, allowed: Mask) -> Ranking:
        if not self._meaning:
            return self._names.rank(count, allowed)
        named, meant = (
            signal.rank(max(count, POOL), allowed).by_row()
            for signal in (self._names, self._meaning)
        )
        scores = {row: _fused(named.get(row, 0), meant.get(row, 0)) for row in named | meant}
        return Ranking.of(scores, count)

    def note_reach(self, results: Results, allowed: Mask) -> None:
        meant = self._library.multimodal if self._meaning else ()
        if passed := [name for name in self._library.catalogs_in(allowed) if name not in meant]:
            results.by_name_only = passed
            names = ", ".join(passed)
            results.notes.append(f"Only names and attributes were searched in: {names}.")


class Mixed(Signal):
    """Several signals at once. A shape must please them all: it scores their geometric mean."""

    kind = "mixed"

    def __init__(self, library: Library, signals: Sequence[Signal]) -> None:
        self._size, self._signals = len(library.index.items), signals
        self.is_calibrated = all(signal.is_calibrated for signal in signals)

    def rank(self, count: int, allowed: Mask) -> Ranking:
        pool = np.zeros(self._size, bool)
        for signal in self._signals:
            pool[signal.rank(max(count, POOL), allowed).rows] = True
        if not len(rows := np.flatnonzero(pool).tolist()):
            return Ranking.of({}, count)
        scores = np.array([_scores(signal.rank(len(rows), pool), rows) for signal in self._signals])
        fused = np.exp(np.log(FLOOR + (1 - FLOOR) * scores.clip(0, 1)).mean(0))
        return Ranking.of(dict(zip(rows, fused, strict=True)), count)

    def note_reach(self, results: Results, allowed: Mask) -> None:
        for signal in self._signals:
            signal.note_reach(results, allowed)
        results.notes = list(dict.fromkeys(results.notes))


def _fused(name: float, meaning: float) -> float:
    """The better score, raised by the other. Two poor matches do not make a good one."""
    other, best = sorted((name, min(meaning, FUSED_AT_MOST)))
    ceiling = FUSED_AT_MOST if best >= GOOD_SCORE else GOOD_SCORE
    return best + other * max(0, ceiling - best)


def _scores(ranking: Ranking, rows: Iterable[int]) -> list[float]:
    found = ranking.by_row()
    return [found.get(row, 0) for row in rows]
