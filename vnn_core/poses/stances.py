"""How a shape stands before the cameras.

Where its top is in doubt, the four quarters of the rig are shared out among its likeliest poses.
Similar shapes then still share most of their views when the cues rank their poses differently.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vnn_core.axes import AXES
from vnn_core.geometry.measuring import Measures, measure
from vnn_core.meshes.mesh import Mesh
from vnn_core.models.statistics import softmax
from vnn_core.poses.conventions import ANY, Convention, axes_of, convention_of
from vnn_core.poses.cues import FLOOR, STANDING, TELLING, UPRIGHTS, cues_by_axis
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views

SAMPLES, QUARTERS = 4096, 4
PARALLEL = 0.999  # a cosine
SQUARER = 0.1  # the share of the area by which a shape's own axes must have more faces flat on them
FRONTS = np.array([[0, -1, 0], [1, 0, 0], [0, 1, 0], [-1, 0, 0]])  # as the quarters look at it
UNLIKELY = 0.1  # of the likeliest pose's odds: such a pose is seldom right, and gets no glance
LEANING = 0.1  # what a top that leans back is worth for a front, beside a side that is broad

_MIXES = np.random.default_rng(0).dirichlet(np.ones(3), SAMPLES).astype(np.float32)
_QUARTER_TURN = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])


class Stance(NamedTuple):
    name: Convention  # With the mesh, it decides the rest.
    quarters: np.ndarray  # (4, 3, 3): the rotation under which each quarter of the rig sees it
    upright: np.ndarray  # the one that is likeliest to stand it up

    @classmethod
    def of(cls, name: Convention, pose: np.ndarray) -> "Stance":
        return cls(name, np.array([pose] * QUARTERS), pose)

    @property
    def is_whole(self) -> bool:
        """Whether it is one pose, so that its views make a turntable."""
        return bool((self.quarters == self.upright).all())

    @property
    def likeliest(self) -> "Stance":
        return Stance.of(self.name, self.upright)

    def views(
        self, mesh: Mesh, recipe: RenderRecipe, only: Sequence[int] | None = None, group: int = 0
    ) -> np.ndarray:
        if self.is_whole:
            return render_views(mesh, recipe, self.upright, only, group)
        cameras = np.arange(recipe.view_count) if only is None else np.array(only)
        poses = self.quarters[QUARTERS * cameras // recipe.view_count]
        starts = 1 + np.flatnonzero((poses[1:] != poses[:-1]).any((1, 2)))
        runs = zip(poses[[0, *starts]], np.split(cameras, starts), strict=True)
        return np.concatenate([render_views(mesh, recipe, *run, group) for run in runs])


class Stances:
    """The ways in which one mesh may stand."""

    def __init__(self, mesh: Mesh, measures: Measures | None = None) -> None:
        self.mesh, self._measures = mesh, measures

    def following(self, convention: Convention) -> Stance:
        """As its file or its neighbours suggest, unless its own faces show that it was turned."""
        return self.named(ANY if not self._is_aligned and self._is_askew else convention)

    def alone(self) -> Stance:
        """With no neighbours to go by."""
        return self.following(self.mesh.up or convention_of(self.evidence()[None])).likeliest

    def named(self, name: Convention) -> Stance:
        if name in AXES:
            return Stance.of(name, UPRIGHTS[AXES.index(name)])
        axes = self._free_axes if name == ANY else np.eye(3)
        allowed = [AXES.index(axis) for axis in axes_of(name)]
        poses, cues = UPRIGHTS[allowed] @ axes, self._cues(axes)[allowed]
        order = np.argsort(-cues @ TELLING, kind="stable")
        shares = softmax(cues[order] @ TELLING).cumsum()
        ranks = np.searchsorted(shares, (np.arange(QUARTERS) + 0.5) / QUARTERS)
        # Each pose shows its front to the first of its quarters.
        quarters = [
            _turn(first) @ self._facing(pose)
            for pose, first in zip(poses[order[ranks]], np.searchsorted(ranks, ranks), strict=True)
        ]
        upright = self._facing(poses[np.argmax(cues @ STANDING)])
        return Stance(name, np.array(quarters, np.float32), upright)

    def candidates(self, count: int) -> tuple[list[Stance], np.ndarray]:
        """Up to `count` of the likeliest single poses of a query, and their log odds."""
        scores = self._cues(axes := self._free_axes) @ STANDING
        if self._keeps_file_axes:
            scores = scores + [(up in ("y", "z")) + 2 * (up == self.mesh.up) for up in AXES]
        best = np.argsort(-scores, kind="stable")[:count]
        best = best[scores[best] > scores.max() + np.log(UNLIKELY)]
        poses = [self._facing(UPRIGHTS[index] @ axes) for index in best]
        return [Stance.of(ANY, pose) for pose in poses], scores[best]

    def evidence(self) -> np.ndarray:
        """The probability that each of its file's `AXES` is up, and then whether it lies awry."""
        return np.append(softmax(self._cues(np.eye(3)) @ STANDING), not self._is_aligned)

    def _cues(self, axes: np.ndarray) -> np.ndarray:
        axes = axes.astype(np.float32)
        return cues_by_axis(axes @ self._corners, axes @ self._points)

    def _facing(self, upright: np.ndarray) -> np.ndarray:
        """Turned about the vertical, so that the first cameras see its broad side."""
        points = upright @ self._points
        sides = np.ptp(points, axis=1)
        sides = np.maximum(sides, FLOOR * np.linalg.norm(sides))
        leaning = np.cov(2 * points / sides[:, None])[2]
        sideways = np.roll(FRONTS, 1, axis=0) / 3  # It tells a car's left from its right.
        depths = np.abs(FRONTS) @ np.log(sides) + LEANING * (FRONTS + sideways) @ leaning
        return (_turn(-int(depths.argmin())) @ upright).astype(np.float32)

    @cached_property
    def _measured(self) -> Measures:
        return self._measures or measure(self.mesh)

    @cached_property
    def _sampled(self) -> np.ndarray:
        return self._measured.shape.faces_by_area(SAMPLES)

    @cached_property
    def _points(self) -> np.ndarray:
        shape = self._measured.shape
        return np.einsum("nc,ncx->xn", _MIXES, shape.vertices[shape.faces[self._sampled]]).copy()

    @cached_property
    def _corners(self) -> np.ndarray:
        vertices = self._measured.shape.vertices
        return np.hstack([vertices[:: -(-len(vertices) // SAMPLES)].T, self._points[:, ::8]])

    @cached_property
    def _is_aligned(self) -> bool:
        """Whether one of its own axes is one of its file's, as is no accident."""
        return bool(np.abs(self._measured.axes).max() > PARALLEL)

    @cached_property
    def _is_askew(self) -> bool:
        """Whether it has flat faces that lie along its own axes, and not along its file's."""
        normals = self._measured.shape.normals[self._sampled]
        own, given = (
            (np.abs(normals @ axes.T).max(1) > PARALLEL).mean()
            for axes in (self._measured.axes, np.eye(3))
        )
        return bool(own > given + SQUARER)

    @cached_property
    def _keeps_file_axes(self) -> bool:
        """They are better than its own where they fit: an animal's own axes follow its neck."""
        return self._is_aligned and not self._is_askew

    @cached_property
    def _free_axes(self) -> np.ndarray:
        own = self._measured.axes
        return np.eye(3) if self._keeps_file_axes else own * np.sign(np.linalg.det(own))


def _turn(quarters: int) -> np.ndarray:
    return np.linalg.matrix_power(_QUARTER_TURN, quarters % QUARTERS)
