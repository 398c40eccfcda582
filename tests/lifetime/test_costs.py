"""A change writes what it changes. benchmarks/nightly.py measures the time."""

import pytest

import vnn
from tests.lifetime.helpers import TINY, searchable, sizes, write_manifest, write_shapes
from vnn_core.policy import retention
from vnn_core.store import shape_rows

pytestmark = pytest.mark.usefixtures("cluster")


def new_files(folder, before, pattern):
    return {
        file: size
        for file, size in sizes(folder).items()
        if file not in before and file.match(pattern)
    }


def test_one_change_writes_one_small_file_of_shapes_and_at_most_one_vector(tmp_path, monkeypatch):
    monkeypatch.setattr(shape_rows, "ROWS_PER_FILE", 4)
    source, folder = tmp_path / "shapes", tmp_path / "store"
    write_shapes(source, range(25))
    *rows, last = [[file, "a"] for file in sorted(source.glob("*/*.off"))]
    vnn.embed(write_manifest(tmp_path / "list.csv", rows), str(folder), **TINY)
    [whole] = new_files(folder, {}, "*.faiss").values()

    def night():
        before = sizes(folder)
        write_manifest(tmp_path / "list.csv", rows)
        vnn.nightly(str(folder))
        assert [item["uri"] for item in searchable(folder).values()] == [str(r[0]) for r in rows]
        written = new_files(folder, before, "shapes/*.parquet")
        return len(written), sum(new_files(folder, before, "*.faiss").values())

    rows[5][1] = "b"
    assert night() == (1, 0)
    rows.insert(3, last)
    files, vectors = night()
    assert files == 1
    assert 0 < vectors < whole / 20
    del rows[10]
    assert night() == (1, 0)
    assert night() == (0, 0)


def test_superseded_indexes_go_by_themselves(plain, tmp_path, monkeypatch):
    source, store = plain
    monkeypatch.setattr(retention.time, "time", lambda now=retention.time.time: now() + 2 * 86400)
    for number in range(24, 28):
        vnn.embed(write_shapes(source, [number]), store)
    manifest = vnn.Searcher(store).index.manifest
    kept = {
        str(file.relative_to(tmp_path / "store/indexes"))
        for file in sizes(tmp_path / "store/indexes")
    }
    assert kept == {f"{manifest.name}/manifest.json", *(blob.path for blob in manifest.blobs)}
    assert len(manifest.spaces["search"].segments) <= 3
