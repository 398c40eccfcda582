import gzip
import io
import json
import os
import pickle
import random
import shutil
import tarfile
import zipfile

import pytest

from tests.catalogs.files import ARCHIVES, fetch_all, meshes, off, pack, png, summary, write
from vnn_core.catalogs import archives
from vnn_core.catalogs.loading import fetch_file
from vnn_core.catalogs.scanning import scan
from vnn_core.errors import Refused, VnnError

FORMS = ["folder", "zip", "tar", "tar.gz"]
FILES = meshes(*(f"é {n % 3}/{n}.off" for n in range(7)))


def gltf(uri):
    """One triangle, whose 36 bytes are in a side file."""
    return json.dumps(
        {
            "asset": {"version": "2.0"},
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
            "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
            "bufferViews": [{"buffer": 0, "byteLength": 36}],
            "buffers": [{"uri": uri, "byteLength": 36}],
        }
    ).encode()


TRIANGLE = b"".join(b"\0\0\x80\x3f" if n in (3, 7) else bytes(4) for n in range(9))


@pytest.mark.parametrize("form", ["folder", *ARCHIVES])
def test_every_form_gives_the_same_files(location, form):
    listing = scan(write(location, FILES, form))
    assert [record.id for record in listing.records] == sorted(FILES)
    assert listing.name == ("data" if form == "folder" else "shapes")
    assert {id: fetched.data for id, fetched in fetch_all(listing).items()} == FILES
    assert listing.source.size("é 1/4.off") == len(FILES["é 1/4.off"])


def test_one_file_is_a_catalog_of_one(location):
    write(location, {"a.gltf": gltf("a.bin"), "a.bin": TRIANGLE, "b.off": off(1)})
    listing = scan(f"{location}/a.gltf")
    [fetched] = fetch_all(listing).values()
    assert (listing.name, fetched.paths) == ("a", ("a.gltf", "a.bin"))
    assert listing.source.stamp(fetched.paths)
    assert fetch_file(f"{location}/a.gltf").content_hash == fetched.content_hash


def test_a_missing_or_empty_source_is_an_error(location):
    with pytest.raises(VnnError, match=r"No such file|nothing is stored"):
        scan(location.uri)
    write(location, {"notes.txt": b"x", "more.tar": b"x"})
    with pytest.raises(VnnError, match=r"no 3D files found.*1 tar archive"):
        scan(location.uri)
    with pytest.raises(VnnError, match="not a source"):
        scan(f"{location}/notes.txt")


@pytest.mark.parametrize("form", FORMS)
def test_a_stamp_follows_each_file(location, form):
    files = {"a.gltf": gltf("a.bin"), "a.bin": TRIANGLE}
    uri = write(location, files, form)
    before = scan(uri)
    first = fetch_all(before)["a.gltf"]
    assert scan(uri).source.stamp(first.paths) == before.source.stamp(first.paths)
    assert before.source.stamp(["a.gltf", "absent.bin"]) != before.source.stamp(["a.gltf"])
    changed = {"a.bin": TRIANGLE[::-1]}
    write(location, changed if form == "folder" else files | changed, form)
    if not location.is_s3:  # two writes can fall within one tick of the clock
        os.utime(f"{uri}/a.bin" if form == "folder" else uri, (1, 1))
    after = scan(uri)
    assert after.source.stamp(first.paths) != before.source.stamp(first.paths)
    assert fetch_all(after)["a.gltf"].content_hash != first.content_hash


@pytest.mark.parametrize("form", FORMS)
def test_side_files(location, form):
    files = {
        "far/café.dat": TRIANGLE,
        "a/b/c/far.gltf": gltf("../../../far/cafe\u0301.dat"),
        "a/b/c/missing.gltf": gltf("none.bin"),
        "a/b/c/escape.gltf": gltf("../../../../secret.bin"),
        "p/models/m.obj": b"v 0 0 0",
        "p/images/wood.png": png(9),
    }
    write(location, {"secret.bin": TRIANGLE})
    results = fetch_all(scan(write(location / "source", files, form)))
    assert results["a/b/c/far.gltf"].paths == ("a/b/c/far.gltf", "far/café.dat")
    assert len(results["a/b/c/far.gltf"].mesh().faces) == 1
    assert results["a/b/c/missing.gltf"] == "side file 'none.bin' is missing"
    assert "outside" in results["a/b/c/escape.gltf"]
    model = results["p/models/m.obj"]
    assert model.side_file("..\\images\\wood.png") == png(9)
    for name in (
        f"{location}/secret.bin",
        "C:\\a.png",
        "http://localhost/a.png",
        "a\0",
        "../../..",
    ):
        with pytest.raises(Refused, match="is not read"):
            model.side_file(name)


