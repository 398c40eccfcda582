"""Which stored items are a query's part: candidates by signature, checked surface on surface."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vnn_core.duplicates.holdings import Holdings
from vnn_core.duplicates.sizes import by_nearer_size
from vnn_core.geometry.probes import (
    BOX_PLAY,
    ROUNDING,
    Probe,
    gap,
    may_match,
    same_triangles,
    size_ratio,
    verdict_of,
)
from vnn_core.geometry.records import METHOD, MOST_PLAY, Match, Verdict
from vnn_core.store.store import Store

# A query checks so many distinct meshes of its own size and of others, and stops at so many misses.
OWN_SIZE, OTHER_SIZES = (64, 6), (8, 2)
MATCHES_KEPT = 4096
RANKS = {"same": 0, "mirrored": 1, "rescaled": 2}


class Found(NamedTuple):
    row: int
    score: float
    verdict: Verdict | None


class _Sorted:
    def __init__(self, values: np.ndarray) -> None:
        self._rows = np.argsort(values, kind="stable")
        self._values = values[self._rows].astype(float)

    def within(self, centre: float, reach: float) -> np.ndarray:
        return self._rows[slice(*np.searchsorted(self._values, [centre - reach, centre + reach]))]


class Verifier:
    """For a table of items. Reads their signatures when first asked, and never a source."""

    def __init__(self, store: Store, items: pa.Table, method: str = METHOD) -> None:
        self.store, self.items, self.method = store, items, method
        self._matches: dict[tuple[str, str, float], Match | None] = {}

    @cached_property
    def held(self) -> Holdings:
        return Holdings(self.store, self.items, self.method)

    @cached_property
    def is_file(self) -> np.ndarray:
        return self.items["part"].is_null().to_numpy()

    def warm_up(self) -> None:
        """Read the signatures and load every kernel, so that no query has to wait for them."""
        from vnn_core.geometry.matching import overlay
        from vnn_core.geometry.poses import refined
        from vnn_core.meshes.mesh import checked_mesh

        corners, faces = (
            np.eye(4, 3) * [1, 2, 3],
            np.array([[0, 1, 2], [1, 0, 3], [2, 1, 3], [0, 2, 3]]),
        )
        pair = checked_mesh(np.vstack([corners, corners + 4]), np.vstack([faces, faces + 4]))
        probe = Probe.of(pair)
        self._candidates(probe, None)
        surface = self.held.surface(probe)
        refined(surface, surface, np.eye(3, 4), 1e-3, False)
        overlay(surface, surface, 1.0)

    def of_row(self, row: int) -> Probe | None:
        return self.held.probe(row)

    def ranked(
        self,
        probe: Probe,
        rows: np.ndarray,
        scores: np.ndarray,
        k: int,
        allowed: np.ndarray | None = None,
        any_size: bool = False,
    ) -> list[Found]:
        """The matches, and then the descriptor's other `rows`: look-alikes, nearer sizes higher."""
        matches, score_of = (
            self.matches(probe, allowed),
            dict(zip(rows.tolist(), scores, strict=True)),
        )
        # Among equal matches the descriptor decides, so that a stored query finds itself first.
        order = sorted(
            matches, key=lambda row: (*_rank(matches[row], probe), -score_of.get(row, 0))
        )
        others = ~np.isin(rows, order)
        rows, scores = rows[others], scores[others]
        if not any_size:
            nearer = by_nearer_size(probe, self.held, rows, scores)
            rows, scores = rows[nearer], np.minimum.accumulate(scores[nearer])
        found = [Found(row, 1.0, matches[row]) for row in order]
        return (found + list(map(Found, rows.tolist(), scores.tolist(), [None] * k)))[:k]

    def matches(
        self, probe: Probe, allowed: np.ndarray | None = None, other_sizes: bool = True
    ) -> dict[int, Verdict]:
        """Each matching row as the probe, best first."""
        own, others = self._candidates(probe, allowed)
        found = self._checked(probe, own, *OWN_SIZE)
        found |= self._checked(probe, others, *OTHER_SIZES) if other_sizes else {}
        return dict(sorted(found.items(), key=lambda match: (*_rank(match[1], probe), match[0])))

    def _candidates(self, probe: Probe, allowed: np.ndarray | None) -> list[np.ndarray]:
        """The rows that may match at the probe's size, and at other sizes; nearest first."""
        rows = np.union1d(self._near_in_area(probe), self._near_in_length(probe))
        rows = rows if allowed is None else rows[allowed[rows]]
        rows = rows[may_match(probe, self.held.probes.take(rows))]
        others = self.held.probes.take(rows)
        gaps, ratios = gap(probe, others), size_ratio(probe, others)
        far = 1e-4 * np.abs(np.log(others.radius_mm / probe.radius_mm))  # only breaks ties
        nearest = np.argsort(gaps + np.where(ratios, abs(ratios - 1), far))
        rows, is_own = rows[nearest], ratios[nearest] > 0
        return [rows[is_own], rows[~is_own]]

    def _near_in_area(self, probe: Probe) -> np.ndarray:
        """A cheap first cut, by the last moment and then the first."""
        probes = self.held.probes
        rows = self._by_area.within(probe.moments[-1], probe.play + MOST_PLAY)
        reach = probe.play + probes.play[rows] + ROUNDING
        return rows[np.abs(probes.moments[rows, 0] - probe.moments[0]) <= reach]

    def _near_in_length(self, probe: Probe) -> np.ndarray:
        rows = self._by_length.within(probe.size_mm[0], BOX_PLAY * probe.size_mm[0])
        return rows if probe.hides else rows[self.held.probes.hides[rows]]

    @cached_property
    def _by_area(self) -> _Sorted:
        return _Sorted(self.held.probes.moments[:, -1])

    @cached_property
    def _by_length(self) -> _Sorted:
        return _Sorted(self.held.probes.size_mm[:, 0])

    def _checked(
        self, probe: Probe, rows: np.ndarray, most: int, misses: int
    ) -> dict[int, Verdict]:
        found, tried = {}, dict[int, bool]()
        for row, place in zip(rows.tolist(), self.held.places[rows].tolist(), strict=True):
            if place not in tried and (len(tried) == most or not misses):
                continue
            if (other := self.held.probe(row)) and (match := self._match(probe, other)):
                found[row] = verdict_of(match, probe, other)
            misses -= place not in tried and row not in found
            tried[place] = row in found
        return found

    def _match(self, first: Probe, second: Probe) -> Match | None:
        ratio = float(size_ratio(first, second))
        if first.geometry == second.geometry:
            return same_triangles(ratio)
        key = first.geometry, second.geometry, ratio
        if key in (known := self._matches):
            return known[key]
        from vnn_core.geometry.matching import overlay

        ours, theirs = self.held.surfaces(first, second)
        found = overlay(ours, theirs, ratio)
        if len(known) >= MATCHES_KEPT:
            self._matches = {}
        match = self._matches[key] = (
            found.match if found and found.match.relation in RANKS else None
        )
        return match


def _rank(verdict: Verdict, probe: Probe) -> tuple[int, float, float]:
    """By kind, then by nearness in size and in surface. Rounding alone decides nothing."""
    size_gap = round(abs(float(np.log(verdict.scale))), 2)
    differs_twice = verdict.match == "mirrored" and size_gap > 0
    rank = len(RANKS) if differs_twice else RANKS[verdict.match]
    return rank, size_gap, round(verdict.deviation_mm / probe.radius_mm, 4)
