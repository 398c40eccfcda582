"""What is stored of a file and of its parts. The work of Ray's tasks is done in this process."""

import csv
import gzip
import io
import zipfile
from contextlib import nullcontext

import numpy as np
import pytest
import trimesh

import vnn
from tests.catalogs.files import pack, png
from vnn.pipelines.steps import draw, ingest
from vnn_core.catalogs import archives
from vnn_core.catalogs.readers import FolderReader
from vnn_core.errors import Forbidden
from vnn_core.geometry.records import METHOD
from vnn_core.meshes import formats
from vnn_core.service.downloads import Downloads
from vnn_core.store.examples import examples_of
from vnn_core.store.shape_rows import readable_items, readable_shapes
from vnn_core.store.shapes import conflicts
from vnn_core.store.store import Store

PLATE, PEG = (40, 30, 2), (3, 3, 10)
WALL = {
    "wall.obj": b"mtllib wall.mtl\nusemtl paper\nv 0 0 0\nv 1 0 0\nv 0 1 1\n"
    b"vt 0 0\nvt 1 0\nvt 0 1\nf 1/1 2/2 3/3\n",
    "wall.mtl": b"newmtl paper\nKd 1 0 0\nmap_Kd paper.png\n",
    "paper.png": png(40),
}


def here(work, records, source, job):
    return [work(records, reader, job, nullcontext) for _, reader in source.readers([records])]


@pytest.fixture(autouse=True)
def _no_ray(monkeypatch):
    monkeypatch.setattr(ingest, "map_files", here)
    monkeypatch.setattr(draw, "map_files", here)


def box(sides, kind="stl", turn=0):
    mesh = trimesh.creation.box(sides, trimesh.transformations.euler_matrix(turn, 2 * turn, 0))
    data = mesh.export(file_type=kind)
    return data.encode() if isinstance(data, str) else data


def pegboard(peg=PEG):
    """A plate with three pegs on it."""
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.creation.box(PLATE), "plate", "plate")
    scene.geometry["peg"] = trimesh.creation.box(peg)
    for number in range(3):
        at = trimesh.transformations.translation_matrix((10 * number - 10, 0, 6.5))
        scene.graph.update(f"peg.{number:03}", matrix=at, geometry="peg")
    return scene.export(file_type="glb")


class Catalog:
    def __init__(self, folder):
        self.source, self.uri = folder / "parts", str(folder / "store")
        self.source.mkdir()

    def render(self, files=(), source=None, **settings):
        for name, data in dict(files).items():
            (self.source / name).write_bytes(data)
        source = str(source or self.source)
        counts = vnn.render(source, self.uri, up="z", preset="tiny", **settings).counts
        return counts["read"], counts["rendered"]

    @property
    def store(self):
        return Store.open(self.uri)

    def items(self):
        return {(r["id"], r["part"]): r for r in readable_items(self.store).to_pylist()}


@pytest.fixture
def parts(tmp_path):
    return Catalog(tmp_path)


def test_a_size_is_that_of_the_own_box_and_a_unit_changes_it_without_a_read(parts):
    parts.render({"a.stl": box(PLATE, turn=0.4)})
    for unit, factor in (None, 1), ("Inches", 25.4), (None, 25.4), ("mm", 1):
        assert parts.render(unit=unit) == (0, 0)
        [item] = parts.items().values()
        assert item["size_mm"] == pytest.approx(np.multiply(PLATE, factor), rel=1e-3)
        assert item["volume_mm3"] == pytest.approx(np.prod(PLATE) * factor**3, rel=1e-3)
        assert item["size_assumed"] == ((unit, factor) == (None, 1))
    assert (item["format"], item["path"], item["triangles"]) == ("stl", "a.stl", 12)
    with pytest.raises(vnn.VnnError, match="'furlong', but must be um, mm"):
        parts.render(unit="furlong")


