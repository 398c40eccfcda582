import numpy as np

from vnn_core.store.arrays import read_views
from vnn_core.store.parquet import RowRef
from vnn_core.store.store import Store


def write_views(store, views):
    rows = [{"key": str(i), "shape": v.shape, "pixels": v.tobytes()} for i, v in enumerate(views)]
    [file] = store.views.write_file("recipe", [store.views.to_arrow(rows)])
    return [RowRef(file.name, row) for row in range(len(views))]


def test_chosen_views_come_in_the_order_asked_for(location):
    store = Store.open(location.uri, create=True)
    views = np.random.default_rng(0).integers(0, 255, (12, 5, 4, 4), np.uint8)
    refs = write_views(store, views[:7]) + write_views(store, views[7:])
    asked = [11, 0, 6, 6, 7, 2]
    for chosen in (None, [3, 1], [4, 3, 2, 1, 0]):
        found = read_views(store, [refs[row] for row in asked], chosen)
        np.testing.assert_array_equal(found, views[asked][:, chosen or slice(None)])


def test_grey_rows_among_colour_rows_come_as_colour(tmp_path):
    store, rng = Store.open(tmp_path, create=True), np.random.default_rng(0)
    grey, colour = (rng.integers(0, 255, (5, 3, 3, *axis), np.uint8) for axis in ((), (3,)))
    refs = write_views(store, [grey, colour, grey]) + write_views(store, [colour])
    expected = np.stack([np.stack([grey] * 3, axis=3), colour] * 2)
    np.testing.assert_array_equal(read_views(store, refs, [4, 1]), expected[:, [4, 1]])
    np.testing.assert_array_equal(read_views(store, refs[::2]), [grey, grey])


def test_a_few_views_of_more_pixels_than_an_arrow_array_holds(tmp_path):
    store = Store.open(tmp_path, create=True)
    views = np.arange(80, dtype=np.uint8).repeat(224 * 224).reshape(1, 80, 224, 224)
    refs = write_views(store, views) * 600
    assert len(refs) * views.nbytes > 2**31
    found = read_views(store, refs, [61])
    assert (found.shape, found.min(), found.max()) == ((600, 1, 224, 224), 61, 61)
