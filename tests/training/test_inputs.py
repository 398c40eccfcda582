import numpy as np
import pytest

from vnn.pipelines.training import inputs
from vnn_core.store.parquet import RowRef


@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
def test_a_worker_reads_the_store_once_and_in_its_order(dtype, monkeypatch):
    random = np.random.default_rng(0)
    stored = random.integers(0, 255, (40, 3, 5)).astype(dtype)
    monkeypatch.setattr(inputs, "COPY_BYTES", 4 * stored[0].nbytes)
    order, reads = random.permutation(40), []

    def read(refs):
        reads.append([ref.row for ref in refs])
        return stored[[ref.row for ref in refs]]

    local = inputs.LocalRows(read, [RowRef("file", row) for row in order])
    for _ in range(2):
        batches = inputs.cut(random.permutation(40), 3)
        for rows, batch in zip(batches, local.batches(batches), strict=True):
            np.testing.assert_array_equal(batch, stored[order[rows]], strict=True)
    assert sorted(reads[1:]) == np.arange(40).reshape(10, 4).tolist()
