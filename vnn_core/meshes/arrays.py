"""Array helpers for files whose records vary in length and number."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike


class Growing:
    """A flat array that grows in place, where joining blocks would need twice the memory."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._bytes = bytearray()

    def __len__(self) -> int:
        return len(self._bytes) // self._dtype.itemsize

    def extend(self, values: np.ndarray) -> None:
        self._bytes += np.ascontiguousarray(values, self._dtype).data

    def extend_at(self, position: int, values: np.ndarray) -> None:
        """Extends floats from a position, with NaN up to it."""
        self.extend(np.full(position - len(self), np.nan))
        self.extend(values)

    def array(self) -> np.ndarray:
        return np.frombuffer(self._bytes, self._dtype)


def groups(labels: np.ndarray) -> dict[int, np.ndarray]:
    """The rows that have each label, by rising label."""
    order = np.argsort(labels, kind="stable")
    rows = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return {int(labels[some[0]]): some for some in rows if len(some)}


def joined(patches: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Several lists of vertices, each with its triangles, as one."""
    vertices, faces = zip(*patches, strict=True)
    firsts = np.cumsum([0, *map(len, vertices[:-1])], dtype=np.int32)
    faces = tuple(corners + first for corners, first in zip(faces, firsts, strict=True))
    return np.concatenate(vertices), np.concatenate(faces)


def gather(values: np.ndarray, starts: np.ndarray, sizes: np.ndarray, step: int = 1) -> np.ndarray:
    """From each of the rising `starts`, as many values as its size, `step` apart; all joined."""
    if len(starts) > 1 and sizes[0] < len(starts) and (sizes == sizes[0]).all():
        stride = starts[1] - starts[0]
        if (np.diff(starts) == stride).all():  # a table, as in most files: copy it by columns
            table = np.empty((len(starts), sizes[0]), values.dtype)
            for column in range(sizes[0]):
                table[:, column] = values[starts[0] + column * step :: stride][: len(starts)]
            return table.ravel()
    positions = np.repeat(starts - step * (np.cumsum(sizes) - sizes), sizes)
    positions += np.arange(0, step * len(positions), step)
    return values[positions]
