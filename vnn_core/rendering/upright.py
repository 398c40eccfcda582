"""Estimates which way is up in a catalog, from how its shapes would stand."""

import numpy as np

from vnn_core.axes import AXES, Axis
from vnn_core.meshes.mesh import Mesh
from vnn_core.rendering.cameras import to_z_up
from vnn_core.rendering.surfaces import normals_and_areas

MAX_FACES, SAMPLES, CELLS = 20_000, 8192, 16
FLOOR = 0.03  # What is this near the lowest point, in radii, touches the ground.
# Of the three cues: a logistic fit to ModelNet10's training shapes and every second PSB class.
WEIGHTS = np.array([1.9, 3.0, 2.7])
# Nearly every catalog has +Z or +Y up, so the other directions must win by a margin.
HANDICAP = np.array([{"z": 0, "y": 0.1}.get(axis, 1) for axis in AXES])
MARGIN, MARGIN_OF_ONE_SHAPE = 0.05, 0.6

_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_COMPASS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


def up_evidence(mesh: Mesh) -> np.ndarray:
    """The probability that each of `AXES` is up, from this shape alone."""
    faces = mesh.faces
    if len(faces) > MAX_FACES:
        faces = faces[np.random.default_rng(0).integers(len(faces), size=MAX_FACES)]
    corners = mesh.vertices[faces]
    surface, corners = _sample_surface(corners), corners.reshape(-1, 3)
    scores = np.exp([WEIGHTS @ _cues(to_z_up(corners, up), to_z_up(surface, up)) for up in AXES])
    return scores / scores.sum()


def choose_up(evidence: np.ndarray) -> Axis:
    """The up axis of a catalog, from a row of `up_evidence` for each of some of its shapes."""
    margin = MARGIN + MARGIN_OF_ONE_SHAPE / np.sqrt(len(evidence))
    return AXES[np.argmax(evidence.mean(axis=0) - margin * HANDICAP)]


def _sample_surface(corners: np.ndarray) -> np.ndarray:
    areas = normals_and_areas(corners)[1].cumsum(dtype=np.float64)
    chosen = np.searchsorted(areas, (np.arange(SAMPLES) + 0.5) / SAMPLES * areas[-1])
    mix = np.random.default_rng(0).dirichlet(np.ones(3), SAMPLES).astype(np.float32)
    return np.einsum("nc,ncx->nx", mix, corners[chosen])


def _cues(corners: np.ndarray, surface: np.ndarray) -> tuple[float, float, float]:
    """Signs that +Z is up. Lengths are shares of the bounding box, so proportions don't count."""
    corners, surface = np.ascontiguousarray(corners.T), np.ascontiguousarray(surface.T)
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
