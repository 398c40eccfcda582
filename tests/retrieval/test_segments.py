"""An index that is updated in segments, against one that is built at once."""

import numpy as np
import pyarrow as pa
import pytest

from vnn_core.models.statistics import unit
from vnn_core.retrieval import vectors
from vnn_core.retrieval.segments import SegmentedIndex, update_space
from vnn_core.retrieval.vectors import VectorIndex
from vnn_core.store.store import Store

POINTS = unit(np.random.default_rng(0).normal(size=(4000, 16)))


def items_of(numbers):
    names = [str(number) for number in numbers]
    return pa.table({"catalog": ["c"] * len(names), "id": names, "key": names})


def updated(store, known, numbers, written):
    def vectors_of(rows):
        written.append(len(rows))
        return POINTS[list(map(int, rows["key"].to_pylist()))]

    return update_space(store, known, "key", items_of(numbers), vectors_of)


@pytest.mark.parametrize("seed", range(3))
def test_any_changes_give_the_same_results_for_little_writing(seed, tmp_path):
    store, rng, written = Store.open(tmp_path, create=True), np.random.default_rng(seed), []
    present, known = np.arange(600) < 300, []
    for _ in range(30):
        present ^= rng.random(600) < 0.01
        numbers = rng.permutation(np.flatnonzero(present))
        known = [updated(store, known, numbers, written)]
        index, exact = (
            SegmentedIndex(store, known[0], items_of(numbers)),
            VectorIndex.exact(POINTS[numbers]),
        )
        for allowed in (None, rng.random(len(numbers)) < 0.2):
            found, expected = (one.nearest(POINTS[-3:], 20, allowed) for one in (index, exact))
            assert [rows.tolist() for rows, _ in found] == [rows.tolist() for rows, _ in expected]
        assert np.array_equal(index.vectors(np.arange(len(numbers))), POINTS[numbers])
        assert len(known[0].segments) <= 7
    assert sum(written) < 4 * 300


def test_a_shape_that_left_an_approximate_segment_is_never_found(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 500)
    store, written, numbers = Store.open(tmp_path, create=True), [], np.arange(100, 3010)
    space = updated(store, [updated(store, [], range(3000), written)], numbers, written)
    found = SegmentedIndex(store, space, items_of(numbers)).nearest(POINTS[:3010:10], 5)
    assert written == [3000, 10]
    assert all(len(rows) == 5 and rows.min() >= 0 for rows, _ in found)
    assert [numbers[rows[0]] for rows, _ in found[10:]] == list(range(100, 3010, 10))
