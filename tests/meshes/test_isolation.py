"""A query is read in the user's own process, which a library must not take down."""

import pytest

from tests.meshes.assets import QUARTERS
from tests.meshes.cad_files import box, step_of
from tests.meshes.test_step import bolted_plate
from vnn_core.catalogs.loading import fetch_file
from vnn_core.errors import Refused
from vnn_core.meshes.reading import read_model
from vnn_core.meshes.side_files import SideFiles

TEXTURED = b"""#usda 1.0
def Cube "plain" {}
def Mesh "card" (prepend apiSchemas = ["MaterialBindingAPI"]) {
    point3f[] points = [(0, 0, 2), (1, 0, 2), (0, 1, 2)]
    int[] faceVertexIndices = [0, 1, 2]
    int[] faceVertexCounts = [3]
    texCoord2f[] primvars:st = [(0, 0), (1, 0), (0, 1)] (interpolation = "vertex")
    rel material:binding = </paint>
}
def Material "paint" {
    token outputs:surface.connect = </paint/surface.outputs:surface>
    def Shader "surface" {
        asset inputs:diffuse_texture = @a.png@
        token outputs:surface
    }
}
"""


def facts(mesh):
    return mesh.digest, mesh.appearance and mesh.appearance.digest, mesh.unit, mesh.up


def test_a_file_that_crashes_its_library_is_refused_and_costs_no_other(tmp_path):
    sound = step_of(box(1, 2, 3))
    (tmp_path / "sound.step").write_bytes(sound)
    (tmp_path / "damaged.stl").write_bytes(sound.replace(b"VECTOR('',#30", b"VECTOR('',$"))
    with pytest.raises(Refused, match="crashed its reader"):
        fetch_file(tmp_path / "damaged.stl").mesh()
    assert fetch_file(tmp_path / "sound.step").mesh().dimensions == (1, 2, 3)


@pytest.mark.parametrize("name", ["a.step", "a.usda"])
def test_a_query_reads_as_a_stored_file_does(tmp_path, name):
    files = {"a.step": bolted_plate()[0].step(), "a.usda": TEXTURED, "a.png": QUARTERS}
    for path, data in files.items():
        (tmp_path / path).write_bytes(data)
    query, stored = fetch_file(tmp_path / name), read_model(files[name], name, SideFiles.of(files))
    assert facts(query.mesh()) == facts(stored.mesh)
    assert len(query.mesh().appearance.pictures) == (name == "a.usda")
    parts = [[facts(part.mesh) for part in one.parts(every=True)] for one in (query, stored)]
    assert parts[0] == parts[1]
    assert len(parts[0]) == 2