@pytest.mark.parametrize("form", FORMS)
def test_an_assembly_gets_the_parts_of_its_parts(tmp_path, form):
    files = {"a/top.stp": b"('sub/leg.STEP')", "a/sub/leg.STEP": b"('foot.stp')"}
    listing = scan(write(tmp_path, files | {"a/sub/foot.stp": b"('../top.stp')"}, form))
    assert b"top" in fetch_all(listing, batch_size=1)["a/top.stp"].side_file("sub/foot.stp")


def test_links_bring_in_meshes_but_no_side_file_from_outside(tmp_path):
    write(tmp_path, {"secret.bin": TRIANGLE, "source/a.gltf": gltf("a.bin")})
    write(tmp_path / "elsewhere", {"b.gltf": gltf("b.bin"), "b.bin": TRIANGLE})
    (tmp_path / "source/a.bin").symlink_to(tmp_path / "secret.bin")
    (tmp_path / "source/linked").symlink_to(tmp_path / "elsewhere")
    results = fetch_all(scan(str(tmp_path / "source")))
    assert "link that leaves the source" in results["a.gltf"]
    assert results["linked/b.gltf"].paths == ("linked/b.gltf", "linked/b.bin")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("._a.off", "system file"), ("no.off", "not exist"), ("q", "folder"), ("q/a.gltf", "outside")],
)
def test_bad_query_files(tmp_path, name, cause):
    write(tmp_path, {"._a.off": off(1), "q/a.gltf": gltf("../a.bin"), "a.bin": TRIANGLE})
    with pytest.raises(Refused, match=cause):
        fetch_file(tmp_path / name)


def test_a_vanished_file_is_refused_but_a_vanished_source_is_an_error(location, request):
    listing = scan(write(location, meshes("a.off", "b.off")))
    location.filesystem.delete_file((location / "a.off").path)
    results = fetch_all(listing)
    assert (results["a.off"], results["b.off"].data) == ("the file does not exist", off(1))
    if location.is_s3:
        s3, bucket = request.getfixturevalue("s3"), location.parent.name
        s3.delete_object(Bucket=bucket, Key="data/b.off")
        s3.delete_object(Bucket=bucket, Key="data/")
        s3.delete_bucket(Bucket=bucket)
    else:
        shutil.rmtree(location.path)
    with pytest.raises(VnnError, match=r"bucket does not exist|not on this machine"):
        fetch_all(listing)


@pytest.mark.parametrize("form", ["zip", "tar", "tar.gz"])
def test_an_archive_replaced_after_listing_is_an_error(tmp_path, form):
    listing = scan(write(tmp_path, FILES, form))
    write(tmp_path, {"new.off": bytes(20_000)} | FILES, form)
    with pytest.raises(VnnError, match="has changed"):
        fetch_all(listing)


@pytest.mark.parametrize("form", ["zip", "tar"])
def test_readers_are_small_and_list_no_archive_again(tmp_path, monkeypatch, form):
    files = {f"{n}.gltf": gltf(f"{n}.bin") for n in range(300)}
    listing = scan(write(tmp_path, files | {f"{n}.bin": TRIANGLE for n in range(300)}, form))
    monkeypatch.delattr(archives, "list_zip")
    monkeypatch.delattr(archives, "list_tar")
    assert {len(fetched.paths) for fetched in fetch_all(listing).values()} == {2}
    [(_, reader)] = listing.source.readers([listing.records[-2:]])
    assert len(pickle.dumps(reader)) < 1000


def test_a_compressed_tar_is_streamed_once_for_batches_in_any_order(tmp_path, monkeypatch):
    listing = scan(write(tmp_path, FILES, "tar.xz"))
    opened, open_tar = [], archives.open_tar
    monkeypatch.setattr(archives, "open_tar", lambda uri: opened.append(uri) or open_tar(uri))
    rng = random.Random(0)
    batches = [rng.sample(listing.records, rng.randrange(4)) for _ in range(20)]
    readers = dict(listing.source.readers(batches))
    assert [readers[i].files for i in range(20)] == [
        {r.id: FILES[r.id] for r in b} for b in batches
    ]
    assert len(opened) == 1


