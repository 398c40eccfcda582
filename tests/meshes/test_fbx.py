"""What an FBX file means, written as text and as binary of both widths."""

import base64
import random
import re
import struct
import zlib

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.meshes.assets import (
    GREEN,
    QUARTERS,
    RED,
    SQUARE,
    YELLOW,
    assert_shows,
    hidden,
    mesh_of,
    pieces,
    scene_of,
    texel_at,
)
from tests.meshes.test_mutations import count_refusals, mutated
from vnn_core.errors import Refused

# A record is a name, then values and records. Text is str, and an embedded file bytes.


def split(record):
    name, *rest = record
    return name, *([one for one in rest if isinstance(one, tuple) == way] for way in (False, True))


def as_text(records):
    def value(one):
        if isinstance(one, np.ndarray):
            return f"*{one.size} {{\na: {','.join(map(str, one.ravel().tolist()))}\n}}"
        if isinstance(one, bytes):
            return f', \n"{base64.b64encode(one).decode()}"'
        return f'"{one}"' if isinstance(one, str) else str(one)

    return b"".join(
        f"{name}: {', '.join(map(value, values))}".encode()
        + (b" {\r\n; a remark\r\n" + as_text(nested) + b"}" if nested else b"")
        + b"\r\n"
        for name, values, nested in map(split, records)
    )


def as_binary(records, version):
    header = struct.Struct("<3QB" if version >= 7500 else "<3IB")

    def value(one):
        if isinstance(one, np.ndarray):
            code, dtype = (b"d", "<f8") if one.dtype.kind == "f" else (b"i", "<i4")
            packed = zlib.compress(one.astype(dtype).tobytes())
            return struct.pack("<cIII", code, one.size, 1, len(packed)) + packed
        if isinstance(one, str):
            text = "\0\x01".join(one.split("::")[::-1]).encode()
            return struct.pack("<cI", b"S", len(text)) + text
        if isinstance(one, bytes):
            return struct.pack("<cI", b"R", len(one)) + one
        return (
            struct.pack("<cq", b"L", one) if isinstance(one, int) else struct.pack("<cd", b"D", one)
        )

    def block(some, at):
        data = b""
        for name, values, nested in map(split, some):
            own = b"".join(map(value, values))
            body = name.encode() + own
            start = at + len(data) + header.size
            body += block(nested, start + len(body)) if nested else b""
            data += header.pack(start + len(body), len(values), len(own), len(name)) + body
        return data + bytes(header.size)

    return b"Kaydara FBX Binary  \0\x1a\0" + struct.pack("<I", version) + block(records, 27)


WRITERS = {
    "text": as_text,
    "narrow": lambda records: as_binary(records, 7400),
    "wide": lambda records: as_binary(records, 7500),
}


def properties(given):
    rows = [
        ("P", name, "", "", "", *np.array(one, ndmin=1).tolist()) for name, one in given.items()
    ]
    return ("Properties70", *rows)


def thing(kind, number, subkind="", given=(), *nested, name="a"):
    return (kind, number, f"{kind}::{name}", subkind, properties(dict(given)), *nested)


def geometry(*nested, vertices=SQUARE, corners=(0, 1, 2, -4)):
    lists = ("Vertices", vertices), ("PolygonVertexIndex", np.array(corners))
    return thing("Geometry", 1, "Mesh", {}, *lists, *nested)


def model(number, given=(), subkind="Mesh"):
    return thing("Model", number, subkind, given, name=f"stühl {number}")


def document(objects, links, settings=(), creator="", template=()):
    return [
        ("FBXHeaderExtension", ("FBXVersion", 7400), ("Creator", creator)),
        ("GlobalSettings", properties(dict(settings))),
        (
            "Definitions",
            ("ObjectType", "Model", ("PropertyTemplate", "", properties(dict(template)))),
        ),
        ("Objects", *objects),
        ("Connections", *(("C", "OP" if len(link) > 2 else "OO", *link) for link in links)),
    ]


@pytest.fixture(params=WRITERS)
def read(request):
    def read(objects, links=(), files=None, **rest):
        data = WRITERS[request.param](document(objects, [(2, 0), (1, 2), *links], **rest))
        return scene_of(data, "a.fbx", files)

    return read


def test_the_unit_the_up_axis_and_the_names(read):
    scene = read([geometry(), model(2)], settings={"UnitScaleFactor": 2.54, "UpAxis": 2})
    assert (scene.unit, scene.up, scene.nodes[0].name) == (25.4, "z", "stühl 2")
    unstated = read([geometry(), model(2)])
    assert (unstated.unit, unstated.fallback_unit) == (None, 10)
    assert_shows(scene, SQUARE)


