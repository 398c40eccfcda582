import os
from collections import Counter

import numpy as np
import pytest

from tests.catalogs.files import fetch_all, meshes, off, png, summary, views, write
from vnn_core.catalogs.scanning import scan
from vnn_core.errors import Refused, VnnError
from vnn_core.meshes.formats import MAX_FILE_BYTES

CLA = b"PSB 1\r\n3 4\r\n\r\nanimal 0 0\r\ndog animal 3\r\n120\r\n7\r\n8\r\nant animal 1\r\n0\r\n"


@pytest.fixture(params=[("folder", ""), ("folder", "a/b/"), ("zip", "get/"), ("tar.gz", "get/")])
def downloaded(request, tmp_path):
    """Scans files as they are, in a wrapping folder, and in archives."""
    form, wrapper = request.param

    def scan_files(files, labels="auto"):
        listing = scan(write(tmp_path, {wrapper + p: d for p, d in files.items()}, form), labels)
        return listing, [(r.id.removeprefix(wrapper), r.label, r.split) for r in listing.records]

    return scan_files


def test_modelnet(downloaded):
    files = meshes("bed/train/1.off", "bed/Test/2.OFF", "train/test/3.off", "bed/4.off", "5.off")
    litter = {"__MACOSX/bed/train/._1.off": b"", "bed/.DS_Store": b"", "README.txt": b""}
    listing, rows = downloaded(files | litter)
    assert "ModelNet" in listing.layout
    assert "2 outside" in listing.layout
    assert rows == [
        ("5.off", None, None),
        ("bed/4.off", "bed", None),
        ("bed/Test/2.OFF", "bed", "test"),
        ("bed/train/1.off", "bed", "train"),
        ("train/test/3.off", "train", "test"),
    ]
    assert listing.skipped.total() == 3


def test_split_then_class(downloaded):
    _, rows = downloaded(meshes("test/a/1.off", "test/b/2.off", "train/a/3.off", "train/b/4.off"))
    assert [row[1:] for row in rows] == [(c, s) for s in ("test", "train") for c in "ab"]


def test_splits_of_one_folder_per_model_give_no_labels(tmp_path):
    rows = summary(write(tmp_path, meshes("test/p1/m.off", "train/p2/m.off", "train/p3/m.off")))
    assert [row[1:] for row in rows] == [(None, "test"), (None, "train"), (None, "train")]


@pytest.mark.parametrize(
    "paths",
    [
        ["acme/1.off", "acme/2.off", "zenith/3.off"],
        ["toys/train/1.off", "toys/train/2.off", "toys/car/3.off"],
        ["train/steam/1.off", "train/diesel/2.off", "car/old/3.off"],
        ["a/test/1.off", "b/test/2.off", "a/final/3.off", "b/4.off", "c/5.off"],
    ],
)
def test_other_folders_are_not_labels(downloaded, paths):
    assert {row[1:] for row in downloaded(meshes(*paths))[1]} == {(None, None)}


def test_folders_are_labels_on_request(downloaded):
    _, rows = downloaded(meshes("car/p/1.off", "cafe\u0301/2.off", "train/3.off"), "folders")
    assert [row[1:] for row in rows] == [("café", None), ("car", None), ("train", None)]


def test_folders_below_splits_are_labels_on_request(downloaded):
    _, rows = downloaded(meshes("test/a/1.off", "train/b/2.off"), "folders")
    assert [row[1:] for row in rows] == [("a", "test"), ("b", "train")]


def test_no_labels_on_request_keeps_the_splits(tmp_path):
    rows = summary(write(tmp_path, meshes("a/test/1.off", "b/train/2.off")), "none")
    assert [row[1:] for row in rows] == [(None, "test"), (None, "train")]


