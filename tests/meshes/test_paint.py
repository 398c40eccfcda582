"""Objects, colours and textures of OBJ, PLY, OFF, STL and 3MF."""

import json

import numpy as np
import pytest
import trimesh

from tests.meshes import writers
from tests.meshes.things import png
from vnn_core.catalogs.loading import fetch_file
from vnn_core.meshes.reading import read_mesh, read_model
from vnn_core.meshes.side_files import SideFiles

RED, GREEN, BLUE, WHITE = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]
PICTURE = png([[RED, GREEN]])
SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], float)
HALVES = np.array([[0, 1, 2], [0, 2, 3]])
POINTS = b"v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"


def face_colours(mesh):
    return mesh.appearance.colours[:, 0].tolist()


def assert_uv_is_xy(mesh):
    corners = mesh.vertices[mesh.faces, :2]
    places = (corners - corners.min()) / np.ptp(corners)
    assert mesh.appearance.uv == pytest.approx(places, abs=1e-6)
    assert mesh.appearance.pictures[0].pixels[0, :, :3].tolist() == [RED, GREEN]


@pytest.mark.parametrize("name", writers.WRITERS)
def test_a_file_without_colour_has_no_appearance(name):
    assert read_mesh(writers.WRITERS[name](SQUARE, HALVES), name).appearance is None


def test_obj_materials_hidden_groups_and_lost_faces():
    data = (
        b"mtllib my paints.mtl\n"
        + POINTS
        + b"usemtl r\xf6d\nf 1 1 2\nf 1 2 3\nusemtl air\nf 1 2 4\n"
    )
    data += b"usemtl blue\nf 1 3 4\ng UCX_all\nf 2 3 4\n"
    library = b"newmtl r\xf6d\nKd 1,0 0 0\nd 1\nTr 1\nnewmtl air\nd 0\nnewmtl blue\n Kd 0 0 1"
    mesh = read_mesh(data, "a.obj", {"my paints.mtl": library})
    assert face_colours(mesh) == [RED, BLUE]
    assert set(mesh.left_out) == {"a collision mesh (UCX_all)", "fully transparent"}
    assert read_mesh(data, "a.obj").appearance is None


def test_obj_uv_follows_a_concave_polygon_with_relative_indices():
    outline = np.array([[0, 0], [4, 0], [4, 4], [3, 4], [3, 1], [1, 1], [1, 4], [0, 4]])
    data = b"mtllib m/a.mtl\nusemtl a\n" + writers.rows(b"v %d %d 0\n", outline)
    data += writers.rows(b"vt %d %d\n", outline[::-1])
    data += b"f" + b"".join(b" %d/%d/1" % (n, -n) for n in range(1, 9)) + b"\n"
    library = b"newmtl a\nKd 0 0 0\nmap_Kd -s 0.25 0.25 1 -clamp on C:\\art\\old oak.png\n"
    mesh = read_mesh(data, "a.obj", {"m/a.mtl": library, "m/textures/old oak.png": PICTURE})
    assert_uv_is_xy(mesh)
    assert (face_colours(mesh)[0], mesh.appearance.pictures[0].wrap) == (WHITE, ("clamp", "clamp"))