@pytest.mark.parametrize("order", range(6))
def test_a_placement_is_the_product_of_all_its_parts(read, order):
    names = """Lcl Translation,RotationOffset,RotationPivot,PreRotation,Lcl Rotation,PostRotation,\
ScalingOffset,ScalingPivot,Lcl Scaling,GeometricTranslation,GeometricRotation,GeometricScaling"""
    given = dict(
        zip(names.split(","), np.random.default_rng(order).normal(0, 9, (12, 3)), strict=True)
    )

    def turn(name, axes="xyz"):
        return Rotation.from_euler(axes, given[name][["xyz".index(a) for a in axes]], degrees=True)

    points = turn("GeometricRotation").apply(SQUARE * given["GeometricScaling"])
    points = (points + given["GeometricTranslation"] - given["ScalingPivot"]) * given["Lcl Scaling"]
    points += given["ScalingPivot"] + given["ScalingOffset"] - given["RotationPivot"]
    own = turn("Lcl Rotation", ["xyz", "xzy", "yzx", "yxz", "zxy", "zyx"][order])
    points = (turn("PreRotation") * own * turn("PostRotation").inv()).apply(points)
    points += given["RotationPivot"] + given["RotationOffset"] + given["Lcl Translation"]
    assert_shows(read([geometry(), model(2, given | {"RotationOrder": order})]), points)


def test_a_template_can_switch_off_the_turn_before(read):
    objects = [geometry(), model(2, {"PreRotation": (90, 0, 0)})]
    assert_shows(read(objects, template={"RotationActive": 0}), SQUARE)


@pytest.mark.parametrize(("inherit", "sides"), [(1, (-2, 1)), (0, (-1, 2)), (2, (-1, 1))])
def test_each_way_to_inherit_a_scale(inherit, sides):
    child = model(3, {"Lcl Rotation": (0, 0, 90), "InheritType": inherit})
    objects = [geometry(), model(2, {"Lcl Scaling": (2, 1, 1)}, "Null"), child]
    scene = scene_of(as_text(document(objects, [(2, 0), (3, 2), (1, 3)])), "a.fbx")
    assert_shows(scene, SQUARE * (*sides, 0))


def test_what_is_switched_off_is_hidden_with_what_inherits_that(read):
    objects = [
        geometry(),
        model(2),
        model(3, {"Visibility": 0.0, "Lcl Translation": (5, 0, 0)}),
        model(4),
        model(5, {"Visibility Inheritance": 0}),
        model(6, {"Show": 0}),
        model(7),
        thing("CollectionExclusive", 8, "DisplayLayer", {"Show": 0}),
    ]
    links = [(3, 0), (4, 3), (5, 3), (6, 0), (7, 0), (7, 8), *((1, at) for at in range(3, 8))]
    scene = read(objects, links)
    assert hidden(scene) == {f"stühl {at}": "invisible" for at in (3, 4, 6, 7)}
    assert_shows(scene, SQUARE, SQUARE + np.array([5, 0, 0]))


def test_only_the_first_level_of_detail_shows(read):
    objects = [geometry(), model(2), model(3, subkind="LodGroup"), model(4), model(5)]
    scene = read(objects, [(3, 0), (5, 3), (4, 3), (1, 4), (1, 5)])
    assert hidden(scene) == {"stühl 4": "a lower level of detail"}


def rig():
    to_bone = np.eye(4)
    to_bone[3, 0] = -1  # the bone was bound at x = 1, and now stands at x = 3
    lists = ("Indexes", np.array([1, 2])), ("Weights", np.array([1, 0.5])), ("Transform", to_bone)
    moves = ("Indexes", np.array([3])), ("Vertices", np.array([0, 0, 4.0]))
    objects = [
        geometry(),
        model(2),
        model(3, {"Lcl Translation": (3, 0, 0)}, "LimbNode"),
        thing("Deformer", 4, "Skin"),
        thing("Deformer", 5, "Cluster", {}, *lists),
        thing("Deformer", 6, "BlendShape"),
        thing("Deformer", 7, "BlendShapeChannel", {"DeformPercent": 25.0}),
        thing("Geometry", 8, "Shape", {}, *moves),
    ]
    return objects, [(3, 0), (4, 1), (5, 4), (3, 5), (6, 1), (7, 6), (8, 7)]


def test_a_rig_is_in_its_stored_pose(read):
    assert_shows(read(*rig()), [[0, 0, 0], [3, 0, 0], [3, 1, 0], [0, 1, 1]])