def test_psb_keeps_the_order_of_the_base_classification(downloaded):
    files = meshes(*(f"db/{i // 100}/m{i}/m{i}.off" for i in (0, 5, 7, 9, 120)))
    files["db/0/m0/m0_thumb.jpg"] = png(0)
    files["classification/v1/base/train.cla"] = CLA
    files["classification/v1/base/test.cla"] = b"PSB 1 1 1 cat 0 1 9"
    files["classification/v1/coarse1/coarse1Train.cla"] = b"PSB 1 1 1 beast 0 1 120"
    listing, rows = downloaded(files)
    assert rows == [
        ("db/1/m120/m120.off", "dog", "train"),
        ("db/0/m7/m7.off", "dog", "train"),
        ("db/0/m0/m0.off", "ant", "train"),
        ("db/0/m9/m9.off", "cat", "test"),
        ("db/0/m5/m5.off", None, None),
    ]
    assert listing.skipped["listed in the .cla but absent"] == 1


@pytest.mark.parametrize(
    ("cla", "cause"),
    [
        (CLA[:-3], "declares 4 models but lists 3"),
        (CLA.replace(b"animal 3", b"animal 2"), "name, parent and size"),
        (CLA.replace(b"1\r\n0", b"1\r\n7"), "classified twice"),
        (b"", "starts with 'PSB 1'"),
    ],
)
def test_a_broken_cla_is_an_error(tmp_path, cla, cause):
    with pytest.raises(VnnError, match=cause):
        scan(write(tmp_path, meshes("m7.off") | {"train.cla": cla}))


def test_shrec_2017(downloaded):
    files = meshes("test_normal/000002.obj", "train_normal/000010.obj", "test_perturbed/000002.obj")
    files["all.csv"] = (
        b"id,synsetId,subSynsetId,modelId,split\n000010,02691156,02690373,abc,train\n"
        b"000003,02691156,02691156,def,val\n2,4379243,4379243,fed,test\n"
    )
    listing, _ = downloaded(files)
    assert [(r.id, r.label, r.sub_label, r.split) for r in listing.records] == [
        ("000010", "02691156", "02690373", "train"),
        ("000002", "04379243", "04379243", "test"),
    ]
    assert listing.records[1].paths[0].endswith("test_normal/000002.obj")
    assert listing.skipped.total() == 2


def test_shrec_headings_may_be_retyped(tmp_path):
    table = b"Id,Synset Id,Sub Synset Id,Model Id,Split\n2,4379243,4379243,fed,test\n"
    [record] = scan(write(tmp_path, meshes("000002.obj") | {"all.csv": table})).records
    assert (record.label, record.split) == ("04379243", "test")


def test_shrec_2016_perturbed_without_test_labels(downloaded):
    files = meshes(
        *(f"{s}_perturbed/model_00000{i}.obj" for i, s in enumerate(["val", "train", "test"]))
    )
    files["train.csv"] = b"id,synsetId,subSynsetId\n000001,03001627,03002096\n"
    files["val.csv"] = b"id,synsetId,subSynsetId\n000000,04379243,04379243\n"
    listing, rows = downloaded(files)
    assert "perturbed" in listing.layout
    assert rows == [
        ("000001", "03001627", "train"),
        ("000000", "04379243", "val"),
        ("000002", None, "test"),
    ]


def test_shapenet_in_its_own_folders(downloaded):
    model = "{}/1a04e3/models/model_normalized.{}"
    files = meshes(*(model.format(s, "obj") for s in ("02691156", "04379243")))
    files[model.format("02691156", "solid.binvox")] = b""
    files["all.csv"] = b"id,synsetId,subSynsetId,modelId,split\n000009,04379243,04379243,1a04e3,val"
    assert downloaded(files)[1] == [
        ("000009", "04379243", "val"),
        (model.format("02691156", "obj"), "02691156", None),
    ]


def test_numbered_files_beside_another_csv_are_plain(tmp_path):
    source = write(tmp_path, meshes("000001.obj") | {"all.csv": b"id,prix \xe9\n1,9\n"})
    assert summary(source) == [("000001.obj", None, None)]


