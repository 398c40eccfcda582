import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from vnn_core.errors import VnnError
from vnn_core.location import Location


def walk(folder):
    skipped = {}
    entries = Location.parse(folder).walk(on_skip=skipped.__setitem__)
    return sorted(entry.path for entry in entries), skipped


def test_write_list_and_read(location):
    files = {"a.off": b"1", "é +%20#?/椅子.off": b"22", "a.off.bak/empty": b""}
    for path, data in files.items():
        (location / path).write_bytes(data)
    Location(f"{location}-sibling/x").write_bytes(b"")
    entries = {entry.path: entry for entry in location.walk()}
    assert {path: (location / path).read_bytes() for path in entries} == files
    assert (location / "a.off").entry() == entries["a.off"]
    assert entries["é +%20#?/椅子.off"].size == 2
    assert [(location / name).entry() for name in ("a", "a.off.bak", "a.off/x")] == [None] * 3


def test_s3_listing_goes_past_one_page(s3, bucket):
    keys = [f"{number:04}" for number in range(1001)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: s3.put_object(Bucket=bucket.name, Key=key), [*keys, "folder/"]))
    assert [entry.path for entry in bucket.walk()] == keys


def test_a_missing_bucket_is_named(s3):
    with pytest.raises(
        VnnError, match="s3://absent/x: cannot be listed: the bucket does not exist"
    ):
        list(Location.parse("s3://absent/x/").walk())


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "empty"), ("s3://", "bucket"), ("gs://b/x", "only folders"), ("caf\udce9", "UTF-8")],
)
def test_bad_names(text, cause):
    with pytest.raises(VnnError, match=cause):
        Location.parse(text)


def test_links(tmp_path):
    for path in ("root/z/a", "outside/b", "sibling"):
        Location.parse(tmp_path / path).write_bytes(b"")
    links = {
        "root/alias": "root/z",
        "root/z/loop": "root",
        "root/up": ".",
        "root/out": "outside",
        "outside/again": "outside",
        "root/file": "root/z/a",
        "root/broken": "nowhere",
        "root/itself": "root/itself",
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(tmp_path / target)
    paths, skipped = walk(tmp_path / "root")
    assert paths == ["file", "out/b", "z/a"]
    assert skipped.keys() == {"alias", "z/loop", "up", "out/again", "broken", "itself"}
    assert skipped["broken"] == skipped["itself"] == "broken link[s]"


def test_a_folder_that_cannot_be_listed_is_an_error_unless_it_is_left_out(tmp_path, monkeypatch):
    (tmp_path / "locked").mkdir()
    scandir = os.scandir

    def locked(path):  # root can list anything, whatever the permissions
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", locked)
    with pytest.raises(VnnError, match="locked: cannot be listed: Permission denied"):
        walk(tmp_path)
    assert list(Location.parse(tmp_path).walk(enter=lambda path: path != "locked")) == []
    with pytest.raises(VnnError, match="absent: cannot be listed"):
        walk(tmp_path / "absent")
