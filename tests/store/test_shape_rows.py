"""Seeded changes to a listing, against what a catalog's rows must then be."""

import random

import pytest

from vnn_core.catalogs.readers import FolderReader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.catalogs.sources import FolderSource
from vnn_core.location import FileEntry
from vnn_core.store import shape_rows
from vnn_core.store.catalogs import Catalog
from vnn_core.store.columns import texts
from vnn_core.store.held import Held
from vnn_core.store.shapes import Outcome, ShapeUpdate
from vnn_core.store.store import Store


def update(store, records):
    files = {record.id: FileEntry(record.id, 1, "1:1") for record in records}
    source = FolderSource(store.root, files, FolderReader(store.root))
    change = ShapeUpdate(store, Catalog("parts", source.uri), records, source, "recipe", True)
    stale = change.stale(Held(texts(list(files)), texts([])))
    for record in stale:
        change.add({record.id: Outcome("ok", record.paths, None, record.id, record.id, "z")})
    change.save_gains()
    change.save()
    return [record.id for record in stale]


@pytest.mark.parametrize("seed", range(3))
def test_rows_follow_the_listing_in_order_and_only_new_files_are_read(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(shape_rows, "ROWS_PER_FILE", 4)
    store, rng, labels, order = Store.open(tmp_path, create=True), random.Random(seed), {}, []
    for step in range(10):
        new = [f"{rng.random()}" for _ in range(rng.randrange(1, 5))]
        order = [name for name in order if rng.random() > 0.1]
        for name in new:
            order.insert(rng.randrange(len(order) + 1), name)
        if step % 4 == 3:
            rng.shuffle(order)
        labels |= {name: rng.choice(["a", "b", None]) for name in [*new, rng.choice(order)]}
        read = update(store, [ShapeRecord(name, (name,), labels[name]) for name in order])
        items = shape_rows.readable_shapes(store, ["parts"]).to_pylist()
        assert [(row["id"], row["label"]) for row in items] == [(n, labels[n]) for n in order]
        assert sorted(read) == sorted(new)
    assert len(store.shapes.files()) <= len(order) // 2 + 1


def test_files_that_keep_arriving_in_one_place_renumber_no_other(tmp_path):
    store, names = Store.open(tmp_path, create=True), ["a", "z"]
    for count in range(60):
        names.insert(-1, f"b{count:02}")
        update(store, [ShapeRecord(name, (name,)) for name in names])
    assert shape_rows.readable_shapes(store, ["parts"])["id"].to_pylist() == names
    assert max(store.shapes.read()["position"].to_pylist()) == 2
