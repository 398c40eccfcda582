"""What is stored of a file and of its parts. The work of Ray's tasks is done in this process."""

import gzip
from contextlib import nullcontext

import numpy as np
import pytest
import trimesh

import vnn
from vnn.pipelines.steps import draw, ingest
from vnn_core.geometry.records import METHOD
from vnn_core.meshes import formats
from vnn_core.store.shape_rows import readable_items, readable_shapes
from vnn_core.store.store import Store

PLATE, PEG = (40, 30, 2), (3, 3, 10)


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


def pegboard(kind="glb"):
    """A plate with three pegs on it."""
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.creation.box(PLATE), "plate", "plate")
    scene.geometry["peg"] = trimesh.creation.box(PEG)
    for number in range(3):
        at = trimesh.transformations.translation_matrix((10 * number - 10, 0, 6.5))
        scene.graph.update(f"peg.{number:03}", matrix=at, geometry="peg")
    return scene.export(file_type=kind)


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
