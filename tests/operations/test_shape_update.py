"""Two jobs that update one catalog, interleaved step by step."""

from vnn_core.catalogs.scanning import scan
from vnn_core.store.catalogs import Catalog
from vnn_core.store.columns import texts
from vnn_core.store.held import Held
from vnn_core.store.shapes import Outcome, ShapeUpdate
from vnn_core.store.store import Store


def start(store, source):
    listing = scan(source.uri)
    entry = Catalog("parts", listing.source.uri)
    return ShapeUpdate(store, entry, listing.records, listing.source, "recipe", False)


def read(update, *names):
    update.add({name: Outcome("ok", (name,), None, name, name, "z") for name in names})
    update.save()


def test_a_slower_job_keeps_what_a_faster_one_has_committed(location):
    source, store = location / "parts", Store.open((location / "store").uri, create=True)
    for name in "abc":
        (source / f"{name}.off").write_bytes(b"OFF")
    slow = start(store, source)
    (source / "late.off").write_bytes(b"OFF")
    read(start(store, source), "late.off", "c.off", "b.off")
    read(slow, "a.off", "b.off")
    assert store.shapes.read()["id"].to_pylist() == ["a.off", "b.off", "c.off", "late.off"]

    keys, version = set(store.shapes.read()["key"].to_pylist()), store.shapes.version()
    again = start(store, source)
    again.save()
    assert (again.stale(Held(texts(list(keys)), texts([]))), store.shapes.version()) == (
        [],
        version,
    )

    (source / "b.off").delete()
    start(store, source).save()
    slow.save()
    assert store.shapes.read()["id"].to_pylist() == ["a.off", "c.off", "late.off"]
