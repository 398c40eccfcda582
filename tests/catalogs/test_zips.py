"""Zip archives inside a source."""

import os

import pytest

from tests.catalogs.files import fetch_all, meshes, off, pack, summary, write
from tests.catalogs.test_sources import TRIANGLE, gltf
from vnn_core.catalogs import archives, zips
from vnn_core.catalogs.scanning import scan

INNER = pack({"deep/b.gltf": gltf("../b.bin"), "b.bin": TRIANGLE}, "zip")
KIT = {"a.off": off(1), "more.ZIP": INNER, "notes.txt": b"x", "__MACOSX/._a.zip": b"x"}
FILES = {"toys/kit.zip": pack(KIT, "zip"), "loose.off": off(2)}
A, B = "toys/kit.zip!/a.off", "toys/kit.zip!/more.ZIP!/deep/b.gltf"


@pytest.mark.parametrize("form", ["folder", "zip", "tar", "tar.gz"])
def test_their_files_are_shapes_at_any_depth(location, form):
    listing = scan(write(location, FILES, form))
    results = fetch_all(listing)
    assert [record.id for record in listing.records] == ["loose.off", A, B]
    assert (results[A].data, results["loose.off"].data) == (off(1), off(2))
    assert results[B].contents[1] == TRIANGLE
    assert listing.source.uri_of(A).endswith(f"/{A}")


def test_a_manifest_may_name_a_file_in_one(tmp_path):
    rows = f"path\n{B}\ntoys/kit.zip!/gone.off\nbad.zip!/a.off\n".encode()
    write(tmp_path, FILES | {"m.csv": rows, "bad.zip": b"x"})
    results = fetch_all(scan(f"{tmp_path}/m.csv"))
    assert results[B].contents[1] == TRIANGLE
    assert results["toys/kit.zip!/gone.off"] == "the file does not exist"
    assert "damaged" in results["bad.zip!/a.off"]


def test_a_zip_is_a_folder_for_labels(tmp_path):
    write(tmp_path, {f"{name}.zip": pack(meshes("a.off"), "zip") for name in ("cups", "mugs")})
    assert [label for _, label, _ in summary(tmp_path, "folders")] == ["cups", "mugs"]


def test_a_broken_one_is_a_row_and_costs_no_other_file(tmp_path):
    half = pack(KIT | {"more.ZIP": INNER[:-30]}, "zip")
    listing = scan(write(tmp_path, {"cut.zip": INNER[:-30], "empty.zip": b"", "half.zip": half}))
    errors = {record.id: record.error for record in listing.records}
    assert errors.pop("half.zip!/a.off") is None
    assert list(errors) == ["cut.zip", "empty.zip", "half.zip!/more.ZIP"]
    assert all(error.startswith("the archive is truncated") for error in errors.values())


def test_side_files_stay_inside_the_zip_and_the_source(tmp_path):
    kit = pack({"a.gltf": gltf("../a.bin"), "b.bin": TRIANGLE}, "zip")
    write(tmp_path, {"source/kit.zip": kit, "source/a.bin": TRIANGLE, "secret.zip": kit})
    write(tmp_path, {"source/b.gltf": gltf(".link.zip!/b.bin")})
    (tmp_path / "source/.link.zip").symlink_to(tmp_path / "secret.zip")
    results = fetch_all(scan(str(tmp_path / "source")))
    assert "outside the zip" in results["kit.zip!/a.gltf"]
    assert "link that leaves the source" in results["b.gltf"]


def test_the_limits_hold_for_all_the_zips_in_one_together(tmp_path, monkeypatch):
    deep = pack(meshes("a.off"), "zip")
    for _ in range(zips.MAX_DEPTH):
        deep = pack({"z.zip": deep}, "zip")
    small = pack({"a.stl": bytes(60_000)}, "zip")
    wide = pack({f"{number}.zip": small for number in range(40)}, "zip")
    monkeypatch.setattr(archives, "FREE_EXPANSION_BYTES", 100_000)
    first, second = scan(write(tmp_path, {"deep.zip": deep, "wide.zip": wide})).records
    assert "zips within each other" in first.error
    assert (second.id, "expands to over" in second.error) == ("wide.zip", True)


def test_only_a_changed_one_is_opened_again_and_only_its_changed_files_differ(
    tmp_path, monkeypatch
):
    before = scan(write(tmp_path, FILES))
    with monkeypatch.context() as patch:
        patch.delattr(archives, "list_zip")
        assert scan(str(tmp_path), known=before.zips).records == before.records
    write(tmp_path, {"toys/kit.zip": pack(KIT | {"a.off": off(3)}, "zip")})
    os.utime(tmp_path / "toys/kit.zip", (1, 1))
    after = scan(str(tmp_path), known=before.zips)
    assert [before.source.stamp([p]) == after.source.stamp([p]) for p in (A, B)] == [False, True]
