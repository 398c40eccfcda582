"""Features of each format that the chair's saves do not show."""

import json
import struct

import numpy as np
import pytest

from tests.meshes import writers
from tests.meshes.compare import ORDINARY, assert_same_surface
from vnn_core.errors import Refused
from vnn_core.meshes import text
from vnn_core.meshes.mesh import checked_mesh
from vnn_core.meshes.reading import read_mesh, side_file_names
from vnn_core.meshes.scenes import affine

VERTICES, FACES = writers.terrain(200)
TERRAIN = checked_mesh(VERTICES, FACES)
SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], float)
HALVES = np.array([[0, 1, 2], [0, 2, 3]])
STEP = (ORDINARY / "same/step_solids.step").read_bytes()


@pytest.mark.parametrize("name", writers.WRITERS)
def test_a_file_of_many_blocks_reads_as_it_was_written(name, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 257)
    mesh = read_mesh(writers.WRITERS[name](VERTICES, FACES), name)
    assert mesh.vertices[mesh.faces] == pytest.approx(TERRAIN.vertices[FACES], abs=1e-5)


@pytest.mark.parametrize("suffix", ["abc", "blend", "3ds", "SLDPRT"])
def test_other_3d_formats_are_refused_by_name(suffix):
    with pytest.raises(Refused, match=f"unsupported format: .*{suffix.lower()}"):
        read_mesh(b"anything", f"chair.{suffix}")


def test_relative_obj_indices_count_across_blocks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 100)
    face = b"v %f %f %f\nvt 0 0\n" * 3 + b"f -3/-1 -2/-1 -1/-1\n"
    assert_same_surface(read_mesh(writers.rows(face, VERTICES[FACES]), "a.obj"), TERRAIN)


