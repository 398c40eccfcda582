"""What is left out of a scene, and what must stay."""

from itertools import cycle

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from tests.meshes import writers
from tests.meshes.compare import assert_same_surface
from tests.meshes.things import CLEAN, ball, box, chair, node_of, png, sheet, shown, triangles
from vnn_core.errors import Refused
from vnn_core.meshes import formats
from vnn_core.meshes.materials import Material, Texture
from vnn_core.meshes.model import Model
from vnn_core.meshes.reading import read_mesh, read_model
from vnn_core.meshes.scenes import Node, Piece, Scene, affine
from vnn_core.meshes.side_files import SideFiles

UPRIGHT = (1, 0, 0, 1)  # a quarter turn about X


def disc(radius, thickness):
    return node_of(trimesh.creation.cylinder(radius, thickness), at=(0, 0, -thickness / 2))


def half_ball(radius):
    whole = trimesh.creation.uv_sphere(radius, [17, 16])
    return node_of(whole.submesh([whole.triangles_center[:, 2] > 0], append=True))


def sweep(side):
    """A floor that curves up into a wall."""
    turn = np.linspace(0, np.pi / 2, 9)
    profile = [
        (-0.5, 0),
        *zip(0.3 + 0.2 * np.sin(turn), 0.2 - 0.2 * np.cos(turn), strict=True),
        (0.5, 0.6),
    ]
    vertices = side * np.array([(x, y, z) for y, z in profile for x in (-0.5, 0.5)])
    quads = 2 * np.arange(len(profile) - 1)[:, None] + [0, 1, 3, 2]
    return node_of(trimesh.Trimesh(vertices, quads))


def hollow_box(side):
    inner = trimesh.creation.box([side - 4] * 3)
    inner.invert()
    return [box(side, at=(0, 0, side / 2 - 2)), node_of(inner, at=(0, 0, side / 2 - 2))]


def inside_out(node):
    [piece] = node.pieces
    return Node(pieces=[Piece(piece.vertices, piece.faces[:, ::-1])], matrix=node.matrix)


SURROUNDINGS = {
    "floor": lambda: [sheet(240)],
    "vast floor": lambda: [sheet(50_000)],
    "floor, off centre": lambda: [sheet(400, at=(150, -120, -1))],
    "thin disc": lambda: [disc(250, 2)],
    "floor and wall": lambda: [sheet(600), sheet(600, at=(0, 200, 290), rotation=UPRIGHT)],
    "sweep": lambda: [sweep(300)],
    "ball": lambda: [ball(400)],
    "ball that faces inwards": lambda: [inside_out(ball(400))],
    "dome and floor": lambda: [half_ball(900), sheet(2500)],
    "dome": lambda: [half_ball(900)],
    "sky box": lambda: [box(3000)],
    "speck": lambda: [box(2, at=(400, 0, 0))],
    "specks": lambda: [box(1, at=at) for at in [(9e4, 0, 0), (0, -800, 0), (300, 300, 300)]],
    "floor and speck": lambda: [sheet(300), box(1, at=(0, 0, 5000))],
}
OBJECTS = {
    "rug": lambda: [sheet(200), box(3, at=(150, 0, 0))],
    "small rug under a chair": lambda: [chair(), sheet(70)],
    "rug three times as wide as its chair": lambda: [chair(), sheet(135)],
    "rug under two chairs": lambda: [chair(at=(-40, 0, 0)), chair(at=(40, 0, 0)), sheet(400)],
    "base plate": lambda: [chair(), box((200, 200, 6), at=(0, 0, -3))],
    "circuit board": lambda: [box((200, 200, 1.6)), box((20, 20, 6), at=(0, 0, 3.8))],
    "table top on a column": lambda: [sheet(300, at=(0, 0, 70)), box((20, 20, 70), at=(0, 0, 35))],
    "table with a vase": lambda: [
        sheet(300, at=(0, 0, 70)),
        box((10, 10, 20), at=(0, 0, 80)),
        box((20, 20, 70), at=(0, 0, 35)),
    ],
    "box with a chair in it": lambda: [chair(), box(500, at=(0, 0, 250))],
    "gift box with a ring in it": lambda: [
        box((20, 20, 6), at=(0, 0, 4)),
        box(250, at=(0, 0, 125)),
    ],
    "large crate with walls": lambda: [chair(), *hollow_box(2000)],
    "cupboard with a knob": lambda: [box(200), box(3, at=(0, 98, 0))],
    "ball with a pocket for a magnet": lambda: [ball(20), inside_out(box(6))],
    "thin plate with a hole, and a stud": lambda: [
        node_of(trimesh.creation.annulus(10, 150, 1.5)),
        box((8, 8, 30), at=(60, 0, 15.75)),
    ],
    "globe": lambda: [chair(), ball(130, at=(0, 0, 56))],
    "two things far apart": lambda: [chair(), box(30, at=(2000, 0, 0))],
    "a loose screw": lambda: [chair(), box(2, at=(80, 0, 0))],
    "a pair": lambda: [chair(), chair(at=(70, 0, 0))],
    "unlike things on a plate": lambda: [chair(), chair(at=(70, 0, 0)), box(30, at=(140, 0, 15))],
    "three in a row": lambda: [chair(at=(70 * n, 0, 0)) for n in range(3)],
    "a trio": lambda: [chair(at=at) for at in [(0, 0, 0), (90, 0, 0), (45, 80, 0)]],
    "posts in a slanting row": lambda: [box((5, 5, 40), at=(20 * n, 9 * n, 20)) for n in range(8)],
    "slats of a blind": lambda: [sheet(10, at=(20 * n, 0, 0)) for n in range(6)],
    "shelves": lambda: [box((90, 30, 2), at=(0, 0, z)) for z in (0, 30, 60)],
}


