"""The chair with floors, hidden objects, units and the like: every row of its `cases.csv`."""

import csv
import gzip

import numpy as np
import pytest
import trimesh

from tests.meshes import writers
from tests.meshes.compare import ORDINARY, assert_same_surface
from tests.meshes.things import CLEAN
from vnn_core.catalogs.loading import fetch_file
from vnn_core.errors import Refused
from vnn_core.meshes import formats
from vnn_core.meshes.reading import read_mesh
from vnn_core.meshes.side_files import SideFiles
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views

SCENES = ORDINARY.parent / "scenes"
with open(SCENES / "cases.csv", encoding="utf-8") as table:
    EXPECTED = {row["file"]: row["expected"] for row in csv.DictReader(table)}

# These give the very surface of the chair, so that it is their nearest shape.
LEFT_OUT = {
    "ground_plane_a.glb": "a floor (Plane)",
    "scan_ground_a.ply": "a floor",
    "backdrop_a.glb": "a sky dome or backdrop (Sphere)",
    "stray_part_a.obj": "a speck far from the rest (Cube)",
    "collision_a.fbx": "a collision mesh (UCX_SM_Chair_00)",
    "lod_a.fbx": "a lower level of detail (Chair_LOD1)",
    "hidden_node_a.fbx": "invisible (Crate)",
    "step_hidden_a.step": "invisible (chair)",
    "transparent_a.glb": "fully transparent (Cube)",
    "print_plate_a.3mf": "8 more copies on the print plate",
    "unprinted_a.3mf": "not printed",
    "units_a.3mf": "",
    "rigged_a.fbx": "",
    "step_document_a.step": "",
    "step_external_a.step": "",
    "gzip_a.step.gz": "",
}
REFUSED = {"fbx_decimal_comma_a.fbx": "decimal commas", "unfinished_a.stl": "unfinished"}
[GLB] = [name for name in writers.WRITERS if name.endswith(".glb")]
OTHERS = {"alpha_cutout_a.glb", "negative_volume_a.3mf", "mixed_up_a.obj", "presupported_a.stl"}


def read(name):
    return fetch_file(SCENES / name).mesh()


def test_every_row_is_tested():
    assert set(EXPECTED) == {*LEFT_OUT, *REFUSED, *OTHERS}


@pytest.mark.parametrize(("name", "words"), LEFT_OUT.items())
def test_only_the_chair_is_left(name, words):
    mesh = read(name)
    assert_same_surface(mesh, CLEAN)
    assert "".join(mesh.left_out) == words


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_a_misread_is_refused(name, cause):
    with pytest.raises(Refused, match=cause):
        read(name)


@pytest.mark.parametrize("name", ["units_a.3mf", "negative_volume_a.3mf", "gzip_a.step.gz"])
def test_sizes_in_millimetres(name):
    mesh = read(name)
    assert np.array(mesh.dimensions) * mesh.unit == pytest.approx([44, 40, 112], rel=1e-5)


def test_the_negative_volume_is_cut():
    cut, whole = (
        trimesh.Trimesh(m.vertices, m.faces) for m in (read("negative_volume_a.3mf"), CLEAN)
    )
    assert cut.volume < 0.99 * whole.volume
    assert cut.euler_number == whole.euler_number - 2  # one hole, right through


def test_cards_are_not_solid_panels():
    views, clean = (
        render_views(m, RenderRecipe(), "z") for m in (read("alpha_cutout_a.glb"), CLEAN)
    )
    assert np.array_equal(views, clean)  # what is solid of them lies inside the legs


def test_the_lying_chair_is_read_as_it_lies():
    """Standing it up is the pose's work."""
    mesh = read("mixed_up_a.obj")
    assert (mesh.dimensions, mesh.up, mesh.left_out) == ((44, 112, 40), None, ())


def test_print_supports_stay():
    assert len(read("presupported_a.stl").faces) == 1516


@pytest.mark.parametrize("name", writers.WRITERS)
def test_any_format_may_be_gzipped(name):
    data = writers.WRITERS[name](*writers.terrain(50))
    assert read_mesh(gzip.compress(data), f"{name}.GZ").digest == read_mesh(data, name).digest
    with pytest.raises(Refused, match="truncated or malformed gzip"):
        read_mesh(gzip.compress(data)[:-20], f"{name}.gz")


def test_a_gzip_bomb_is_refused():
    with pytest.raises(Refused, match="expands over the limit"):
        read_mesh(gzip.compress(bytes(20 << 20)), "a.stl.gz")


@pytest.mark.parametrize("name", ["binary.stl", "binary.ply", GLB])
@pytest.mark.parametrize("share", [0.05, 0.3])
def test_a_tail_that_was_never_written_is_refused(name, share):
    data = writers.WRITERS[name](*writers.terrain(2000))
    with pytest.raises(Refused, match="unfinished"):
        read_mesh(data[: -int(share * len(data))].ljust(len(data), b"\0"), name)


def test_side_files_are_read_once_and_within_the_limits(monkeypatch):
    asked = []
    files = SideFiles(lambda path: asked.append(path) or b"12345")
    files.read("a/b.mtl"), files.beside("a/c.obj").read(".\\b.mtl")
    assert asked == ["a/b.mtl"]
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 9)
    with pytest.raises(Refused, match="side files over the limit of 9 bytes"):
        files.read("c")
    monkeypatch.setattr(formats, "MAX_SIDE_FILES", 2)
    with pytest.raises(Refused, match="limit of 2 side files"):
        files.read("d")


def test_each_format_has_its_own_version(monkeypatch):
    before = [formats.reader_version(name) for name in ("a.obj", "a.STL.gz")]
    monkeypatch.setitem(formats.FORMATS, "stl", formats.Format(".stl", 99))
    assert formats.reader_version("a.obj") == before[0]
    assert formats.reader_version("a.STL.gz") != before[1]
