"""A shape as the query: what looks like it, and what is geometrically the same."""

from itertools import groupby, islice
from pathlib import Path

import numpy as np

from vnn_core.duplicates.usage import held_alone, where_used
from vnn_core.retrieval.terms import model_name
from vnn_core.search.examples import Example, Piece
from vnn_core.search.grouping import CONTENT, shared_start
from vnn_core.search.library import Library
from vnn_core.search.results import Name, Part, Results, Use, rounded_size
from vnn_core.search.signal import Mask, Ranking, Signal
from vnn_core.store.columns import equal

SHORTLIST = 100  # look-alikes that size may reorder, however few results are asked for
TIES_BROKEN = 60  # results from the top, among which colour breaks ties
PLACES_COLOURED = 2  # Each tie costs a read of pictures, so only those for first and second place.


class Likeness(Signal):
    """By descriptor alone, as the benchmarks' protocols rank."""

    def __init__(self, library: Library, example: Example) -> None:
        self.kind = "mesh" if example.row is None else "shape"
        self._library, self._example = library, example

    def rank(self, count: int, allowed: Mask) -> Ranking:
        vectors, ranking = self._library.index.vectors, self._library.model.spec.ranking
        return Ranking(*vectors.ranked(self._example.vector[None], count, ranking, allowed)[0])

    def note_reach(self, results: Results, allowed: Mask) -> None:
        results.notes += self._example.notes

    def judge(self, results: Results, allowed: Mask) -> None:
        """Likeness cannot say yes or no."""


class Verified(Likeness):
    """The very file first, then its matches, then look-alikes by likeness, size and colour."""

    def __init__(self, library: Library, example: Example, any_size: bool = False) -> None:
        super().__init__(library, example)
        self._any_size = any_size
        self._ranking = Ranking.of({}, 0)

    def rank(self, count: int, allowed: Mask) -> Ranking:
        ranking, probe = super().rank(max(count, SHORTLIST), allowed), self._example.probe
        asked = [row for row in self._asked() if allowed is None or allowed[row]]
        ranking = ranking.led_by(asked)
        if probe:
            rows, scores, _ = ranking
            found = self._library.verifier.ranked(
                probe, rows, scores, len(rows), allowed, self._any_size
            )
            verdicts = {one.row: one.verdict for one in found if one.verdict}
            rows = np.array([one.row for one in found], int)
            ranking = Ranking(rows, np.array([one.score for one in found]), verdicts)
        self._ranking = self._by_colour(ranking).led_by(asked)
        return self._ranking

    def judge(self, results: Results, allowed: Mask) -> None:
        example, own = self._example, self._example.row
        results.parts = [self._part(piece) for piece in example.pieces]
        if not example.probe or not self._library.has("geometry"):
            results.notes.append("Geometry was not checked: the store holds no surface to compare.")
            return
        matches = {v.match for row, v in self._ranking.verdicts.items() if row != own}
        results.good_match, nothing = bool(matches), "Nothing" if own is None else "Nothing else"
        if not matches:
            results.notes.append(
                f"{nothing} matches" + ": these only look alike" * bool(results) + "."
            )
        elif "same" not in matches:
            results.notes.append(f"{nothing} is the same, only {' or '.join(sorted(matches))}.")
        if "same" in matches and self._library.has("part"):
            uses = where_used(self._library.verifier, example.probe, allowed)
            results.used_in = [
                Use(id=use.id, catalog=use.catalog, part=use.part, count=use.count) for use in uses
            ]

    def _asked(self) -> list[int]:
        """The stored shape, or the files with the query's content, namesakes first."""
        if not self._example.content:
            return [] if self._example.row is None else [self._example.row]
        content, items = self._example.content, self._library.index.items
        rows = np.flatnonzero(equal(items["content_hash"], content[0]) & self._library.is_file)
        upgraded = content[0], None, None  # until a store's next job, it knows only the bytes
        copies = [
            row
            for row in rows.tolist()
            if tuple(items[column][row].as_py() for column in CONTENT) in (content, upgraded)
        ]
        own = Path(self._example.path).parts[::-1]
        return sorted(
            copies, key=lambda row: -shared_start(own, items["path"][row].as_py().split("/")[::-1])
        )

    def _by_colour(self, ranking: Ranking) -> Ranking:
        """Matches of one kind and scale are tied, and so are look-alikes of one score."""
        rows, top = ranking.rows.copy(), ranking.rows[:TIES_BROKEN].tolist()

        def standing(place: int) -> object:
            verdict = ranking.verdicts.get(top[place])
            if verdict:
                return verdict.match, f"{verdict.scale:.2f}"
            return round(float(ranking.scores[place]), 4)

        for _, run in islice(groupby(range(len(top)), standing), PLACES_COLOURED):
            if len(places := list(run)) > 1:
                rows[places] = self._nearest_colour_first(rows[places])
        return ranking._replace(rows=rows)

    def _nearest_colour_first(self, rows: np.ndarray) -> np.ndarray:
        library, palette, own = self._library, self._example.palette, self._example.row
        items = library.index.items
        if palette is None and (own is None or not items["colours"][own].is_valid):
            return rows
        tied = items.select(["path", "part", "format", "look", "colours"]).take(rows).to_pydict()
        if len(set(filter(None, tied["colours"]))) < 2:  # reading pictures is the costly part
            return rows
        names = set(zip(map(model_name, tied["path"]), tied["part"], strict=True))
        if len(names) == 1 and len(set(tied["format"])) == len(rows):  # one model in many formats
            return rows
        if palette is None:
            [palette] = library.palettes.of([items["look"][own].as_py()])
        distances = [
            np.inf if other is None or palette is None else np.abs(other - palette).sum()
            for other in library.palettes.of(tied["look"])
        ]
        return rows[np.argsort(distances, kind="stable")]

    def _part(self, piece: Piece) -> Part:
        files = held_alone(self._library.verifier, piece.probe)
        return Part(
            part=piece.name,
            count=piece.count,
            size_mm=rounded_size(piece.probe.size_mm if piece.probe else None),
            alone=[Name(id=name, catalog=catalog) for catalog, name in files],
        )