def test_mvcnn_views(downloaded):
    files = views("bed/train/bed_0001") | views("cup/test/cup_0002", pattern="{}_v{:03}.PNG")
    files |= views("cup/test/cup_0003", [1, 2, *range(4, 12)])
    listing, rows = downloaded(files)
    assert rows[:2] == [
        ("bed/train/bed_0001", "bed", "train"),
        ("cup/test/cup_0002", "cup", "test"),
    ]
    assert all(record.is_views for record in listing.records)
    results = fetch_all(listing)
    bed, cup, incomplete = (results[record.id] for record in listing.records)
    assert incomplete == "incomplete set of views: no view 3, 12"
    assert bed.content_hash == cup.content_hash
    assert bed.views((12, 8, 8))[:, 4, 4].tolist() == list(range(10, 130, 10))


def test_mi3dor_views(downloaded):
    files = views("night_stand_test_0001/night_stand_test_0001")
    assert downloaded(files)[1] == [("night_stand_test_0001", "night_stand", "test")]


def test_views_are_ordered_by_number_and_resized_without_stretching(tmp_path):
    files = {f"a_{n}.png": png(10 * n, (64, 32)) for n in range(12)}
    fetched = fetch_all(scan(write(tmp_path, files)))["a"]
    colour = fetched.views((12, 32, 32, 3))
    assert colour.dtype == np.uint8
    assert colour[:, 16, 16, 2].tolist() == list(range(0, 120, 10))
    rows, columns = np.nonzero(colour[0, ..., 0] < 128)
    assert (np.ptp(rows) + 1, np.ptp(columns) + 1) == (8, 16)
    with pytest.raises(Refused, match="12 views, but the model takes 20"):
        fetched.views((20, 32, 32))


def test_bad_views_are_refused(tmp_path):
    files = views("one") | {"one_005.png": png(255)} | views("bad") | {"bad_002.png": b""}
    results = fetch_all(scan(write(tmp_path, files | dict.fromkeys(views("all"), png(255)))))
    assert (results["one"].views((12, 8, 8))[4] == 255).all()
    with pytest.raises(Refused, match=r"bad_002\.png: empty file"):
        results["bad"].views((12, 8, 8))
    with pytest.raises(Refused, match="every view is blank"):
        results["all"].views((12, 8, 8))


@pytest.mark.parametrize("folder", ["sofa", "sofa/textures"])
def test_textures_are_not_views(tmp_path, folder):
    files = meshes("sofa/sofa.obj") | views(f"{folder}/wood") | views(f"{folder}/cloth")
    listing = scan(write(tmp_path, files))
    assert [record.id for record in listing.records] == ["sofa/sofa.obj"]
    assert listing.skipped_in_words == [("images that are not views", 24)]


def test_what_cannot_be_read_is_a_row_with_its_cause(tmp_path):
    write(tmp_path, {"a.blend": b"BLENDER", "big.stl": b"", "ok 椅子.Off": off(1)})
    os.truncate(tmp_path / "big.stl", MAX_FILE_BYTES + 1)
    (tmp_path / "gone.obj").symlink_to("nowhere")
    errors = [record.error for record in scan(str(tmp_path)).records]
    assert "unsupported format: Blender" in errors[0]
    assert "too large" in errors[1]
    assert "link to a file that does not exist" in errors[2]
    assert errors[3] is None


def test_a_name_that_is_not_utf8_is_a_row_that_can_be_stored(tmp_path):
    try:
        (tmp_path / os.fsdecode(b"caf\xe9.off")).write_bytes(off(1))
    except (OSError, UnicodeError):
        pytest.skip("this file system takes no such name")
    [record] = scan(str(tmp_path)).records
    assert (record.id, record.paths) == ("caf\\xe9.off", ("caf\\xe9.off",))
    assert "not valid UTF-8" in record.error


def test_real_benchmarks(real_data):
    modelnet = scan(str(real_data / "modelnet10")).records
    assert Counter(record.split for record in modelnet) == {"train": 3928, "test": 899}
    assert len({record.label for record in modelnet}) == 10
    psb = summary(real_data / "psb-train")
    assert (len(psb), len({label for _, label, _ in psb})) == (904, 90)
    assert psb[0] == ("db/12/m1298/m1298.off", "F117", "train")
