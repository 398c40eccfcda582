"""Pairs of stored shapes: the work of one task, and the table that keeps it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from vnn_core.duplicates.holdings import Holdings, stored_surfaces
from vnn_core.geometry.probes import Probe, may_match, same_triangles, size_ratio
from vnn_core.geometry.records import METHOD, Match
from vnn_core.store.parquet import RowRef
from vnn_core.store.store import Store
from vnn_core.store.table import Row

if TYPE_CHECKING:
    from vnn_core.geometry.surface import Surface

PAIRS_READ_AT_ONCE = 16  # A stored surface may have 4 MB.


class PairJob(NamedTuple):
    key: str
    first: RowRef
    second: RowRef
    ratio: float | None  # as `size_ratio` gives it; None to ask whether the second is simplified
    faces: int  # of both


def match_batch(jobs: Sequence[PairJob], store: Store) -> list[Row]:
    """A row for each pair. It has no relation if the two shapes differ."""
    rows = []
    for start in range(0, len(jobs), PAIRS_READ_AT_ONCE):
        some = jobs[start : start + PAIRS_READ_AT_ONCE]
        surface = stored_surfaces(store, (ref for job in some for ref in (job.first, job.second)))
        for job in some:
            match = _match(surface(job.first), surface(job.second), job.ratio)
            rows.append({"key": job.key, "method": METHOD} | (match._asdict() if match else {}))
    return rows


def _match(first: "Surface", second: "Surface", ratio: float | None) -> Match | None:
    from vnn_core.geometry.matching import overlay
    from vnn_core.geometry.simplification import simplified

    if ratio is None:
        return simplified(first, second)
    return found.match if (found := overlay(first, second, ratio)) else None


class Matches:
    """Answers from the store's table, and has `compute` make and store the rows that it lacks."""

    def __init__(self, held: Holdings, compute: Callable[[list[PairJob]], list[Row]]) -> None:
        self._held, self._compute = held, compute
        self._known: dict[str, Match | None] = {}
        self._learn(held.store.matches.rows(METHOD))

    def of(
        self, pairs: Sequence[tuple[Probe, Probe]], simplified: bool = False
    ) -> list[Match | None]:
        """The second of each pair as the first; or as a simplified copy of it."""
        asked = [self._ask(*pair, simplified) for pair in pairs]
        jobs = {job.key: job for job, _ in asked if isinstance(job, PairJob)}
        if fresh := [job for key, job in jobs.items() if key not in self._known]:
            self._learn(self._compute(fresh))
        matches = []
        for job, is_swapped in asked:
            match = self._known[job.key] if isinstance(job, PairJob) else job
            matches.append(match._replace(scale=1 / match.scale) if match and is_swapped else match)
        return matches

    def _ask(
        self, first: Probe, second: Probe, simplified: bool
    ) -> tuple[PairJob | Match | None, bool]:
        """The answer if signatures give it, or else the job; and whether that has them swapped."""
        if simplified:
            is_coarser = second.faces < first.faces
            return self._job(first, second, None) if is_coarser else None, False
        if first.geometry == second.geometry:
            return same_triangles(float(size_ratio(first, second))), False
        if not may_match(first, second):
            return None, False
        if is_swapped := (-first.faces, first.geometry) > (-second.faces, second.geometry):
            first, second = second, first
        ratio = round(float(size_ratio(first, second)), 7)
        return self._job(first, second, ratio), is_swapped

    def _job(self, first: Probe, second: Probe, ratio: float | None) -> PairJob:
        key = f"{first.geometry}:{second.geometry}:{'simplified' if ratio is None else ratio}"
        refs = self._held.ref(first), self._held.ref(second)
        return PairJob(key, *refs, ratio, first.faces + second.faces)

    def _learn(self, rows: list[Row]) -> None:
        for row in rows:
            match = Match(*(row[name] for name in Match._fields)) if row.get("relation") else None
            self._known[row["key"]] = match
