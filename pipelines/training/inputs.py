"""How a training worker gets its batches. It reads the store once, and holds little in memory.

Streaming a shuffled epoch from S3 would cost several requests a shape.
"""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa

from vnn_core.store.parquet import RowRef

COPY_BYTES = 64 << 20  # read from the store at a time, by each thread
THREADS = 4
LIGHT_BYTES = 32 << 10  # of one shape: such features unpack sooner than a thread starts
CODEC = "lz4"  # views are mostly background, and this unpacks faster than the store's zstd

Item = TypeVar("Item")
Result = TypeVar("Result")


class LocalRows:
    """Views or features, copied in the store's own order into a temporary file on this node."""

    def __init__(
        self, read: Callable[[Sequence[RowRef]], np.ndarray], refs: Sequence[RowRef]
    ) -> None:
        self._like = read(refs[:1])[0]
        by_file = sorted(range(len(refs)), key=refs.__getitem__)
        parts = cut(np.array(by_file), max(1, COPY_BYTES // self._like.nbytes))

        def pack(rows: np.ndarray) -> list[bytes]:
            arrays = read([refs[row] for row in rows])
            return [pa.compress(array, CODEC, asbytes=True) for array in arrays]

        self._spans = np.empty((len(refs), 2), np.int64)
        with tempfile.TemporaryFile() as file:
            for rows, packed in zip(parts, _ahead(pack, parts), strict=True):
                for row, data in zip(rows, packed, strict=True):
                    self._spans[row] = file.tell(), file.tell() + file.write(data)
            file.flush()
            self._bytes = np.memmap(file, np.uint8, "r").data

    def batches(self, rows: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        return (map if self._like.nbytes < LIGHT_BYTES else _ahead)(self._batch, rows)

    def _batch(self, rows: np.ndarray) -> np.ndarray:
        like = self._like
        batch = np.empty((len(rows), like.size), like.dtype)
        for target, (start, end) in zip(batch, self._spans[rows], strict=True):
            unpacked = pa.decompress(self._bytes[start:end], like.nbytes, CODEC)
            target[:] = np.frombuffer(unpacked, like.dtype)
        return batch.reshape(-1, *like.shape)


def cut(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, on threads that stay a few items ahead of the caller."""
    with ThreadPoolExecutor(THREADS) as pool:
        started: deque[Future[Result]] = deque()
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > THREADS:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
