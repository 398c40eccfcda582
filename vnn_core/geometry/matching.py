"""The geometric check: whether two surfaces differ by more than their tessellations can.

Distances are in root-mean-square radii.
"""

from typing import NamedTuple

import numpy as np

from vnn_core.geometry.excess import CLEARLY_LESS, best_pose, strays
from vnn_core.geometry.poses import (
    SLACK,
    as_poses,
    box_centres,
    equal_spreads,
    factor_of,
    gaps_to,
    inverse,
    is_mirror,
    moved,
    poses_by_triangles,
    refined,
    turns_by_axes,
)
from vnn_core.geometry.records import Match, Relation
from vnn_core.geometry.sags import MOST_SAG
from vnn_core.geometry.surface import Surface

# What rounding may add to the sags: a share of the mean wall thickness, within these bounds.
OF_WALL, FINEST, COARSEST = 0.01, 2e-5, 1e-3
CLEARLY_HANDED = 2  # times the precision; a smaller difference from its mirror image is chance
SLIPS, LARGEST_SLIP = 0.01, 0.004  # a share of the landmarks, and their excess
ATTEMPTS, STRAYS, WITNESSES = 6, 64, 4


class Overlay(NamedTuple):
    """The second surface as the first."""

    pose: np.ndarray
    match: Match


def precision_of(first: Surface, second: Surface) -> float:
    walls = [2 * (s.integrals.volume or np.inf) / s.integrals.area for s in (first, second)]
    return min(max(OF_WALL * min(walls), FINEST), COARSEST) + first.blur + second.blur


def overlay(first: Surface, second: Surface, ratio: float) -> Overlay | None:
    """`ratio` is the second's true radius over the first's, or 0 if they cannot be of one size.

    A mirror is the last resort.
    """
    search, turns = _Search(first, second, ratio), turns_by_axes(first, second)
    turned = turns @ second.integrals.covariance @ turns.mT
    fitting = np.abs(turned - first.integrals.covariance).max((1, 2)) < SLACK
    poses = as_poses(turns[fitting], ratio or 1)
    if ratio and (first.hides or second.hides):  # buried faces move the centroid, but not the box
        poses = np.concatenate([poses, as_poses(turns, ratio, box_centres(first, second))])
    if len(first.faces) == len(second.faces):
        poses = np.concatenate([poses_by_triangles(first, second, 2, 96), poses])
    mirrors = is_mirror(poses)
    if found := search.among(poses[~mirrors]):
        # A ball fits within its sags in almost any pose, so the first that does may be a poor one.
        may_be_poor = found.match.fit != "exact" and equal_spreads(first).all()
        return search.improved(found, poses[~mirrors]) if may_be_poor else found
    if found := search.among(poses[mirrors]):
        search.precision *= CLEARLY_HANDED
        return search.among(poses[~mirrors]) or found
    return None


class _Search:
    """Tries the pose that suits the probes best. Where it fails, the points become probes too."""

    def __init__(self, first: Surface, second: Surface, ratio: float) -> None:
        self.first, self.second, self.ratio = first, second, ratio
        self.precision = precision_of(first, second)
        self.probes = second.probes[0][::3].copy()
        self.owners = np.ones(len(self.probes), np.int64)

    def among(self, poses: np.ndarray) -> Overlay | None:
        bound, candidates = SLACK + self.precision, poses
        for _ in range(ATTEMPTS):
            best, excess = self._best(candidates, bound)
            if best < 0:
                break
            pose = rough = candidates[best]
            if excess <= self.precision and (found := self._check(pose, 1)):
                return found
            for rescale in [False, True] if self.ratio else [True]:
                if self.ratio and not rescale:
                    pose = pose * self.ratio / factor_of(pose)
                pose = refined(self.first, self.second, pose, self.precision, rescale)
                if found := self._check(pose, STRAYS):
                    return found
            # A part that is almost symmetric needs the same correction in its other poses.
            correction = pose @ np.vstack([inverse(rough), [0, 0, 0, 1]])
            corrected = correction[:, :3] @ poses
            corrected[..., 3] += correction[:, 3]
            candidates = np.concatenate([corrected, poses])
            bound = CLEARLY_LESS * self._best(pose[None], SLACK + self.precision)[1]
        return None

    def improved(self, found: Overlay, poses: np.ndarray) -> Overlay:
        """By the pose that is closest at a glance, sags aside, if that deviates less."""
        gaps = gaps_to(self.first, moved(poses, self.second.probes[0][::12])).mean(1)
        pose = refined(
            self.first, self.second, poses[gaps.argmin()], self.precision, not self.ratio
        )
        other = self._check(pose, STRAYS)
        return other if other and other.match.deviation < found.match.deviation else found

    def _best(self, poses: np.ndarray, bound: float) -> tuple[int, float]:
        both_ways = np.ascontiguousarray(np.stack([inverse(poses), poses], axis=1))
        trees = self.first.tree, self.second.tree
        return best_pose(trees, self.probes, self.owners, both_ways, self.precision, bound)

    def _check(self, pose: np.ndarray, most: int) -> Overlay | None:
        deviation = 0.0
        ways = [(1, self.second, self.first, pose), (0, self.first, self.second, inverse(pose))]
        for owner, own, other, way in ways:
            way = np.ascontiguousarray(way)
            worst, excesses = strays(own.tree, other.tree, own.landmarks, way, self.precision, most)
            deviation = max(deviation, worst)
            astray = np.flatnonzero(excesses > self.precision)
            if len(astray) and not self._are_slips(own, astray, excesses, most):
                astray = astray[np.argsort(-excesses[astray])[:WITNESSES]]
                self.probes = np.vstack([own.landmarks[astray], self.probes])
                self.owners = np.r_[np.full(len(astray), owner), self.owners]
                return None
        if deviation > MOST_SAG + self.precision:
            return None
        return Overlay(pose, self._match(pose, deviation))

    def _are_slips(self, own: Surface, astray: np.ndarray, excesses: np.ndarray, most: int) -> bool:
        """Whether these landmarks may be at a few bad facets, whose sags were underestimated."""
        sag = max(self.first.sags.max(), self.second.sags.max())
        are_few = len(astray) < min(most, SLIPS * len(excesses))
        have_area = astray[0] < len(own.probes[0])
        return are_few and not have_area and excesses.max() <= min(sag, LARGEST_SLIP)

    def _match(self, pose: np.ndarray, deviation: float) -> Match:
        factor, is_exact = float(factor_of(pose)), deviation <= self.precision
        play = self.precision / 2
        if self.first.blur or self.second.blur:  # then their moments have shown them to be equal
            factor, deviation, play = 1.0, 0.0, FINEST
        # With no CAD model behind them, other triangles mean that one mesh was made from the other.
        if not is_exact and self.first.is_free_form and self.second.is_free_form:
            return Match("simplified", "simplified", 1 / factor, deviation)
        is_rescaled = not self.ratio or abs(factor / self.ratio - 1) > play
        relation: Relation = "rescaled" if is_rescaled else "same"
        relation = "mirrored" if is_mirror(pose) else relation
        return Match(relation, "exact" if is_exact else "remeshed", 1 / factor, deviation)
