import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image

import vnn
from tests.service.conftest import HTML, HTML_ID, ORDINARY, new_shape

CHAIR = "chair/train/chair_0002.off"


def hits(reply):
    assert reply.status_code == 200, reply.text
    return [
        {name: value for name, value in result.items() if name != "thumbnail"}
        for result in reply.json()["results"]
    ]


@pytest.mark.parametrize("up", ["z", "y", None])
def test_a_mesh_gets_the_answer_of_the_command_line(server, store, tmp_path, up):
    file = tmp_path / "New Chair.OFF"
    file.write_bytes(new_shape("chair"))
    reply = server.post("/api/search/mesh", file.read_bytes(), name=file.name, up=up, k=7)
    assert hits(reply) == vnn.Searcher(store).search(file, k=7, up=up)


@pytest.mark.parametrize("filters", [{}, {"catalog": "awkward"}, {"label": "table"}])
def test_an_id_gets_the_answer_of_the_command_line(server, store, filters):
    expected = vnn.Searcher(store).search(CHAIR, **filters)
    assert expected
    assert hits(server.get("/api/search/shape", id=CHAIR, **filters)) == expected


def test_an_id_in_two_catalogs_needs_its_catalog(server):
    shared = "chair/train/chair_0001.off"
    reply = server.get("/api/search/shape", id=shared)
    assert reply.status_code == 422
    assert "awkward, shapes" in reply.json()["detail"]
    for catalog in ("awkward", "shapes"):
        assert server.get("/api/shape", id=shared, id_catalog=catalog).json()["catalog"] == catalog
    files = {
        server.get("/api/file", id=shared, id_catalog=c).content for c in ("awkward", "shapes")
    }
    assert len(files) == 2


def test_pages_hold_each_shape_once_and_agree_with_the_counts(server, catalog):
    pages = [server.get("/api/shapes", catalog="shapes", offset=n, limit=25) for n in (0, 25, 50)]
    ids = [shape["id"] for page in pages for shape in page.json()["shapes"]]
    assert sorted(ids) == sorted(f.relative_to(catalog).as_posix() for f in catalog.rglob("*.off"))
    for entry in server.get("/api/store").json()["catalogs"]:
        for label, count in entry["labels"].items():
            found = server.get("/api/shapes", catalog=entry["name"], label=label).json()
            assert [shape["label"] for shape in found["shapes"]] == [label] * count
    assert server.get("/api/shapes", label="none such").json() == {"total": 0, "shapes": []}


def test_pictures_are_the_views_of_the_file(server, store, catalog):
    details = server.get("/api/shape", id=CHAIR).json()
    served = [Image.open(io.BytesIO(server.get(path).content)) for path in details["views"]]
    recipe = vnn.Searcher(store).model.spec.render
    assert np.array_equal(served, vnn.mesh_views(str(catalog / CHAIR), "z", recipe))
    assert details["thumbnail"] in details["views"]
    assert server.get(details["thumbnail"].replace("/1?", f"/{len(served)}?")).status_code == 404


def test_downloads_are_the_files_of_the_source(server, catalog, archive):
    assert server.get("/api/file", id=CHAIR).content == (catalog / CHAIR).read_bytes()
    reply = server.get("/api/file", id=HTML_ID)
    assert reply.content == zipfile.ZipFile(archive).read(HTML_ID)
    assert reply.headers["Content-Disposition"] == (
        "attachment; filename*=UTF-8''%22%3E%3Cb%3E%C3%A9%20%26%20%E6%A4%85%E5%AD%90%231%25.off"
    )
    both = zipfile.ZipFile(
        io.BytesIO(server.get("/api/file", id="chair/gltf_external.gltf").content)
    )
    assert both.namelist() == ["gltf_external.gltf", "gltf_external.bin"]
    assert all(both.read(n) == (ORDINARY / "same" / n).read_bytes() for n in both.namelist())


@pytest.mark.parametrize("path", ["/api/file", "/api/shape", "/api/search/shape"])
def test_an_id_never_names_a_file(server, catalog, path):
    for name in (
        str(catalog / CHAIR),
        f"../shapes/{CHAIR}",
        "chair/gltf_external.bin",
        f"chair/{HTML}.stl",
    ):
        assert server.get(path, id=name).status_code == 404


def test_failed_files_come_with_their_causes(server):
    [failure] = server.get("/api/failures").json()["failures"]
    assert (failure["id"], failure["error"]) == (f"chair/{HTML}.stl", "an HTML page, not a model")
    assert server.get("/api/failures", catalog="shapes").json()["total"] == 0


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("empty.stl", "empty file"),
        ("truncated.off", "truncated"),
        ("html_page.obj", "an HTML page"),
        ("point_cloud.ply", "no faces"),
        ("two_billion.stl", "truncated"),
        ("Thumbs.db", "not a model"),
    ],
)
def test_a_bad_mesh_gets_its_cause(server, name, cause):
    reply = server.post("/api/search/mesh", (ORDINARY / "refuse" / name).read_bytes(), name=name)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize("file", sorted((ORDINARY / "photos" / "refuse").iterdir()), ids=str)
def test_a_bad_photo_gets_its_cause(server, file):
    reply = server.post("/api/search/photo", file.read_bytes())
    assert reply.status_code == 422
    assert any(word in reply.text for word in ("blank", "empty", "not an image", "truncated"))


def test_an_upload_names_nothing_on_the_server(server):
    file, side = ORDINARY / "same" / "gltf_external.gltf", ORDINARY / "same" / "gltf_external.bin"
    scene = json.loads(file.read_bytes())
    for uri in (side.name, str(side), side.as_uri(), "tests/data/ordinary/same/gltf_external.bin"):
        scene["buffers"][0]["uri"] = uri
        reply = server.post("/api/search/mesh", json.dumps(scene), name=str(file))
        assert reply.status_code == 422
    assert "an upload is a single file" in reply.text
    assert "empty file" in server.post("/api/search/mesh", name=str(ORDINARY / "clean.off")).text


def test_bad_parameters_are_named(server):
    assert server.get("/api/search/shape", id=CHAIR, k=0).json()["detail"].startswith("k: ")
    assert "no catalog 'x'" in server.get("/api/shapes", catalog="x").json()["detail"]
    assert "no words" in server.get("/api/search/text", words=" ").json()["detail"]
