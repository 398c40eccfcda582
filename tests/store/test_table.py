import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from deltalake import DeltaTable

from vnn_core.errors import VnnError
from vnn_core.store import upkeep
from vnn_core.store.arrays import feature_rows, read_features
from vnn_core.store.releases import current_release, releases, switch
from vnn_core.store.store import MARKER, Store


@pytest.fixture
def store(location):
    return Store.open(location.uri, create=True)


def write_features(store, numbers, part="a"):
    values = np.array(numbers, np.float16)[:, None, None] * np.ones((2, 3), np.float16)
    rows = feature_rows(store, part, [str(number) for number in numbers], values)
    return store.features.write_file(part, [rows])


def stored_keys(store, part="a"):
    return sorted(map(int, store.features.read(part, ["key"])["key"].to_pylist()))


def test_a_file_counts_only_once_committed(store):
    files = write_features(store, [1, 2])
    assert stored_keys(store) == []
    store.features.append(files)
    store.features.append(files)
    assert stored_keys(store) == [1, 2]


def test_keys_are_never_doubled_but_partitions_are_apart(store):
    store.features.append(write_features(store, [1, 2, 3]) + write_features(store, [3, 4]))
    store.features.append(write_features(store, [1, 4]) + write_features(store, [1], part="b"))
    assert stored_keys(store) == [1, 2, 3, 4]
    assert stored_keys(store, "b") == [1]


def test_racing_writers_lose_nothing_and_double_nothing(store):
    def write(seed):
        own, numbers = Store(store.root), random.Random(seed).sample(range(60), 30)
        for start in range(0, 30, 10):
            own.features.append(write_features(own, numbers[start : start + 10]))
        return numbers

    with ThreadPoolExecutor(4) as pool:
        written = {number for numbers in pool.map(write, range(4)) for number in numbers}
    assert stored_keys(store) == sorted(written)


def test_a_table_follows_other_writers_and_one_made_anew(store):
    store.features.append(write_features(store, [1]))
    store.features.replace("b", store.features.read("a"))
    assert store.features.listing() == Store(store.root).features.listing()
    other = Store(store.root)
    other.features.append(write_features(other, [2]))
    assert stored_keys(store) == [1, 2]

    version = store.features.version()
    store.features.folder.delete_folder()
    assert stored_keys(other) == []
    for number in range(version):
        other.features.append(write_features(other, [10 + number]))
    assert (store.features.version(), stored_keys(store)) == (version, [10, 11, 12])


def test_an_unchanged_log_is_not_read_again(store):
    store.features.append(write_features(store, [1]))
    with patch.object(DeltaTable, "__init__", side_effect=AssertionError):
        assert stored_keys(store) == [1]


def test_any_rows_come_back_in_the_order_asked_for(store):
    store.features.append(
        write_features(store, range(150)) + write_features(store, range(150, 300))
    )
    located, generator = Store(store.root).features.locate("a"), random.Random(0)
    for count in (1, 7, 200):
        numbers = generator.choices(range(300), k=count)
        features = read_features(store, [located[str(number)] for number in numbers])
        assert features.shape == (count, 2, 3)
        assert features[:, 0, 0].tolist() == numbers
    locations = store.features.locations("a")
    assert dict(locations) == located
    assert not any(key in locations for key in ("", "1000", "z"))
    assert store.features.locations("none").get("1") is None


@pytest.mark.parametrize("name", ["plain", "a/b=c 100%", "x' OR '1'='1", "椅子", "007", "null"])
def test_replacing_a_partition_leaves_the_others(store, name):
    store.catalogs.replace("other", [{"catalog": "other", "source": "kept"}])
    for source in ("old", "new"):
        store.catalogs.replace(name, [{"catalog": name, "source": source}])
    folder = store.catalogs.folder
    frame = DeltaTable(folder.uri, storage_options=folder.delta_options).to_pandas(
        engine="datafusion"
    )
    assert dict(zip(frame.catalog, frame.source, strict=True)) == {"other": "kept", name: "new"}
    assert [row["source"] for row in store.catalogs.rows(name)] == ["new"]


def test_a_store_works_in_a_folder_with_an_awkward_name(tmp_path):
    store = Store.open(tmp_path / "my störe #1 [v2] 100%+ a%20b", create=True)
    store.features.append(write_features(store, [1]))
    assert stored_keys(store) == [1]
    assert len(list(tmp_path.iterdir())) == 1


def test_only_one_of_two_switches_from_the_same_release_wins(store):
    def switch_to(model, after):
        return switch(store, after, model=model, recipe="r", index="i", shapes=1)

    first = switch_to("a", None)
    assert switch_to("b", first).release == 2
    assert switch_to("c", first) is None
    assert [release.model for release in releases(store)] == ["a", "b"]
    assert current_release(store).model == "b"


def test_compaction_keeps_the_wanted_rows_and_deletes_only_our_files(store):
    for start in range(0, 30, 10):
        store.features.append(write_features(store, range(start, start + 10)))
    write_features(store, [99])  # an orphan
    (store.features.folder / "notes.parquet").write_bytes(b"a user's file")
    assert upkeep.compact(store.features, {str(number) for number in range(1, 30)}) == 3
    assert upkeep.delete_unlisted_files(store.features, cutoff=0) == 0
    assert upkeep.delete_unlisted_files(store.features, cutoff=4e9) == 4
    assert stored_keys(store) == list(range(1, 30))
    names = {file.path for file in store.features.folder.walk() if "/" not in file.path}
    assert names == {"notes.parquet", *store.features.files()}
    assert read_features(store, [store.features.locate("a")["17"]]).max() == 17


def test_a_missing_or_newer_store_is_refused(location):
    with pytest.raises(VnnError, match="is not a store"):
        Store.open(location.uri)
    (location / MARKER).write_bytes(json.dumps({"format_version": 99}).encode())
    with pytest.raises(VnnError, match="format version 99"):
        Store.open(location.uri, create=True)


def test_a_worker_that_cannot_see_the_store_says_so(store):
    sent = pickle.dumps(store)
    (store.root / MARKER).delete()
    with pytest.raises(VnnError, match="worker cannot see the store"):
        pickle.loads(sent)
