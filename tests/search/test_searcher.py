import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from trimesh.transformations import euler_matrix

import vnn
from tests.search.conftest import PLATE, saved, shape, tube
from tests.service.servers import serving
from tests.stages.helpers import cli, json_lines
from vnn_core.catalogs.loading import fetch_file
from vnn_core.store.releases import switch

CHAIRS = ["kit/obj/chairRounded.obj", "kit/stl/chairRounded.stl", "old/Copy of chair.stl"]
TURN = euler_matrix(0.4, 1.1, 2.3)


def ids(hits):
    return [hit["id"] for hit in hits]


def test_a_plain_argument_may_be_words_and_the_answer_says_so(library):
    results = library.search("M5 x 20")
    assert (results.kind, results.good_match, results.by_name_only) == ("words", True, ["library"])
    assert "taken as words" in results.notes[0]
    best = results[0]
    assert (best["id"], best["name"]) == ("PN-1008", "Tube M5x20.stl")
    assert best["attributes"] == {"Material": "Steel", "price": "8"}
    assert best["size_mm"] == pytest.approx([20, 10, 10], rel=0.01)
    assert ids(library.search("table.stl")) == ["kit/stl/table.stl"]
    assert ids(library.search("1/4 inch table", 1)) == ["kit/stl/table.stl"]
    assert ids(library.search("pn1009", 1)) == ["PN-1009"]
    assert library.search("asdfgh").good_match is False


@pytest.mark.parametrize(
    "path", ["tabel.stl", "table.jpg", "./table", "/no/table", "new/table.stl", Path("table")]
)
def test_a_path_to_a_missing_file_is_an_error(library, path):
    with pytest.raises(vnn.VnnError, match="no such file"):
        library.search(path)


@pytest.mark.parametrize("asked", CHAIRS)
def test_one_model_is_one_result_under_the_id_that_was_asked_for(library, library_store, asked):
    best, *others = library.search(asked, 20)
    assert (best["id"], best["files"][0], sorted(best["files"])) == (asked, asked, CHAIRS)
    assert "other/chairRounded.ply" in ids(others)
    assert not set(CHAIRS) & set(ids(others))
    assert ids(library.search(library_store.parent / "files" / asked, 1)) == [asked]
    apart = library.search(asked, 20, every_file=True)
    assert [hit["files"] for hit in apart] == [[name] for name in ids(apart)]
    assert set(CHAIRS) < set(ids(apart))


def test_a_turned_and_remeshed_part_is_the_same_and_another_size_is_not(library, tmp_path):
    results = library.search(saved(tube(5, 20, 90).apply_transform(TURN), tmp_path / "a.stl"))
    assert [(hit["id"], hit["match"]) for hit in results if hit["match"]] == [("PN-1008", "same")]
    assert (results[0]["scale"], results.good_match) == (pytest.approx(1, abs=0.01), True)
    assert results[0]["deviation_mm"] < 0.05

    results = library.search(saved(tube(10, 40), tmp_path / "b.stl"), unit="mm")
    assert (results[0]["match"], results[0]["scale"]) == ("rescaled", pytest.approx(0.5, abs=0.01))
    assert results.notes == ["Nothing is the same, only rescaled."]


def test_with_no_match_it_says_so_and_a_nearer_size_ranks_higher(library, tmp_path):
    file = saved(tube(5, 21.2), tmp_path / "a.stl")
    results = library.search(file, up="z")
    assert results.good_match is False
    assert results.notes[0].startswith("Nothing matches")
    assert ids(results)[2] == "PN-1010"
    assert ids(library.search(file, up="z", any_size=True))[0] == "PN-1010"


@pytest.mark.parametrize(
    ("colour", "mug"), [((230, 60, 40), 0), ((20, 140, 60), 1), ((0, 0, 150), 2)]
)
def test_colour_breaks_a_tie(library, tmp_path, colour, mug):
    file = saved(shape("mug", colour=colour).apply_transform(TURN), tmp_path / "mug.ply")
    assert ids(library.search(file, 1)) == [f"mugs/{mug}.ply"]


def test_a_part_finds_its_plate_and_a_plate_lists_its_parts(library, tmp_path):
    parts = fetch_file(PLATE).parts()
    expected = [(part.name, part.count) for part in parts]
    for plate in (PLATE, "plate.3mf"):
        assert [(p["part"], p["count"]) for p in library.search(plate).parts] == expected
    stored = library.search(f"library:plate.3mf#{parts[0].name}")
    assert (stored[0]["id"], stored[0]["part"]) == ("plate.3mf", parts[0].name)

    mesh = parts[0].mesh
    in_mm = mesh.vertices * mesh.unit * mesh.dimensions[0] / np.ptp(mesh.vertices[:, 0])
    alone = trimesh.Trimesh(in_mm, mesh.faces).apply_transform(TURN)
    results = library.search(saved(alone, tmp_path / "a.stl"))
    use = {"id": "plate.3mf", "catalog": "library", "part": parts[0].name, "count": parts[0].count}
    assert use in results.used_in
    assert use in [{name: hit[name] for name in use} for hit in results[:2] if hit["match"]]


