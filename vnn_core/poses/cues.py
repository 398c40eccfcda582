"""Signs in a surface of which of three axes, and which end of it, is its top."""

import numpy as np

from vnn_core.axes import AXES
from vnn_core.rendering.cameras import TO_Z_UP

CELLS = 16
FLOOR = 0.03  # What is this near the lowest point, in radii, touches the ground.
# Of the three cues: a logistic fit to ModelNet10's training shapes and every second PSB class.
WEIGHTS = np.array([1.9, 3.0, 2.7])
UPRIGHTS = np.array([TO_Z_UP[axis] for axis in AXES], np.float32)

_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_COMPASS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


def up_scores(corners: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """The log odds that each of `AXES` is up, from vertices and even samples, both (3, N)."""
    low, high = corners.min(1, keepdims=True), corners.max(1, keepdims=True)
    middle, radius = (low + high) / 2, np.linalg.norm(high - low) / 2
    corners, surface = (corners - middle) / radius, (surface - middle) / radius
    return np.array([WEIGHTS @ _cues(turn @ corners, turn @ surface) for turn in UPRIGHTS])


def _cues(corners: np.ndarray, surface: np.ndarray) -> tuple[float, float, float]:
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
    legs = steadiness * max(1 - _with_insides(solid[..., 0]).sum() / solid.any(axis=2).sum(), 0)
    # A mirror plane is upright, so top and bottom differ.
    unlike_its_mirror = (solid & ~solid[..., ::-1]).sum() / solid.sum()
    return np.sqrt(steadiness), legs, np.sqrt(unlike_its_mirror)


def _with_insides(cells: np.ndarray) -> np.ndarray:
    """Adds the cells that have others on all four sides."""
    after = np.logical_or.accumulate(cells, 0) & np.logical_or.accumulate(cells, 1)
    turned = cells[::-1, ::-1]
    before = np.logical_or.accumulate(turned, 0) & np.logical_or.accumulate(turned, 1)
    return after & before[::-1, ::-1]
