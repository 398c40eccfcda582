"""Which pairs are worth the geometric check. Each shape proposes a few, however many there are."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from vnn_core.geometry.probes import BOX_PLAY, BURIED_PLAY, METRE, Probes
from vnn_core.geometry.records import MOST_PLAY

COPY_PARTNERS = 6
RELATIVE_PARTNERS, LOOSE_MOMENTS = 4, 0.15
SKETCH_PARTNERS, COMMON_HASH, MIN_VOTES = 3, 16, 1.2
ROWS_AT_ONCE = 512
_ALL = slice(None)

Pair = tuple[int, int]  # rows, the lower first


def propose_copies(shapes: Probes, rows: np.ndarray) -> set[Pair]:
    """Among these rows: near in moments and size, or in their boxes where faces may be buried."""
    shapes, found = shapes.take(rows), []
    # Sizes count as they are stated, and in the other ways that `size_ratio` allows.
    guesses = [shapes.unit_mm[:, None], np.where(shapes.size_assumed, 1 / METRE, 1)[:, None]]
    for units in [1, *guesses] if shapes.size_assumed.any() != shapes.size_assumed.all() else [1]:
        points = np.hstack([shapes.moments, np.log(shapes.radius_mm[:, None] / units)])
        boxes = np.log(shapes.size_mm / units + 1e-30) / BOX_PLAY
        boxes = np.hstack([boxes, shapes.moments / BURIED_PLAY])
        found.append(_nearest(points, COPY_PARTNERS, 2 * MOST_PLAY))
        if shapes.hides.any():
            found.append(_nearest(boxes, COPY_PARTNERS, 2, askers=shapes.hides))
            found.append(_nearest(boxes, COPY_PARTNERS, 2, among=shapes.hides))
    return _pairs(rows, found)


def propose_relatives(
    moments: np.ndarray, sketches: Sequence[np.ndarray], rows: np.ndarray
) -> set[Pair]:
    """Among these rows: by moments at any size, and by triangles in common."""
    near = _nearest(moments[rows], RELATIVE_PARTNERS, LOOSE_MOMENTS)
    return _pairs(rows, [near, *_by_sketches([sketches[row] for row in rows])])


def _pairs(rows: np.ndarray, found: list[np.ndarray]) -> set[Pair]:
    return {(low, high) for low, high in np.sort(rows[np.vstack(found)]).tolist() if low != high}


def _nearest(
    points: np.ndarray,
    count: int,
    reach: float,
    askers: np.ndarray | slice = _ALL,
    among: np.ndarray | slice = _ALL,
) -> np.ndarray:
    tree, rows = KDTree(points[among]), np.arange(len(points))
    gaps, near = tree.query(points[askers], count + 1, distance_upper_bound=reach, workers=-1)
    asker, place = np.nonzero(np.isfinite(gaps))
    return np.column_stack([rows[askers][asker], rows[among][near[asker, place]]])


def _by_sketches(sketches: list[np.ndarray]) -> list[np.ndarray]:
    """A hash that n shapes have gives each of their pairs 1 / (n - 1) of a vote."""
    owners = np.repeat(np.arange(len(sketches)), [len(sketch) for sketch in sketches])
    _, hashes, counts = np.unique(np.concatenate(sketches), return_inverse=True, return_counts=True)
    rare = (counts[hashes] > 1) & (counts[hashes] <= COMMON_HASH)
    weights = sparse.csr_array(
        ((counts[hashes[rare]] - 1) ** -0.5, (owners[rare], hashes[rare])),
        shape=(len(sketches), len(counts)),
    )
    transposed, found = weights.T.tocsr(), []
    for start in range(0, len(sketches), ROWS_AT_ONCE):
        votes = (weights[start : start + ROWS_AT_ONCE] @ transposed).tocoo()
        pairs = np.column_stack([votes.row + start, votes.col])
        enough = (votes.data >= MIN_VOTES) & (pairs[:, 0] != pairs[:, 1])
        pairs = pairs[enough][np.lexsort((-votes.data[enough], votes.row[enough]))]
        place = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
        found.append(pairs[place < SKETCH_PARTNERS])
    return found