def as_stl(nodes):
    return read_mesh(writers.binary_stl(*triangles(*nodes)), "a.stl")


@pytest.mark.parametrize("name", SURROUNDINGS)
def test_surroundings_are_left_out_with_or_without_objects(name):
    nodes = [chair(), *SURROUNDINGS[name]()]
    y_up = Node(children=nodes, matrix=affine(rotation=(-1, 0, 0, 1)))
    for mesh in (as_stl(nodes), shown(*nodes)):
        assert_same_surface(mesh, CLEAN)
        assert mesh.left_out
    assert as_stl([y_up]).dimensions == pytest.approx((44, 112, 40), abs=0.01)


@pytest.mark.parametrize("name", SURROUNDINGS)
def test_surroundings_of_a_fine_mesh_are_not_missed_by_the_sample(name):
    fine = node_of(trimesh.creation.icosphere(5, 25), at=(0, 0, 25))
    assert shown(fine, *SURROUNDINGS[name]()).dimensions == pytest.approx((50, 50, 50))


@pytest.mark.parametrize("name", OBJECTS)
def test_an_object_stays_whole(name):
    assert as_stl(OBJECTS[name]()).left_out == ()


def test_a_name_settles_a_doubt():
    assert shown(chair(), box((90, 90, 4), "Floor", (0, 0, -2))).left_out == ("a floor (Floor)",)
    assert shown(Node("floor", children=[sheet(30), box(20, at=(0, 0, 10))])).left_out == ()
    assert shown(chair(), sheet(300, "Rug.001")).left_out == ()
    assert shown(chair(), disc(250, 2), is_assembly=True).left_out == ()


@pytest.mark.parametrize("name", ["SM_PersianRug", "Doormat", "Rug_Material.001_0", "Motherboard"])
def test_an_object_is_known_by_any_word_of_its_name(name):
    assert shown(chair(), sheet(300, name)).left_out == ()


@pytest.mark.parametrize("name", ["Plane_Material_0", "solid1", "Format"])
def test_other_words_keep_no_floor(name):
    assert shown(chair(), sheet(300, name)).left_out


def test_a_glass_globe_is_no_sky():
    assert shown(box(20), ball(50, material=Material(opacity=0.3))).left_out == ()


