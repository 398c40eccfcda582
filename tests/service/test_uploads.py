"""Forms, kept uploads and comparisons over HTTP."""

import csv
import io
import zipfile
from datetime import timedelta

import pytest

import vnn
from tests.service.conftest import ORDINARY, bracket
from vnn_core.errors import Refused
from vnn_core.search.arguments import NotFound
from vnn_core.service.kept import Kept, Upload
from vnn_core.service.uploads import Sent


def test_a_side_file_is_found_by_its_path_or_else_by_its_name():
    sides = {"kit/a/Wood.png": b"a", "kit/b/wood.png": b"b", "upload.obj": b"side"}
    sent = Sent("kit/b/chair.obj", b"model", sides)
    for name, data in (("wood.png", b"b"), ("..\\a\\wood.png", b"a"), ("C:/upload.obj", b"side")):
        assert sent.read(sent.side_path("upload.obj", name)) == data
    with pytest.raises(Refused, match="unless its side files are sent"):
        sent.side_path("upload.obj", "other.png")


def test_a_zip_gives_its_one_model_with_its_side_files():
    def fetched(*names):
        with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
            for name in names:
                suffix = name.rpartition(".")[2].replace("stl", "bin")
                files.write(ORDINARY / "same" / f"gltf_external.{suffix}", name)
        return Sent("Chair.ZIP", archive.getvalue(), {}).fetched()

    model = fetched("a/chair.gltf", "a/gltf_external.bin", "b/chair.stl", "__MACOSX/._c.stl")
    assert (model.name, len(model.contents)) == ("chair.gltf", 2)
    assert len(model.mesh().faces)
    for names, cause in ((["a.stl", "b.gltf"], "2 models"), (["a.bin"], "no model")):
        with pytest.raises(Refused, match=cause):
            fetched(*names)


def test_uploads_are_kept_for_their_time_and_within_their_room():
    kept, uploads = Kept(most_bytes=5000), [Upload("a.png", bytes(2000)) for _ in range(3)]
    for upload in uploads:
        kept.add(upload)
    assert kept.get(uploads[1].id) is uploads[1]
    with pytest.raises(Refused, match="too large to keep"):
        kept.add(Upload("a.png", bytes(6000)))
    (brief := Kept(timedelta(0))).add(uploads[0])
    for keeper in (kept, brief):
        with pytest.raises(NotFound, match="no longer kept"):
            keeper.get(uploads[0].id)


def test_a_form_holds_a_model_and_its_side_files(server, store):
    model = ORDINARY / "same" / "gltf_external.gltf"
    files = [("file", (f.name, f.read_bytes())) for f in (model, model.with_suffix(".bin"))]
    found = server.post("/api/search/mesh", files=files, name=model.name).json()["results"]
    assert [hit["id"] for hit in found] == [hit["id"] for hit in vnn.Searcher(store).search(model)]
    assert "200 files" in server.post("/api/uploads", files=files * 101, name=model.name).text
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    for body in (b"", b"--x--", b"not a form"):
        assert server.post("/api/uploads", body, form, name=model.name).status_code == 422


def test_a_comparison_is_that_of_the_command_line(server, store, tmp_path):
    (file := tmp_path / "large.stl").write_bytes(bracket().apply_scale(2).export(file_type="stl"))
    kept = server.post("/api/uploads", file.read_bytes(), name=file.name).json()
    found = server.get("/api/compare", id="P-100", upload=kept["id"]).json()
    expected = vnn.compare(file, "P-100", store=str(store))
    assert (found["match"], found["scale"]) == (expected.match, pytest.approx(expected.scale))
    assert server.get("/api/compare", id="P-100", like="kit:P-101").json()["match"] == "same"
    assert "either" in server.get("/api/compare", id="P-100").text


def test_a_formula_in_a_csv_stays_text(server):
    text = server.get("/api/search/text", words="P-101", csv=True).content.decode("utf-8-sig")
    assert next(csv.DictReader(text.splitlines()))["material"] == "'=1+1"
