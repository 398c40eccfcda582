import io
import json
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.catalogs.files import fetch_all, meshes, off, summary, write
from vnn_core.catalogs import manifests
from vnn_core.catalogs.scanning import scan, scan_photos
from vnn_core.errors import VnnError

FILES = meshes("z/b, big.off", "a/café.off")
ROWS = [
    {"path": "z/b, big.off", "id": "007", "label": "arm chair", "sub_label": "low", "up": "-y"},
    {"path": "a/café.off", "id": "2", "label": None, "split": "test"},
]
EXPECTED = [("007", "arm chair", "low", None, "-y"), ("2", None, None, "test", None)]
HEADER = "path,id,label,sub_label,split,up\n"
BODY = '"z/b, big.off",007,arm chair,low,,-y\na/café.off,2,,,test,\n'
CSV = HEADER + BODY


def parquet(rows):
    columns = {name: [row.get(name) for row in rows] for row in rows for name in row}
    pq.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def scan_manifest(where, content, name="m.csv"):
    data = content.encode() if isinstance(content, str) else content
    return scan(f"{write(where, FILES | {name: data})}/{name}")


def fields(listing):
    return [(r.id, r.label, r.sub_label, r.split, r.up) for r in listing.records]


@pytest.mark.parametrize(
    ("name", "content"),
    [("m.csv", CSV), ("m.jsonl", json_lines(ROWS)), ("m.PARQUET", parquet(ROWS))],
    ids=["csv", "jsonl", "parquet"],
)
def test_formats(location, name, content):
    listing = scan_manifest(location, content, name)
    assert (listing.name, fields(listing)) == ("m", EXPECTED)
    results = fetch_all(listing)
    assert (results["007"].data, results["2"].data) == (off(0), off(1))
    assert listing.source.stamp(results["2"].paths)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        "sep=;\n" + CSV.replace(",", ";").replace("b; big", "b, big"),
        CSV.replace(",", "\t").replace("b\t big", "b, big"),
        "Our catalog,,\n\n" + CSV + ",,,,,\n\nTotal: 2\n",
        "File Path, ID ,Label,Sub-label,SPLIT,Up axis\n" + BODY,
        HEADER + BODY.replace("\n", ",\n"),
        CSV.replace("test,", " Test ").replace("-y", "-Y").replace("2,,", "2,N/A,"),
        CSV.replace("arm chair", "arm\u00a0 chair"),
        CSV.replace("a/café", ".\\a\\cafe\u0301"),
        CSV + CSV,
        CSV + ",9,product without a model,,,\n",
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    listing = scan_manifest(tmp_path, text)
    assert fields(listing) == EXPECTED
    assert fetch_all(listing)["2"].data == off(1)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.csv", CSV.encode("cp1252"), "line 3 is not UTF-8"),
        ("m.csv", CSV.encode("utf-16"), "not UTF-8"),
        ("m.csv", BODY, "no column is called 'path'"),
        ("m.csv", HEADER, "no 3D files"),
        ("m.csv", "path,label,Label\n", "two columns give the label"),
        ("m.csv", "path,label\na.off,x\nb.off,round, low\n", "line 3 has 3 values"),
        ("m.csv", "path,label,id\na.off,round, low,\nb.off,x,\n", "line 2 has 4 values"),
        ("m.csv", 'path,label\na.off,"x\nb.off,y\n', "line 2: a quote"),
        ("m.csv", 'path,label\na.off,"x\nb.off,y"\n', "line 2: the label .* line break"),
        ("m.csv", CSV.replace("test", "holdout"), "line 3: the split is 'holdout'"),
        ("m.csv", CSV.replace("-y", "top"), "line 2: the up is 'top'"),
        ("m.csv", CSV.replace(",2,", ",007,"), "line 2 and line 3 differ"),
        ("m.csv", CSV.replace("2,,", "2,Arm chair.,"), "spell one class one way"),
        ("m.csv", CSV.replace("007", "4.00638E+12"), "rounded the id"),
        ("m.csv", "path,unit\na.off,pcs\n", "line 2: the unit is 'pcs'"),
        ("m.xlsx", CSV, "not a readable Excel workbook"),
        ("m.jsonl", json_lines(ROWS)[:-9], "line 2: not one JSON object"),
        ("m.jsonl", json.dumps(ROWS), "line 1: not one JSON object"),
        ("m.jsonl", '{"path": "a.off", "label": ["x", "y"]}', "label must be one text"),
        ("m.jsonl", '{"path": "a.off", "path": "b.off"}', "two columns give the path"),
        ("m.parquet", parquet(ROWS)[:-9], "not a readable Parquet file"),
        ("m.parquet", parquet([{"file": "a.off"}]), "found 'file'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_ambiguous_is_named(tmp_path, name, content, cause):
    with pytest.raises(VnnError, match=cause):
        scan_manifest(tmp_path, content, name)


def test_numbers_as_pandas_writes_them(tmp_path):
    rows = [
        {"path": "a.off", "id": 0, "label": 0.0},
        {"path": "b.off", "id": 1, "label": float("nan")},
    ]
    for name, content in (("m.jsonl", json_lines(rows)), ("m.parquet", parquet(rows))):
        assert [row[:2] for row in fields(scan_manifest(tmp_path, content, name))] == [
            ("0", "0"),
            ("1", None),
        ]


def test_other_columns_are_attributes_and_are_named(tmp_path):
    text = (
        'path,lable,Note,Note,Units\na.off,x,"two\nlines",\'=1,Inches\na.off,y,,,in\nTotal,,2,,\n'
    )
    listing = scan_manifest(tmp_path, text)
    assert "attributes: Note, Note (2), lable" in listing.layout
    [record] = listing.records
    assert record.unit == "in"
    assert dict(record.attributes) == {"lable": "x; y", "Note": "two\nlines", "Note (2)": "=1"}


def test_the_guesses_of_vnn_tag_are_no_attributes(tmp_path):
    tagged = scan_manifest(tmp_path, "path,confidence,best_guess,wood\na.off,0.2,sofa,oak\n")
    assert tagged.records[0].attributes == (("wood", "oak"),)
    own = scan_manifest(tmp_path, "path,confidence\na.off,high\n")
    assert own.records[0].attributes == (("confidence", "high"),)


def test_an_attribute_may_be_any_value(tmp_path):
    row = {"path": "a.off", "tags": ["oak", "old"], "box": {"kg": 2.0}, "none": None}
    vectors = {"embedding": [0.5, 0.25], "picture": b"\xff"}
    for name, content in ("m.jsonl", json_lines([row])), ("m.parquet", parquet([row | vectors])):
        [record] = scan_manifest(tmp_path, content, name).records
        assert dict(record.attributes) == {"tags": "oak, old", "box": "kg: 2"}


def test_a_workbook_gives_its_cells_as_they_show(tmp_path):
    cells = [
        ("007", "@", "007"),
        (17, "00000", "00017"),
        (120034, r"000\-0000", "012-0034"),
        (4006381333931, "General", "4006381333931"),
        (10.2, "0.00", "10.20"),
        (0.1 + 0.2, "General", "0.3"),
        (1.234, "0.0", "1.234"),
        (datetime(2024, 3, 1), "d-mmm", "2024-03-01"),
    ]
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in ["Our parts"], [], [None, "ID", "Path", "Supplier"]:
        sheet.append(row)
    for value, pattern, _ in cells:
        sheet.append([None, value, "a/café.off", "Müller"])
        sheet.cell(sheet.max_row, 2).number_format = pattern
    book.save(file := io.BytesIO())
    records = scan_manifest(tmp_path, file.getvalue(), "m.xlsx").records
    assert [record.id for record in records] == [shown for *_, shown in cells]
    assert {(r.attributes, r.error) for r in records} == {((("Supplier", "Müller"),), None)}


def test_a_bad_path_costs_its_row(location):
    paths = ["gone.off", "http://localhost/a.off", "notes.txt", "a/café.off/x.off", "a/café.off"]
    listing = scan_manifest(location, "\n".join(["path", *paths]))
    assert [record.id for record in listing.records] == paths
    assert [record.error for record in listing.records] == [
        "the file does not exist",
        "only paths and s3:// URIs are read",
        "not a 3D file, by its name",
        "the file does not exist",
        None,
    ]


@pytest.mark.parametrize("most_lookups", [0, 200])
def test_files_elsewhere(tmp_path, bucket, monkeypatch, most_lookups):
    monkeypatch.setattr(manifests, "_MOST_S3_LOOKUPS", most_lookups)
    write(tmp_path, meshes("x/a.off", "x/b.off", "x/a.png", "secret.png"))
    write(bucket, {"p/c.off": off(2)})
    text = f"id,path\na,../x/a.off\nb,{tmp_path}/x/b.off\nc,{bucket}/p/c.off\nd,{bucket}/q/d.off\n"
    results = fetch_all(scan_manifest(tmp_path / "lists", text))
    assert [results[id].data for id in "abc"] == [off(0), off(1), off(2)]
    assert results["d"] == "the file does not exist"
    assert results["a"].side_file("a.png") == off(2)
    with pytest.raises(VnnError, match="outside the source"):
        results["a"].side_file("../secret.png")
    assert (
        fetch_all(scan_manifest(bucket, text))["b"] == "a manifest on S3 can only name files on S3"
    )


def test_label_options(tmp_path):
    uri = scan_manifest(tmp_path, CSV).source.uri
    assert summary(uri, "folders") == [("007", "z", None), ("2", "a", "test")]
    assert summary(uri, "none") == [("007", None, None), ("2", None, "test")]


def test_a_manifest_of_photos_takes_photos_and_no_meshes(tmp_path):
    for name in ("a.jpg", "b.off"):
        (tmp_path / name).write_bytes(b"x")
    (manifest := tmp_path / "photos.csv").write_text("path,label\na.jpg,chair\nb.off,chair")
    errors = [record.error for record in scan_photos(str(manifest)).records]
    assert errors == [None, "not a photo, by its name"]