def test_a_wall_is_no_floor_where_the_file_says_what_is_up():
    door = [sheet(200, scale=(0.45, 1, 1)), box(6, at=(37, 0, 3))]
    clock = [sheet(300), box((120, 100, 5), at=(55, 45, 4))]
    assert shown(*door, up="y").left_out == shown(*clock, up="y").left_out == ()
    assert shown(chair(), sheet(300), up="y").left_out  # many files declare the wrong axis


@pytest.mark.parametrize(
    "name",
    [
        *("UCX_Chair_01", "UBX_Chair", "ns:UCX_Seat", "Chair-colonly", "Chair_collider"),
        *("ChairCollision", "Collision", "Chair_LOD1", "chair.lod2", "ChairLOD3"),
        "Chair_LOD1_Cube.001",
    ],
)
def test_engines_names_hide_an_object_or_a_group(name):
    assert_same_surface(shown(chair("Chair"), box(150, name)), CLEAN)
    assert_same_surface(shown(chair("Chair_LOD0"), Node(name, children=[box(150, "Cube")])), CLEAN)


@pytest.mark.parametrize(
    "name",
    [
        *("USP_Slide", "Chair_col", "Collision sensor", "Rock_LOD2", "Explode1", "Melody_1"),
        *("beacon_anti_collision", "AntiCollision"),
    ],
)
def test_other_names_hide_nothing(name):
    assert shown(chair("Chair"), box(150, name)).left_out == ()


def test_the_best_level_of_detail_stays_whatever_its_number():
    group = Node("Chair", children=[chair("Chair_LOD1"), box(150, "Chair_LOD2")])
    assert_same_surface(shown(group), CLEAN)


def test_a_level_of_detail_goes_only_if_a_better_one_shows():
    for better in (Node("Seat"), Node("Seat_LOD0"), box(9, "Seat_LOD0", hidden="invisible")):
        group = Node(better.name, children=[better])
        assert len(shown(group, chair("Seat_LOD1"), box(50, "Desk")).faces) == 116


def test_levels_without_a_name_are_their_group_s():
    desk = Node("Desk", children=[box(50, "LOD0"), box(51, "LOD1")])
    assert len(shown(desk, Node("Seat", children=[chair("LOD1")])).faces) == 116


def test_a_file_that_hides_everything_shows_it():
    for node in (
        box(2, "UCX_Box"),
        box(2, hidden="invisible"),
        box(2, material=Material(opacity=0)),
    ):
        assert (shown(node).area, shown(node).left_out) == (24, ())


@pytest.mark.parametrize(("wrap", "share"), [("repeat", 0.25), ("mirror", 0.25), ("clamp", 1 / 12)])
def test_alpha_cuts_holes_in_grey_and_keeps_the_texture_in_place(wrap, share):
    pixels = np.zeros((16, 16, 4))
    pixels[:, :4] = 255
    texture = Texture(lambda: png(pixels), (wrap, wrap))
    cut = shown(sheet(10, material=Material(texture=texture, cutoff=0.5), tiles=3), box(0.01))
    assert cut.area == pytest.approx(100 * share, rel=0.05)
    on_card = cut.appearance.picture_of == 0
    x, u = cut.vertices[cut.faces[on_card], 0].ravel(), cut.appearance.uv[on_card, :, 0].ravel()
    assert np.corrcoef(x, u)[0, 1] == pytest.approx(1)
    assert shown(sheet(10, material=Material(texture=texture))).area == 100


def test_an_opaque_picture_that_is_its_own_mask_cuts_nothing():
    """Blender names the colour map as `map_d` too."""
    texture, mask = (Texture(lambda: png([[(255, 0, 0), (0, 255, 0)]])) for _ in range(2))
    assert shown(sheet(10, material=Material(texture=texture, mask=mask, cutoff=0.1))).area == 100


def test_a_texture_is_not_read_for_grey_views():
    assert shown(sheet(1, material=Material(texture=Texture(pytest.fail)))).area == 1