def test_one_geometry_is_drawn_and_measured_once_whatever_its_bytes(parts):
    stl = box(PEG)
    assert parts.render({"a.stl": stl, "b.STL.gz": gzip.compress(stl)}) == (2, 1)
    assert parts.render({"c.stl": b"another header".ljust(80) + stl[80:]}) == (1, 0)
    assert {item["format"] for item in parts.items().values()} == {"stl"}
    assert [len(t.read()) for t in (parts.store.signatures, parts.store.surfaces)] == [1, 1]


def test_a_new_reader_reads_only_its_format_and_draws_nothing_unchanged(parts, monkeypatch):
    parts.render({"a.stl": box(PEG), "b.off": box(PLATE, "off"), "c.stl": b"broken"})
    monkeypatch.setitem(formats.FORMATS, "stl", formats.FORMATS["stl"]._replace(version=99))
    assert [parts.render(), parts.render()] == [(2, 0), (0, 0)]


def test_a_lost_surface_is_made_again(parts):
    parts.render({"a.stl": box(PEG)})
    parts.store.surfaces.drop(bool)
    assert parts.render() == (1, 0)
    assert len(parts.store.surfaces.keys(METHOD)) == 1


def test_parts_are_kept_with_the_catalog_and_go_with_their_rows(parts):
    assert parts.render({"board.glb": pegboard()}) == (1, 1)
    assert [parts.render(parts=True), parts.render()] == [(1, 2), (0, 0)]
    whole, *pieces = parts.items().values()
    assert (whole["part"], whole["count"]) == (None, 1)
    assert sorted(piece["count"] for piece in pieces) == [1, 3]
    assert {piece["id"] for piece in pieces} == {"board.glb"}
    assert readable_shapes(parts.store)["part"].to_pylist() == [None]
    assert vnn.status(parts.uri).catalogs[0]["parts"] == 2
    tables = parts.store.views, parts.store.signatures, parts.store.surfaces
    for every, rows in (True, 3), (False, 1):
        parts.render(parts=every)
        vnn.vacuum(parts.uri, keep_hours=0)
        assert [len(table.read()) for table in tables] == [rows] * 3


def test_a_material_or_texture_that_comes_changes_or_goes_draws_only_the_colours(parts):
    parts.render({"wall.obj": WALL["wall.obj"]})
    [bare] = parts.items().values()
    looks = [bare["look"]]
    for files in (
        {"wall.mtl": b"newmtl paper\nKd 1 0 0\n"},
        WALL,
        {"paper.png": png(200, (16, 16))},
        {},
    ):
        if not files:
            (parts.source / "paper.png").unlink()
        assert [parts.render(files), parts.render()] == [(1, 0), (0, 0)]
        [item] = parts.items().values()
        assert item["key"] == bare["key"]
        looks.append(item["look"])
    assert [looks.index(look) for look in looks] == [0, 1, 2, 3, 0]
    assert parts.render(WALL) == (1, 0)
    vnn.vacuum(parts.uri, keep_hours=0)
    shapes = {row["key"]: row["shape"][3:] for row in parts.store.views.rows()}
    assert shapes == {bare["key"]: [], looks[2]: [3]}


def test_a_forbidden_texture_costs_the_colours_until_it_can_be_read(parts, monkeypatch):
    read = FolderReader.read

    def all_but_pictures(reader, path):
        if path.endswith(".png"):
            raise Forbidden("no permission")
        return read(reader, path)

    with monkeypatch.context() as patch:
        patch.setattr(FolderReader, "read", all_but_pictures)
        parts.render(WALL)
    [item] = parts.items().values()
    assert (item["colours"], "no permission" in item["left_out"][0]) == (None, True)
    assert [parts.render(), parts.render()] == [(1, 0), (0, 0)]
    assert parts.items()["wall.obj", None]["colours"]


@pytest.mark.parametrize("name", ["wall.obj", "kit.zip!/wall.obj"])
def test_a_download_has_the_side_files(parts, name):
    parts.render(WALL | {"kit.zip": pack(WALL, "zip"), "other.png": png(1)})
    download = Downloads(parts.store).get(parts.items()[name, None])
    with zipfile.ZipFile(io.BytesIO(download.data)) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == WALL


