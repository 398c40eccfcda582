"""How a training worker gets its batches. Neither way holds the data set in memory."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from vnn_core.store.arrays import read_features, read_views
from vnn_core.store.parquet import RowRef
from vnn_core.store.store import Store

COPY_ROWS = 1024
SHAPES_PER_READ = 32
READERS = 4


class CachedFeatures:
    """A frozen encoder's features, copied once from the store into a memory-mapped file."""

    sample_size = 1024

    def __init__(self, store: Store, refs: Sequence[RowRef]) -> None:
        shape = len(refs), *read_features(store, refs[:1]).shape[1:]
        with tempfile.TemporaryFile() as file:
            self._features = np.memmap(file, np.float16, "w+", shape=shape)
        by_file = sorted(range(len(refs)), key=refs.__getitem__)
        for start in range(0, len(refs), COPY_ROWS):
            rows = by_file[start : start + COPY_ROWS]
            self._features[rows] = read_features(store, [refs[row] for row in rows])

    def batches(self, rows: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        return (np.asarray(self._features[batch]) for batch in rows)


class StreamedViews:
    """uint8 views, fetched ahead by Ray Data in the order asked for."""

    sample_size = 32

    def __init__(self, store: Store, refs: Sequence[RowRef]) -> None:
        self._store, self._refs = store, refs

    def batches(self, rows: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """All batches but the last must be of one size."""
        import ray.data

        from vnn.pipelines.runtime.actors import quiet_ray_data

        if not rows:
            return
        quiet_ray_data().execution_options.preserve_order = True
        refs = [self._refs[row]._asdict() for row in np.concatenate(rows)]
        dataset = ray.data.from_items(refs, override_num_blocks=-(-len(refs) // SHAPES_PER_READ))
        # Readers reserve no CPU, because the training workers may hold them all.
        views = dataset.map_batches(
            _fetch, fn_args=(self._store,), num_cpus=0, compute=ray.data.TaskPoolStrategy(READERS)
        )
        for batch in views.iter_batches(batch_size=len(rows[0])):
            yield batch["views"]


def _fetch(batch: Mapping[str, Any], store: Store) -> dict[str, np.ndarray]:
    refs = map(RowRef, batch["file"], batch["row"].tolist())
    return {"views": read_views(store, list(refs))}