def test_an_obj_with_its_side_files(tmp_path):
    faces = b"vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl a\nf 1/1 2/2 3/3 4/4\n"
    files = {
        "a.obj": b"mtllib a.mtl\n" + POINTS + faces,
        "a.mtl": b"newmtl a\nmap_Kd a.png\nmap_d mask.png",
        "a.png": PICTURE,
        "mask.png": png([[0, 255]]),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    before = fetch_file(tmp_path / "a.obj").mesh()
    assert (before.area, bool(before.appearance.digest)) == (pytest.approx(0.5, rel=0.02), True)
    (tmp_path / "a.png").write_bytes(png([[RED, BLUE]]))
    after = fetch_file(tmp_path / "a.obj").mesh()
    assert after.digest == before.digest
    assert after.appearance.digest != before.appearance.digest


PLY = b"ply\nformat ascii 1.0\n%belement vertex 4\nproperty float x\nproperty float y\n"
PLY += b"property float z\n%belement face 1\nproperty list uchar int vertex_indices\n%bend_header\n"
RGB = b"property uchar red\nproperty uchar green\nproperty uchar blue\n"
PLAIN_POINTS = writers.rows(b"%d %d %d\n", SQUARE)
RED_FILES = {
    "vertices.obj": writers.rows(b"v %d %d %d 1 0 0\n", SQUARE) + b"f 1 2 3 4\n",
    "vertices.off": b"COFF 4 1 0\n"
    + writers.rows(b"%d %d %d 255 0 0 255\n", SQUARE)
    + b"4 0 1 2 3",
    "faces.off": b"OFF 4 1 0\n" + PLAIN_POINTS + b"4 0 1 2 3 1.0 0 0",
    "vertices.ply": PLY % (b"", RGB, b"")
    + writers.rows(b"%d %d %d 255 0 0\n", SQUARE)
    + b"4 0 1 2 3",
    "faces.ply": PLY % (b"", b"", RGB) + PLAIN_POINTS + b"4 0 1 2 3 255 0 0",
}


@pytest.mark.parametrize("name", RED_FILES)
def test_colours_of_vertices_and_faces(name):
    assert face_colours(read_mesh(RED_FILES[name], name)) == [RED, RED]


def test_ply_textures():
    comment = b"comment TextureFile a.png\n"
    by_corner = PLY % (comment, b"", b"property list uchar float texcoord\n") + PLAIN_POINTS
    by_vertex = PLY % (comment, b"property float s\nproperty float t\n", b"")
    by_vertex += writers.rows(b"%d %d %d %d %d\n", SQUARE[:, [0, 1, 2, 0, 1]])
    for data in (by_corner + b"4 0 1 2 3 8 0 0 1 0 1 1 0 1", by_vertex + b"4 0 1 2 3"):
        assert_uv_is_xy(read_mesh(data, "a.ply", {"a.png": PICTURE}))


@pytest.mark.parametrize(
    ("header", "expected"), [(b"", [BLUE, WHITE]), (b"COLOR=\0\xff\0\xff", [GREEN, RED])]
)
def test_both_conventions_of_stl_colours(header, expected):
    data = bytearray(writers.binary_stl(SQUARE, HALVES))
    data[:80], data[132:134], data[182:184] = header.ljust(80), b"\x1f\x80", b"\x1f\0"
    assert face_colours(read_mesh(bytes(data), "a.stl")) == expected


def test_the_solids_of_an_ascii_stl_are_named_objects():
    solids = [writers.ascii_stl(SQUARE * n, HALVES).partition(b"\n")[2] for n in (1, 2)]
    model = read_model(b"solid lid\n%bsolid pot\n%b" % tuple(solids), "a.stl", SideFiles.of({}))
    assert [(part.name, part.mesh.area) for part in model.parts(True)] == [("lid", 1), ("pot", 4)]


def test_3mf_colours_and_textures():
    groups = b'<basematerials id="5"><base displaycolor="#00FF00"/><base displaycolor="#FF0000FF"/>'
    groups += (
        b'</basematerials><texture2d id="6" path="/3D/A.png"/><texture2dgroup id="7" texid="6">'
    )
    groups += writers.rows(b'<tex2coord u="%d" v="%d"/>', SQUARE[:, :2]) + b"</texture2dgroup>"

    def read(first, second):
        mesh = writers.mesh_3mf(SQUARE, HALVES).replace(b'v3="2"', b'v3="2" ' + first)
        held = b'<object id="1" pid="5" pindex="1">%b</object>' % mesh.replace(
            b'v3="3"', b'v3="3" ' + second
        )
        return read_mesh(
            writers.package_3mf(writers.model_3mf(groups + held), {"3D/A.png": PICTURE}), "a.3mf"
        )

    assert face_colours(read(b"", b"")) == [RED, RED]
    assert face_colours(read(b"", b'p1="0"')) == [RED, GREEN]
    assert_uv_is_xy(read(b'pid="7" p1="0" p2="1" p3="2"', b'pid="7" p1="0" p2="2" p3="3"'))


def test_a_3mf_object_may_be_clear_triangle_by_triangle():
    clear = writers.mesh_3mf(SQUARE + 1, HALVES).replace(
        b"<triangle ", b'<triangle pid="5" p1="0" '
    )
    objects = b'<basematerials id="5"><base displaycolor="#FF000000"/></basematerials>'
    objects += b'<object id="2">%b</object>' % writers.mesh_3mf(SQUARE, HALVES)
    objects += b'<object id="3" name="film">%b</object><object id="1"><components>' % clear
    objects += b'<component objectid="2"/><component objectid="3"/></components></object>'
    mesh = read_mesh(writers.package_3mf(writers.model_3mf(objects)), "a.3mf")
    assert (mesh.area, mesh.left_out) == (1, ("fully transparent (film)",))


def test_a_bambu_project_with_names_filaments_and_a_negative_part():
    def block(number, sides, kind=b"model"):
        mesh = trimesh.creation.box(sides)
        return b'<object id="%d" type="%b">%b</object>' % (
            number,
            kind,
            writers.mesh_3mf(mesh.vertices, mesh.faces),
        )

    objects = block(2, [10, 10, 10]) + block(3, [2, 2, 20], b"other") + block(4, [30] * 3, b"other")
    objects += block(5, [3, 4, 5]) + b'<object id="1"><components>%b</components></object>' % (
        b"".join(b'<component objectid="%d"/>' % number for number in (2, 3, 4))
    )
    items = b"".join(
        b'<item objectid="5" transform="1 0 0 0 1 0 0 0 1 %d 0 0"/>' % x for x in (12, 18)
    )
    notes = {
        "Metadata/project_settings.config": json.dumps({"filament_colour": ["#FF0000", "#0000FF"]}),
        "Metadata/model_settings.config": '<config><object id="1">'
        '<metadata key="name" value="Würfel"/>'
        '<metadata key="extruder" value="2"/><part id="2" subtype="normal_part"/>'
        '<part id="3" subtype="negative_part"/><part id="4" subtype="modifier_part"/></object>'
        '<object id="5"><metadata key="name" value="peg"/></object></config>',
    }
    data = writers.package_3mf(
        writers.model_3mf(objects).replace(b"</build>", items + b"</build>"), notes
    )
    model = read_model(data, "a.3mf", SideFiles.of({}))
    cube, peg = model.parts(every=False)
    assert [part[:2] for part in (cube, peg)] == [("Würfel", 1), ("peg", 2)]
    assert cube.mesh.area == pytest.approx(600 - 8 + 80)
    assert face_colours(cube.mesh)[0] == BLUE
    assert (model.mesh.unit, model.mesh.left_out) == (1, ("a support or a slicer's modifier",))
