"""Signs in a surface of which of three axes, and which end of it, is its top."""

import numpy as np

from vnn_core.axes import AXES
from vnn_core.rendering.cameras import TO_Z_UP

CELLS = 16
FLOOR = 0.03  # What is this near the lowest point, in radii, touches the ground.
# The cues' weights in the log odds that a pose is upright: fitted to ModelNet10's training shapes
# and every second PSB class. And in a pose's share of the views: chosen on those PSB classes.
STANDING = np.array([1.9, 3.0, 2.7, 0, 0, 0])
TELLING = np.array([3.8, 6.0, 5.4, 4.8, 6.3, -7.2])
UPRIGHTS = np.array([TO_Z_UP[axis] for axis in AXES], np.float32)

_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_COMPASS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


def cues_by_axis(corners: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """A row for each of `AXES` as the top, from vertices and even samples, both (3, N)."""
    low, high = corners.min(1, keepdims=True), corners.max(1, keepdims=True)
    middle, radius = (low + high) / 2, np.linalg.norm(high - low) / 2
    corners, surface = (corners - middle) / radius, (surface - middle) / radius
    return np.array([_cues(turn @ corners, turn @ surface) for turn in UPRIGHTS])


def _cues(corners: np.ndarray, surface: np.ndarray) -> tuple[float, ...]:
    """Signs that +Z is up. Lengths are shares of the bounding box, so proportions don't count."""
    half = np.maximum(np.abs(corners).max(axis=1, keepdims=True), FLOOR)
    cells = np.clip(((surface / half + 1) * CELLS / 2).astype(int), 0, CELLS - 1)
    solid = np.zeros((CELLS,) * 3, bool)
    solid[tuple(cells)] = True

    # How far inside its footprint the centre of mass lies.
    feet = corners[:2, corners[2] < corners[2].min() + FLOOR]
    reach = _COMPASS.T @ ((feet - surface[:2].mean(axis=1, keepdims=True)) / half[:2])
    steadiness = np.clip(reach.max(axis=1).min(), 0, 1)
    # A wide stance on little ground is legs. A flat face or a rim may as well be a top.
    shadow = solid.any(axis=2)
    legs = steadiness * max(1 - _with_insides(solid[..., 0]).sum() / shadow.sum(), 0)
    # A mirror plane is upright, so top and bottom differ.
    unlike_its_mirror = (solid & ~solid[..., ::-1]).sum() / solid.sum()
    # The cameras look down, so they learn most from a broad, open top that is alike all round.
    depth = solid[..., ::-1].argmax(axis=2)[shadow].mean() / CELLS
    unlike_its_turn = (solid & ~np.rot90(solid)).sum() / solid.sum()
    return steadiness**0.5, legs, unlike_its_mirror**0.5, shadow.mean(), depth, unlike_its_turn**0.5


def _with_insides(cells: np.ndarray) -> np.ndarray:
    """Adds the cells that have others on all four sides."""
    after = np.logical_or.accumulate(cells, 0) & np.logical_or.accumulate(cells, 1)
    turned = cells[::-1, ::-1]
    before = np.logical_or.accumulate(turned, 0) & np.logical_or.accumulate(turned, 1)
    return after & before[::-1, ::-1]
