"""The ranking kernel. It holds one block of distances at a time and sorts only what matters."""

from collections.abc import Callable, Iterator

import numpy as np

from vnn_core.errors import VnnError

# Gives a (queries in the slice, gallery) block; smaller is closer.
Distances = Callable[[slice], np.ndarray]

BLOCK_VALUES = 1 << 22


def distance_rows(distances: Distances, queries: int, gallery: int) -> Iterator[np.ndarray]:
    """Each query's checked distances. Blocks are asked for once each, in order."""
    step = max(1, BLOCK_VALUES // max(1, gallery))
    for start in range(0, queries, step):
        stop = min(start + step, queries)
        block = np.asarray(distances(slice(start, stop)))
        if block.shape != (stop - start, gallery):
            raise VnnError(
                f"the distances have shape {block.shape}, the labels need {(stop - start, gallery)}"
            )
        if np.isnan(block.min()):
            row, column = np.argwhere(np.isnan(block))[0]
            raise VnnError(f"the distance in row {start + row}, column {column} is NaN")
        yield from block


def ranking_within(row: np.ndarray, radius: np.number) -> np.ndarray:
    """The gallery indices no farther than `radius`, closest first, ties to the lower index."""
    inside = np.flatnonzero(row <= radius)
    if row.dtype != np.float32:
        return inside[np.argsort(row[inside], kind="stable")]
    # Distance and index share one integer, so numpy's unstable SIMD sort gives the stable order.
    bits = (row[inside] + np.float32(0)).view(np.int32)  # the sum turns -0.0 into 0.0
    bits ^= (bits >> 31) & 0x7FFFFFFF  # negative floats now order as integers do
    keys = bits.astype(np.int64)
    keys <<= 32
    keys |= inside
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys


def nearest(row: np.ndarray, count: int) -> np.ndarray:
    """The first `count` gallery indices of the ranking."""
    return ranking_within(row, np.partition(row, count - 1)[count - 1])[:count]


def hit_ranks(row: np.ndarray, relevant: np.ndarray, without: int | None = None) -> np.ndarray:
    """The ascending ranks, from 1, of the gallery items that the mask `relevant` marks.

    The item `without` is taken out of the ranking. What lies past the last hit is never sorted.
    """
    ranking = ranking_within(row, row[np.flatnonzero(relevant)].max())
    if without is not None:
        ranking = ranking[ranking != without]
    return np.flatnonzero(relevant[ranking]) + 1
