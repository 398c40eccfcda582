"""SHREC's ranked lists, whose length the entrant chooses. No true label comes in here."""

from collections.abc import Iterator

import numpy as np

from vnn_core.errors import VnnError
from vnn_core.metrics.ranking import Distances, distance_rows, nearest
from vnn_core.metrics.truth import Labels, encode

LONGEST_LIST = 1000


def list_lengths(predicted: Labels | None) -> np.ndarray | None:
    """For each shape, the number of shapes that share its predicted class.

    With no predictions it gives None, for which each list is cut by its own distances.
    """
    if predicted is None:
        return None
    _, classes, sizes = np.unique(encode(predicted, {}), return_inverse=True, return_counts=True)
    return np.minimum(sizes[classes], LONGEST_LIST)


def ranked_lists(
    distances: Distances, count: int, lengths: np.ndarray | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each of `count` shapes, the gallery indices in its list, and their distances."""
    if lengths is not None and (len(lengths) != count or np.min(lengths) < 1):
        raise VnnError(f"each of the {count} queries needs a list length of at least 1")
    for query, row in enumerate(distance_rows(distances, count, count)):
        length = _length_by_distance(row) if lengths is None else int(lengths[query])
        found = nearest(row, min(length, count, LONGEST_LIST))
        yield found, row[found]


def _length_by_distance(row: np.ndarray) -> int:
    """Count what is nearer to the closest other shape's distance than to the median distance."""
    finite = row[np.isfinite(row)]
    if len(finite) < 2:
        return 1
    closest_other = float(np.partition(finite, 1)[1])  # the closest of all is the query
    middle = len(finite) // 2
    median = float(np.partition(finite, middle)[middle])
    return int(np.count_nonzero(row <= (closest_other + median) / 2))