def layer(kind, mapping, reference, *lists):
    ways = ("MappingInformationType", mapping), ("ReferenceInformationType", reference)
    return (f"LayerElement{kind}", 0, *ways, *lists)


@pytest.mark.parametrize(
    ("creator", "grey"), [("FBX SDK", 0.5), ("Blender (stable FBX IO)", 0.7354)]
)
def test_each_polygon_has_its_material(read, creator, grey):
    slots = layer("Material", "ByPolygon", "IndexToDirect", ("Materials", np.array([1, 0])))
    objects = [
        geometry(slots, corners=(0, 1, 2, -4, 0, 1, -3)),
        model(2),
        thing("Material", 3, "", {"DiffuseColor": (0.5, 0, 0)}),
        thing("Material", 4, "", {"DiffuseColor": (0, 0, 1)}),
    ]
    first, second = pieces(read(objects, [(3, 2), (4, 2)], creator=creator))
    assert (len(first.faces), len(second.faces)) == (1, 2)
    assert first.material.colour == pytest.approx((grey, 0, 0), abs=1e-4)


@pytest.mark.parametrize(
    ("given", "opacity"),
    [
        ({"TransparencyFactor": 1, "TransparentColor": (0, 0, 0)}, 1),
        ({"TransparencyFactor": 1, "TransparentColor": (1, 1, 1)}, 0),
        ({"TransparencyFactor": 1, "TransparentColor": (1, 1, 1), "Opacity": 1}, 1),
        ({"Opacity": 0}, 0),
    ],
)
def test_opacity_as_each_writer_gives_it(read, given, opacity):
    scene = read([geometry(), model(2), thing("Material", 3, "", given)], [(3, 2)])
    assert pieces(scene)[0].material.opacity == opacity


def test_vertex_colours(read):
    rgba = np.column_stack([SQUARE, np.ones(4)])
    (piece,) = pieces(
        read([geometry(layer("Color", "ByVertice", "Direct", ("Colors", rgba))), model(2)])
    )
    assert piece.colours() == pytest.approx(SQUARE[piece.faces])


def textured(given=(), video=()):
    lists = ("UV", SQUARE[::-1, :2]), ("UVIndex", np.array([3, 2, 1, 0]))
    objects = [
        geometry(layer("UV", "ByPolygonVertex", "IndexToDirect", *lists)),
        model(2),
        thing("Material", 3),
        thing("Texture", 4, "", given, ("FileName", "C:\\art\\maps\\a.png")),
        thing("Video", 5, "Clip", {}, *video),
    ]
    return objects, [(3, 2), (4, 3, "DiffuseColor"), (5, 4)]


def test_a_texture_is_embedded_or_beside_the_file_or_done_without(read):
    for scene in (
        read(*textured(video=[("Content", QUARTERS)])),
        read(*textured(), {"a.png": QUARTERS}),
    ):
        assert (texel_at(scene, 0.2, 0.8), texel_at(scene, 0.8, 0.2)) == (RED, YELLOW)
    moved = read(*textured({"Translation": (0.5, 0, 0)}), {"a.png": QUARTERS})
    assert texel_at(moved, 0.2, 0.8) == GREEN
    assert pieces(read(*textured()))[0].material.rgba() is None


@pytest.mark.parametrize(
    ("vertices", "given", "settings"),
    [
        (SQUARE * 0.5, {}, {}),
        (SQUARE.astype(int), {"Lcl Scaling": (1, 1.5, 1)}, {}),
        (SQUARE.astype(int), {"Lcl Translation": (1.5e-7, 0, 0)}, {}),
        (SQUARE.astype(int), {}, {"UnitScaleFactor": 2.54}),
    ],
)
def test_decimal_commas_are_named_wherever_they_stand(vertices, given, settings):
    text = as_text(
        document([geometry(vertices=vertices), model(2, given)], [(2, 0), (1, 2)], settings)
    )
    with pytest.raises(Refused, match="decimal commas"):
        mesh_of(re.sub(rb"\.0\b", b"", text).replace(b".", b","), "a.fbx")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_damaged_file_is_a_mesh_or_a_refusal(writer):
    objects, links = rig()
    data, chance = WRITERS[writer](document(objects, [(2, 0), (1, 2), *links])), random.Random(0)
    assert count_refusals((mutated(data + b" 1", chance) for _ in range(150)), "a.fbx") > 0
    cuts = [data[:end] for end in range(0, len(data) - 30, 37)]
    assert count_refusals(cuts, "a.fbx") == len(cuts)