@pytest.mark.parametrize("form", ARCHIVES)
def test_a_cut_archive_never_gives_a_shorter_list(tmp_path, form):
    whole, path = pack(FILES, form), tmp_path / f"cut.{form}"
    sizes = range(0, 1024 * len(FILES) + 1, 256) if form == "tar" else range(0, len(whole), 13)
    for size in sizes:
        path.write_bytes(whole[:size])
        with pytest.raises(VnnError, match="truncated or damaged"):
            scan(str(path))


@pytest.mark.parametrize("form", ["zip", "tar.gz", "tar.bz2", "tar.xz"])
def test_a_damaged_archive_never_gives_other_content(tmp_path, form):
    rng, whole, path = random.Random(1), pack(FILES, form), tmp_path / f"bad.{form}"
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        try:
            results = fetch_all(scan(str(path)))
        except VnnError:
            continue
        assert all(isinstance(r, str) or r.data in FILES.values() for r in results.values())


def test_expansion_limit(tmp_path, monkeypatch):
    header = tarfile.TarInfo("huge.stl")
    header.size = 2 << 30
    (tmp_path / "a.tgz").write_bytes(gzip.compress(header.tobuf()))
    with pytest.raises(VnnError, match="expands to over 200 times"):
        scan(str(tmp_path / "a.tgz"))
    monkeypatch.setattr(archives, "FREE_EXPANSION_BYTES", 1000)
    with pytest.raises(VnnError, match="expands to over 200 times"):
        scan(write(tmp_path, {"a.stl": bytes(1 << 20)}, "zip"))


@pytest.mark.parametrize(
    ("method", "expected"),
    [(zipfile.ZIP_STORED, None), (zipfile.ZIP_BZIP2, None), (zipfile.ZIP_LZMA, "with lzma")],
)
def test_zip_methods(tmp_path, method, expected):
    result = fetch_all(scan(write(tmp_path, {"a.zip": pack(FILES, "zip", method)}) + "/a.zip"))
    assert expected in result["é 0/0.off"] if expected else result["é 0/0.off"].data == off(0)


def test_zip_names_as_other_systems_write_them(tmp_path):
    data = pack(meshes("mac/cafXX.off", "dos\\cafY.off"), "zip")
    (tmp_path / "a.ZIP").write_bytes(
        data.replace(b"cafXX", "café".encode()).replace(b"cafY", "café".encode("cp437"))
    )
    assert [id for id, _, _ in summary(tmp_path / "a.ZIP")] == ["dos/café.off", "mac/café.off"]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_links_in_a_tar_whose_name_hides_its_compression(tmp_path, mode):
    with tarfile.open(tmp_path / "a.tar.gz", mode) as tar:
        info = tarfile.TarInfo("d/a.off")
        info.size = len(off(1))
        tar.addfile(info, io.BytesIO(off(1)))
        for name, kind, target in (
            ("hard.off", tarfile.LNKTYPE, "d/a.off"),
            ("d/soft.off", tarfile.SYMTYPE, "a.off"),
            ("out.off", tarfile.SYMTYPE, "/d/a.off"),
        ):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = kind, target
            tar.addfile(link)
    listing = scan(str(tmp_path / "a.tar.gz"))
    contents = {id: fetched.data for id, fetched in fetch_all(listing).items()}
    assert contents == dict.fromkeys(["d/a.off", "d/soft.off", "hard.off"], off(1))
    assert listing.skipped.total() == 1


@pytest.mark.parametrize("name", ["linked/a.bin", ".hidden/a.bin"])
def test_a_side_file_that_no_listing_shows_is_noticed_when_it_changes(tmp_path, name):
    write(tmp_path, {"a.gltf": gltf(name), "shared/a.bin": TRIANGLE, ".hidden/a.bin": TRIANGLE})
    (tmp_path / "linked").symlink_to("shared")
    paths = fetch_all(listing := scan(str(tmp_path)))["a.gltf"].paths
    before = listing.source.stamp(paths)
    assert scan(str(tmp_path)).source.stamp(paths) == before
    (tmp_path / name).write_bytes(2 * TRIANGLE)
    assert scan(str(tmp_path)).source.stamp(paths) != before


def test_a_compressed_tar_brings_the_parts_that_a_folder_would_find(tmp_path):
    assembly = gzip.compress(b"ISO-10303-21; DOCUMENT_FILE('C:\\\\cad\\\\bolt.stp')")
    files = {"top.step.gz": assembly, "bolt.stp": b"the bolt"}
    fetched = fetch_all(scan(write(tmp_path, files, "tar.gz")), batch_size=1)["top.step.gz"]
    assert fetched.side_file("bolt.stp") == b"the bolt"