def test_a_night_opens_no_unchanged_zip(parts, monkeypatch):
    parts.render({"kit.zip": pack(WALL, "zip")})
    monkeypatch.delattr(archives, "list_zip")
    assert parts.render() == (0, 0)


def test_another_recipe_gets_the_parts_and_the_colours(parts, tmp_path):
    parts.render(WALL | {"board.glb": pegboard()}, parts=True)
    vnn.embed(str(parts.source), parts.uri, preset="tiny")
    first, part = vnn.status(parts.uri).model, vnn.Searcher(parts.uri).release.recipe
    (small := tmp_path / "small.yaml").write_text("render: {size: 28}\nencoder: {size: 28}")
    (parts.source / "paper.png").write_bytes(png(99, (16, 16)))
    (parts.source / "board.glb").write_bytes(pegboard(peg=(4, 4, 10)))
    vnn.nightly(parts.uri, "tiny", str(small))
    vnn.models(parts.uri, "promote", first)
    items, drawn = vnn.Searcher(parts.uri).index.items, parts.store.views.locate(part)
    assert len(items) == 4
    assert drawn.keys() >= {*items["key"].to_pylist(), *items["look"].to_pylist()}


def test_a_manifests_units_and_attributes_change_for_nothing_and_are_exported(parts, tmp_path):
    def embed(unit, supplier):
        rows = f"path,id,unit,Supplier\na.stl,007,{unit},{supplier}\nb.stl,8,,\ngone.stl,9,,\n"
        (manifest := parts.source / "list.csv").write_text(rows)
        counts = vnn.embed(str(manifest), parts.uri, up="z", preset="tiny", parts=True).counts
        return counts["read"], counts["rendered"], counts["encoded"]

    bodies = [trimesh.creation.box(PLATE), trimesh.creation.box(PEG).apply_translation((30, 0, 0))]
    (parts.source / "a.stl").write_bytes(trimesh.util.concatenate(bodies).export(file_type="stl"))
    (parts.source / "b.stl").write_bytes(box((1, 2, 3)))
    assert [embed("", "Acme"), embed("cm", "=1+1")] == [(2, 4, 4), (0, 0, 0)]
    assert vnn.status(parts.uri, problems=True).problems == [
        "list: 9 (gone.stl): the file does not exist"
    ]
    vnn.export(parts.uri, str(out := tmp_path / "e.csv"), parts=True)
    rows = csv.DictReader(io.StringIO(out.read_text("utf-8-sig")))
    found = [(r["id"], float(r["length_mm"]), r["size_assumed"], r["Supplier"]) for r in rows]
    assert sorted(found[1:]) == [
        ("007", 100, "False", "'=1+1"),
        ("007", 400, "False", "'=1+1"),
        ("8", 3, "True", ""),
    ]
    assert vnn.export(parts.uri, str(tmp_path / "e.parquet")).shapes == 2
    parts.render(catalog="unreleased")
    with pytest.raises(vnn.VnnError, match="not searchable yet"):
        vnn.export(parts.uri, str(out), "unreleased")


def test_equal_usd_layers_that_name_different_shapes_are_no_copies(parts):
    """A kit has one such wrapper in each asset's folder."""
    rows = "path,label\n"
    for number in range(12):
        (folder := parts.source / str(number)).mkdir()
        (folder / "asset.usda").write_text("#usda 1.0\n(subLayers = [@./geo.usda@])\n")
        cube = f'#usda 1.0\ndef Cube "a" {{\ndouble size = {number + 1}\n}}\n'
        (folder / "geo.usda").write_text(cube)
        rows += f"{number}/asset.usda,{'ab'[number % 2]}\n"
    (manifest := parts.source / "kit.csv").write_text(rows)
    vnn.render(str(manifest), parts.uri, up="z", preset="tiny")
    store = Store.open(parts.uri)
    assert conflicts(store.shapes.read()) == []
    assert set((shapes := readable_shapes(store))["split"].to_pylist()) == {"train", "test"}
    assert examples_of(shapes).can_train