def test_an_obj_without_its_last_line_end_is_read_unless_it_is_cut():
    data = writers.obj(VERTICES, FACES)
    assert_same_surface(read_mesh(data.rstrip(), "a.obj"), TERRAIN)
    inside_last_index = data.index(b"\n", len(data) - 1000) - 1
    for cut in (data[:inside_last_index], data[:-500] + bytes(4096)):
        with pytest.raises(Refused, match="truncated"):
            read_mesh(cut, "a.obj")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.obj", writers.obj(SQUARE, HALVES) + b"surf 0 1 0 1 1 2 3 4\n", "free-form"),
        ("a.obj", writers.obj(SQUARE, HALVES).decode().encode("utf-16-le"), "not a model"),
        ("a.obj", writers.obj(SQUARE, HALVES) + b"f 1 2 3.5\n", "whole number"),
        ("a.stl", writers.obj(VERTICES, FACES), "not a model"),
        ("a.off", b"4" + writers.off(SQUARE, HALVES), "three dimensions"),
        ("a.off", writers.off(SQUARE, HALVES) + b"3 0 1 3\n", "more lines"),
        ("a.ply", writers.ascii_ply(SQUARE, HALVES) + b"3 0 1 3\n", "holds more"),
        ("a.stl", writers.binary_stl(SQUARE, HALVES) + bytes(range(50)), "more triangles"),
        ("a.stl", writers.binary_stl(VERTICES, FACES).replace(b"\n", b"\r\n"), "line ends"),
        ("a.step", STEP.replace(b"ADVANCED_FACE", b"((", 1), "broken reference"),
        ("a.step", STEP.replace(b"PLANE(", b"LINE(", 1), "faces cannot be tessellated"),
        ("a.fbx", writers.fbx(SQUARE, HALVES)[:-20], "truncated"),
        ("a.fbx", writers.fbx(SQUARE, HALVES) + b"}", "malformed FBX"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_give_another_shape_is_refused(name, data, cause, capfd):
    with pytest.raises(Refused, match=cause):
        read_mesh(data, name)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("order", ["<", ">"])
def test_ply_with_lists_of_any_length_around_what_matters(order):
    header = (
        f"ply\nformat binary_{'little' if order == '<' else 'big'}_endian 1.0\n"
        "element camera 1\nproperty float32 focal\nelement vertex 4\n"
        "property list ushort uint views\nproperty double z\nproperty float y\nproperty short x\n"
        "element face 2\nproperty list uchar float texcoord\n"
        "property list int ushort vertex_indices\nproperty uchar red\nend_header\n"
    )
    body = struct.pack(order + "f", 35)
    for views, (x, y, z) in enumerate(SQUARE * (3, 2, 1)):
        body += struct.pack(f"{order}H{views}Idfh", views, *range(views), z, y, int(x))
    body += struct.pack(order + "Bi2HB", 0, 2, 0, 1, 255)
    body += struct.pack(order + "B2fi4HB", 2, 0.5, 0.5, 4, 0, 1, 2, 3, 255)
    mesh = read_mesh(header.encode() + body, "a.ply")
    assert (mesh.dimensions, mesh.area) == ((3, 2, 0), 6)


def gltf_with_buffers(*uris):
    document = json.loads((ORDINARY / "same/gltf_external.gltf").read_bytes())
    return json.dumps(document | {"buffers": [{"uri": uri} for uri in uris]}).encode()


def test_side_files_are_those_with_geometry_by_their_decoded_paths():
    data = gltf_with_buffers("./parts\\a%20b.bin", "unused.bin")
    assert side_file_names(data, "a.GLTF") == ["parts/a b.bin"]


@pytest.mark.parametrize(
    "uri", ["http://localhost/a.bin", "file:///a.bin", "/a.bin", "%2Fa.bin", "C:\\a.bin", "//h/a"]
)
def test_a_side_file_is_never_a_url_or_an_absolute_path(uri):
    with pytest.raises(Refused, match="URL or an absolute path"):
        side_file_names(gltf_with_buffers(uri), "a.gltf")


def test_a_gltf_skin_follows_its_joints_and_not_its_node():
    joints = np.tile(np.uint8([0, 1, 0, 0]), (4, 1))
    weights = np.float32([[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0.5, 0.5, 0, 0], [1, 0, 0, 0]])
    inverse_binds = np.float32([np.eye(4).ravel(), affine((-1, 0, 0)).T.ravel()])
    attributes = {"POSITION": 0, "JOINTS_0": 2, "WEIGHTS_0": 3}
    data = writers.glb(
        SQUARE,
        HALVES,
        [joints, weights, inverse_binds],
        meshes=[{"primitives": [{"attributes": attributes, "indices": 1}]}],
        nodes=[{"mesh": 0, "skin": 0, "scale": [9, 9, 9]}, {}, {"translation": [5, 0, 0]}],
        scenes=[{"nodes": [0, 1, 2]}],
        skins=[{"joints": [1, 2], "inverseBindMatrices": 4}],
    )
    assert read_mesh(data, "a.glb").dimensions == (3, 1, 0)


def test_a_hidden_gltf_node_is_left_out():
    hidden = {
        "mesh": 0,
        "scale": [9, 9, 9],
        "extensions": {"KHR_node_visibility": {"visible": False}},
    }
    data = writers.glb(SQUARE, HALVES, nodes=[{"mesh": 0, "children": [1]}, hidden])
    assert read_mesh(data, "a.glb").area == 1


def test_a_dae_polygon_keeps_its_hole():
    surface = b'<polygons count="1">%b<ph><p>0 1 2 3</p><h>4 5 6 7</h></ph></polygons>'
    vertices = np.vstack([SQUARE * 4, SQUARE + np.array([1, 1, 0])])
    data = writers.dae(vertices, HALVES, surface=surface % writers.DAE_INPUT)
    assert read_mesh(data, "a.dae").area == 15


def test_dae_transforms_apply_last_to_first():
    transforms = b"<lookat>0 0 0 -1 0 0 0 1 0</lookat><rotate>0 0 2 90</rotate><scale>3 2 1</scale>"
    nodes = b'<node name="st\xfchl">%b<instance_geometry url="#g"/></node>' % transforms
    mesh = read_mesh(writers.dae(SQUARE, HALVES, nodes), "a.dae")
    assert mesh.dimensions == pytest.approx((0, 3, 2))
    assert mesh.up == "y"


def prusa_project(volume_type):
    vertices, faces = np.vstack([SQUARE, SQUARE * 9]), np.vstack([HALVES, HALVES + 4])
    notes = (
        '<config><object id="1"><volume firstid="2" lastid="3">'
        f'<metadata type="volume" key="volume_type" value="{volume_type}"/>'
        "</volume></object></config>"
    )
    model = writers.model_3mf(b'<object id="1">%b</object>' % writers.mesh_3mf(vertices, faces))
    return writers.package_3mf(model, {"Metadata/Slic3r_PE_model.config": notes})


def test_slicer_aids_are_not_part_of_the_model():
    assert read_mesh(prusa_project("ModelPart"), "a.3mf").area == 82
    assert read_mesh(prusa_project("SupportBlocker"), "a.3mf").area == 1
    uncut = read_mesh(prusa_project("NegativeVolume"), "a.3mf")
    assert (uncut.area, "not closed" in uncut.left_out[0]) == (1, True)
    objects = (
        b'<object id="2">%b</object><object id="3" type="other">%b</object><object id="1">'
        b'<components><component objectid="2"/><component objectid="3"/></components></object>'
    ) % (writers.mesh_3mf(SQUARE, HALVES), writers.mesh_3mf(SQUARE * 9, HALVES))
    assert read_mesh(writers.package_3mf(writers.model_3mf(objects)), "a.3mf").area == 1


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [(b"", "beam lattice"), (b'requiredextensions="b"', "required extension: urn:beams")],
)
def test_3mf_geometry_other_than_triangles_is_refused(attributes, cause):
    objects = b'<object id="1">%b<b:beamlattice/></object>' % writers.mesh_3mf(SQUARE, HALVES)
    model = writers.model_3mf(objects, b'xmlns:b="urn:beams" ' + attributes)
    with pytest.raises(Refused, match=cause):
        read_mesh(writers.package_3mf(model), "a.3mf")


def test_fbx_is_placed_by_its_nodes_and_not_turned():
    mesh = read_mesh(writers.fbx(VERTICES, FACES), "a.fbx")
    assert_same_surface(mesh, TERRAIN)
    assert (mesh.up, mesh.area) == ("z", pytest.approx(TERRAIN.area))


def test_an_fbx_with_one_broken_geometry_of_two_is_refused():
    def with_second_geometry(indices):
        geometry = b'Geometry: 3, "Geometry::", "Mesh" {\nVertices: *9 {\na: 0,0,0,1,0,0,0,0,1\n}\n'
        geometry += b"PolygonVertexIndex: *3 {\na: %b\n}\n}\n" % indices
        data = writers.fbx(SQUARE, HALVES).replace(b"\tModel:", geometry + b"\tModel:")
        return data.replace(b'\tC: "OO",1,2', b'\tC: "OO",1,2\n\tC: "OO",3,2')

    assert read_mesh(with_second_geometry(b"0,1,-3"), "a.fbx").area == 2
    with pytest.raises(Refused, match="index out of range"):
        read_mesh(with_second_geometry(b"0,99,-3"), "a.fbx")
