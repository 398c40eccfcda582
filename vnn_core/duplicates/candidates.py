"""Which pairs are worth the geometric check. Each shape proposes a few, however many there are."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

NEAREST, NEAR_MOMENTS = 3, 0.04
SHORTLIST, LOOSE_MOMENTS, LIKE_VIEWS = 16, 0.15, 0.95
SKETCH_PARTNERS, COMMON_HASH, MIN_VOTES = 3, 16, 1.2
ROWS_AT_ONCE = 512

Pair = tuple[int, int]  # rows, the lower first


@dataclass(frozen=True)
class Summaries:
    """One row for each shape."""

    moments: np.ndarray
    sketches: list[np.ndarray]
    descriptors: np.ndarray  # unit vectors, or zeros for a shape that has none yet


def propose(shapes: Summaries, rows: np.ndarray) -> set[Pair]:
    """Among these rows: by moments, by descriptors, and by triangles in common."""
    if len(rows) < 2:
        return set()
    found = [*_by_likeness(shapes, rows), *_by_sketches([shapes.sketches[row] for row in rows])]
    return {(low, high) for low, high in np.sort(rows[np.vstack(found)]).tolist() if low != high}


def _by_likeness(shapes: Summaries, rows: np.ndarray) -> list[np.ndarray]:
    moments, found = shapes.moments[rows], []
    tree = KDTree(moments)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        own = np.arange(start, min(start + ROWS_AT_ONCE, len(rows)))[:, None]
        gaps, near = tree.query(moments[own[:, 0]], SHORTLIST, distance_upper_bound=LOOSE_MOMENTS)
        near = np.where(np.isfinite(gaps), near, own)
        vectors = shapes.descriptors[rows[near]], shapes.descriptors[rows[own]]
        likeness = (vectors[0] @ vectors[1].mT)[..., 0] * (near != own)
        chosen = (gaps < NEAR_MOMENTS) & (np.arange(SHORTLIST) <= NEAREST)
        chosen |= likeness >= likeness.max(1, keepdims=True).clip(LIKE_VIEWS)
        found.append(np.stack(np.broadcast_arrays(own, near), axis=-1)[chosen])
    return found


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