def test_examples_and_words_together_are_one_query(library):
    results = library.search("PN-1008", text="M20")
    assert (results.kind, ids(results)[0]) == ("mixed", "PN-1010")
    assert ids(library.search("PN-1008"))[1] != "PN-1010"
    both = library.search(["PN-1008", "PN-1009"], 3)
    assert set(ids(both)) == {"PN-1008", "PN-1009", "PN-1010"}


def test_filters_narrow_any_query_and_alone_they_list(library):
    where = ["material=steel", "size_mm=15..25"]
    for query in ("kit/stl/table.stl", "tube", []):
        assert sorted(ids(library.search(query, where=where))) == ["PN-1008", "PN-1009", "PN-1011"]
    assert library.search("tube", where="material=gold").notes[-1] == "No shape passes the filters."
    assert library.counts("material", label=["tube", "plate"]) == {"Steel": 4, "": 1}


def test_words_need_no_right_to_write(library_store, tmp_path):
    store = shutil.copytree(library_store, tmp_path / "store")
    before = {file: file.stat().st_mtime_ns for file in store.rglob("*")}
    assert ids(vnn.Searcher(store).search_text("table")) == ["kit/stl/table.stl"]
    assert {file: file.stat().st_mtime_ns for file in store.rglob("*")} == before


def test_a_searcher_that_outlives_its_release_says_so(library_store, tmp_path):
    searcher = vnn.Searcher(store := shutil.copytree(library_store, tmp_path / "store"))
    shutil.rmtree(store / "indexes")
    with pytest.raises(vnn.VnnError, match="missing or damaged"):
        searcher.search("PN-1008")
    switch(searcher.store, searcher.release, model="next", recipe="", index="next", shapes=1)
    with pytest.raises(vnn.VnnError, match="no longer kept: make a new Searcher"):
        searcher.search("PN-1008")


def test_neighbours_are_other_models(library_store, tmp_path):
    store = shutil.copytree(library_store, tmp_path / "store")
    vnn.neighbours(str(store), k=4)
    rows = vnn.Searcher(store).store.neighbours.rows()
    assert len({(row["id"], row["rank"]) for row in rows}) == len(rows) == 4 * 13
    assert not [row for row in rows if row["id"] in CHAIRS and row["neighbour_id"] in CHAIRS]


def test_the_command_gives_what_python_does(library, library_store):
    flags = "--store", library_store, "--label", "tube", "--label", "thing", "--where", "price>3"
    options = {"label": ["tube", "thing"], "where": "price>3"}
    lines = json_lines(cli("search", "PN-1008", "M8", *flags, "--json"))
    assert lines == [
        {"query": query, **library.search(query, **options).as_json()}
        for query in ("PN-1008", "M8")
    ]
    table = cli("search", "PN-1008", "--text", "M8", "--together", *flags).stdout
    assert table.startswith("PN-1008 + M8\nOnly names and attributes were searched in: library.\n")
    assert all(text in table for text in ("size (mm)", "Tube M8x5.stl", "Steel", "16 x 16 x 5"))
    assert "no field 'colour'" in cli("search", "a", *flags, "--where=colour=red", code=1).stderr


def test_the_server_gives_what_python_does(library, library_store):
    def answer(reply):
        assert reply.status_code == 200, reply.text
        found = reply.json()
        thumbnails = [result.pop("thumbnail") for result in found["results"]]
        assert server.get(thumbnails[0]).headers["content-type"] == "image/png"
        return {name: value for name, value in found.items() if name != "release"}

    part, where = fetch_file(PLATE).parts()[0].name, ["price>3", "size_mm<50"]
    with serving(library_store) as server:
        pairs = [
            (server.get("/api/search/text", words="chair"), library.search_text("chair")),
            (
                server.get("/api/search/shape", id="plate.3mf", part=part, every_file=True),
                library.search(f"plate.3mf#{part}", every_file=True),
            ),
            (
                server.get(
                    "/api/search/shape", id="PN-1008", like="PN-1009", words="M8", where=where
                ),
                library.search(["PN-1008", "PN-1009"], text="M8", where=where),
            ),
            (
                server.post("/api/search/mesh", PLATE.read_bytes(), name="a.3mf", up="z"),
                library.search(PLATE, up="z"),
            ),
        ]
        for reply, expected in pairs:
            assert answer(reply) == json.loads(json.dumps(expected.as_json()))
        assert server.get("/api/shape", id="plate.3mf", part=part).json()["part"] == part
        assert server.get("/api/file", id="plate.3mf", part=part).content == PLATE.read_bytes()
        counts = server.get("/api/counts", field="format", label="thing", limit=1).json()
        assert counts == {"field": "format", "values": 3, "counts": {"ply": 4}}
        assert "Material" in server.get("/api/store").json()["fields"]
        reply = server.get("/api/search/text", words="chair", material="oak")
        assert reply.status_code == 422
        assert "no parameter 'material'; this route takes: " in reply.text
        assert "where" in reply.text
