"""Single queries against one release. No Ray; and no model until a query needs one."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from vnn_core.axes import Axis
from vnn_core.catalogs.loading import Fetched, fetch_file
from vnn_core.catalogs.names import is_image
from vnn_core.catalogs.units import MILLIMETRES, unit_named
from vnn_core.errors import Damaged, VnnError
from vnn_core.search import arguments
from vnn_core.search.examples import Example
from vnn_core.search.filters import Several, conditions, listed
from vnn_core.search.fusion import Mixed, Words
from vnn_core.search.library import Library
from vnn_core.search.listing import Listing
from vnn_core.search.meanings import Photo
from vnn_core.search.names import Names
from vnn_core.search.results import Hit, Match, Results, rounded, shape_of
from vnn_core.search.shapes import Likeness, Verified
from vnn_core.search.signal import Mask, Ranking, Signal
from vnn_core.store.releases import current_release

Query = str | os.PathLike[str]
Clue = Example | Signal


class Searcher(Library):
    """Answers from a given release, or the one that was current when it was made.

    `catalog` and `label` take one value or several. `where` takes conditions as `--where` does.
    """

    def search(
        self,
        query: Query | Iterable[Query],
        k: int = 10,
        catalog: Several = None,
        label: Several = None,
        up: Axis | None = None,
        *,
        text: Several = None,
        where: Several = None,
        unit: str | None = None,
        any_size: bool = False,
        every_file: bool = False,
        verify: bool = True,
    ) -> Results:
        """The `k` best for a mesh file, a photo, a stored id or, if it is none of them, words.

        Several of these, and any `text`, are one query. With none, it lists what the filters allow.
        Without `verify`, a shape is ranked by its descriptor alone, as evaluation ranks it.
        """
        queries = [query] if isinstance(query, str | os.PathLike) else list(query)
        read_mesh = partial(Example.read, self, up=up, unit=millimetres(unit), verify=verify)
        with self._while_kept():
            allowed = self.allowed(catalog, label, where)
            clues = [self._read(one, listed(catalog), read_mesh) for one in queries]
            texts = [Words(self, words) for words in listed(text)]
            signal = self.signal([*clues, *texts], any_size, verify)
            results = self.answer(signal, k, allowed, every_file)
        if any(isinstance(clue, Words) for clue in clues):
            results.notes.insert(0, "No such file or id, so it was taken as words.")
        return results

    def search_text(
        self,
        words: str,
        k: int = 10,
        catalog: Several = None,
        label: Several = None,
        *,
        where: Several = None,
        every_file: bool = False,
    ) -> Results:
        """The `k` shapes that words name or, in a multimodal catalog, describe best."""
        return self.search([], k, catalog, label, text=words, where=where, every_file=every_file)

    def counts(
        self, field: str, catalog: Several = None, label: Several = None, *, where: Several = None
    ) -> dict[str, int]:
        """How many files have each value of a field, the commonest first. "" stands for none."""
        return self.filters.counts(field, self.files_in(self.allowed(catalog, label, where)))

    def allowed(
        self, catalog: Several = None, label: Several = None, where: Several = None
    ) -> Mask:
        return self.filters.mask(conditions(where, catalog=catalog, label=label))

    def signal(self, clues: list[Clue], any_size: bool = False, verify: bool = True) -> Signal:
        """One query of them all. Only a shape by itself has a verdict to give."""
        if verify and len(clues) == 1 and isinstance(clues[0], Example):
            return Verified(self, clues[0], any_size)
        signals = [Likeness(self, clue) if isinstance(clue, Example) else clue for clue in clues]
        if len(signals) > 1:
            return Mixed(self, signals)
        return signals[0] if signals else Listing(self)

    def answer(self, signal: Signal, k: int, allowed: Mask, every_file: bool = False) -> Results:
        if k < 1:
            raise VnnError("k must be at least 1")
        k = min(k, len(self.index.items))
        if every_file:
            rows, scores, verdicts = signal.rank(k, allowed)
            ranking, groups = Ranking(rows[:k], scores[:k], verdicts), [[r] for r in rows[:k]]
        else:
            ranking, groups = self.models.best(lambda count: signal.rank(count, allowed), k)
        results = Results(self._hits(ranking, groups), signal.kind, ranking.rows.tolist())
        signal.note_reach(results, allowed)
        signal.judge(results, allowed)
        if not results and allowed is not None and not allowed.any():
            results.notes = ["No shape passes the filters."]
        return results

    def photo_hits(self, data: bytes, k: int, allowed: Mask = None) -> Results:
        """For the bytes of a picture."""
        return self.answer(Photo(self, data), k, allowed)

    @contextmanager
    def _while_kept(self) -> Iterator[None]:
        """A release's parts are loaded late, by when a later release may have cleared them away."""
        try:
            yield
        except Damaged:
            if current_release(self.store) == self.release:
                raise
            gone = f"release {self.release.release} is no longer kept: make a new Searcher"
            raise VnnError(gone) from None

    def _read(
        self, query: Query, catalogs: list[str], read_mesh: Callable[[Fetched], Example]
    ) -> Clue:
        text = os.fspath(query)
        if arguments.is_file(text):
            if is_image(text):
                return Photo(self, fetch_file(text).data)
            return replace(read_mesh(fetch_file(text)), path=text)
        if (row := arguments.find(self, text, catalogs)) is not None:
            return Example.stored(self, row)
        if not isinstance(query, str) or arguments.is_path(text):
            missing = "no such file, and no shape with this id"
            raise VnnError("a folder, not a file" if os.path.isdir(text) else missing)
        if arguments.has_file_ending(text) and not Names(self.texts, text).is_a_name:
            raise VnnError(
                "no such file, and no shape with this id or name (--text finds near ones)"
            )
        return Words(self, text)

    def _hits(self, ranking: Ranking, groups: list[list[int]]) -> Iterable[Hit]:
        members = [row for group in groups for row in group]
        table = self.index.items.select(["catalog", "id"]).take(np.array(members, int)).to_pydict()
        names = dict(zip(members, zip(*table.values(), strict=True), strict=True))
        found = zip(self.items(ranking.rows), ranking.scores.tolist(), groups, strict=True)
        for item, score, (first, *others) in found:
            verdict, own = ranking.verdicts.get(first), item["catalog"]
            files = map(names.__getitem__, [first, *sorted(others)])
            yield Hit(
                **shape_of(item),
                score=round(score, 6),
                files=[name if catalog == own else f"{catalog}:{name}" for catalog, name in files],
                match=cast(Match, verdict.match) if verdict else None,
                scale=rounded(verdict.scale) if verdict else None,
                deviation_mm=rounded(verdict.deviation_mm) if verdict else None,
                match_note=verdict.note if verdict else None,
            )


def millimetres(unit: str | None) -> float | None:
    return MILLIMETRES[unit_named(unit)] if unit else None