def turned_chairs(count):
    turns = Rotation.from_euler("z", np.random.default_rng(0).uniform(0, 7, (count, 1))).as_quat()
    return [
        chair(at=(90 * (n % 3), 200 + 90 * (n // 3), 0), rotation=turn)
        for n, turn in enumerate(turns)
    ]


def test_copies_on_an_stl_plate_are_one_thing_and_one_part():
    vertices, faces = triangles(*turned_chairs(5))
    shuffled = np.random.default_rng(0).permutation(faces)
    model = read_model(writers.binary_stl(vertices, shuffled), "a.stl", SideFiles.of({}))
    assert (len(model.mesh.faces), model.mesh.left_out) == (
        104,
        ("4 more copies on the print plate",),
    )
    assert model.parts(every=False) == []
    counts = sorted((part.count, len(part.mesh.faces)) for part in model.parts(every=True))
    assert counts == [(5, 12), (5, 12), (5, 12), (5, 20), (5, 104), (20, 12)]


def test_a_plate_may_have_y_up():
    grid = [chair(at=(90 * x, 90 * y, 0)) for x in range(2) for y in range(2)]
    assert len(as_stl([Node(children=grid, matrix=affine(rotation=UPRIGHT))]).faces) == 104


def test_copies_in_different_colours_are_a_set():
    def balls(*materials):
        spots = [(30 * x, 30 * y, 0) for x in range(2) for y in range(2)]
        nodes = [ball(9, "", at, material) for at, material in zip(spots, cycle(materials))]
        return shown(*nodes, is_plate=True)

    red, blue = Material((1, 0, 0)), Material((0, 0, 1))
    assert balls(red).left_out == ("3 more copies on the print plate",)
    assert balls(red, blue).left_out == ()


def parts_of(*nodes, every=True, **fields):
    return [(part.name, part.count) for part in Model(Scene(list(nodes), **fields)).parts(every)]


def test_a_part_used_a_thousand_times_is_one():
    bolt = box((1, 2, 9), "bolt")
    turns = Rotation.random(1000, 0).as_quat()
    many = Node(children=[bolt], matrix=affine(np.arange(3000).reshape(-1, 3) / 50, turns))
    model = Model(Scene([many, box(40, "block")], unit=1, is_assembly=True))
    found = {part.name: part for part in model.parts(every=False)}
    assert (found["bolt"].count, found["block"].count) == (1000, 1)
    assert found["bolt"].mesh.digest == shown(bolt, unit=1).digest


def test_mirrored_and_scaled_copies_are_other_parts():
    nodes = [chair("a.001"), chair("a.002", (60, 0, 0), rotation=(1, 2, 3, 4))]
    nodes += [chair("b", (0, 60, 0), scale=(-1, 1, 1)), chair("b", (0, -60, 0), scale=(1.01,) * 3)]
    assert parts_of(*nodes) == [("a", 2), ("b", 1), ("b (2)", 1)]
    assert parts_of(*nodes, every=False) == []


def test_part_numbers_tell_equal_components_apart():
    names = ["PN-1001", "PN-1002", "bolt:1", "bolt:2"]
    nodes = [box(5, name, (9 * n, 0, 0)) for n, name in enumerate(names)]
    assert parts_of(*nodes, is_assembly=True) == [("PN-1001", 1), ("PN-1002", 1), ("bolt", 2)]


def test_a_group_is_a_part_and_a_floor_is_not():
    lamp = Node(
        "lamp", children=[box(9, "shade", (60, 0, 44)), box((2, 2, 40), "stem", (60, 0, 20))]
    )
    found = parts_of(Node("root", children=[lamp, chair("chair"), sheet(900, "Plane")]))
    assert sorted(found) == [("chair", 1), ("lamp", 1), ("shade", 1), ("stem", 1)]
    assert parts_of(chair("chair"), sheet(900, "Plane")) == []


def test_a_cavity_is_no_part():
    model = read_model(writers.binary_stl(*triangles(*hollow_box(20))), "a.stl", SideFiles.of({}))
    assert model.parts(every=True) == []


def test_the_limit_on_parts(monkeypatch):
    monkeypatch.setattr(formats, "MAX_PARTS", 2)
    with pytest.raises(Refused, match="too many parts: over the limit of 2"):
        parts_of(box(1), box(2), box(3))


def test_a_mirrored_copy_keeps_its_outside_out():
    mesh = shown(chair(scale=(-1, 1, 1)))
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).volume > 0
