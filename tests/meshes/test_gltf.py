"""What a glTF file means beside its triangles."""

import base64
import json

import meshopt
import numpy as np
import pytest

from tests.meshes import writers
from tests.meshes.assets import (
    BLUE,
    HALVES,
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
from vnn_core.errors import Refused
from vnn_core.meshes.reading import side_file_names

PRIMITIVE = {"attributes": {"POSITION": 0}, "indices": 1}
TOP_LEFT_UV = np.float32(SQUARE * (1, -1, 0) + (0, 1, 0))


def square(extra=(), **changes):
    return writers.glb(SQUARE, HALVES, extra, **changes)


def painted(material, attributes=(), extra=(), files=None, **changes):
    primitive = PRIMITIVE | {"material": 0, "attributes": {"POSITION": 0, **dict(attributes)}}
    data = square(extra, meshes=[{"primitives": [primitive]}], materials=[material], **changes)
    return scene_of(data, "a.glb", files)


def textured(image, files=None, use=(), **material):
    base = {"baseColorTexture": {"index": 0, **dict(use)}}
    return painted(
        {"pbrMetallicRoughness": base, **material},
        {"TEXCOORD_0": 2},
        [TOP_LEFT_UV],
        files,
        textures=[{"source": 0, "sampler": 0}],
        samplers=[{"wrapT": 33071}],
        images=[image],
    )


def test_a_scene_is_in_metres_and_its_nodes_share_their_mesh():
    nodes = [{"name": "a", "mesh": 0, "children": [1]}, {"mesh": 0, "translation": [2, 0, 0]}]
    scene = scene_of(square(nodes=nodes), "a.glb")
    assert (scene.unit, scene.up, scene.nodes[0].name) == (1000, "y", "a")
    assert len(set(pieces(scene))) == 1
    assert_shows(scene, SQUARE, SQUARE + np.array([2, 0, 0]))


def test_the_least_version_that_a_file_asks_for_counts_and_its_own_does_not():
    assert mesh_of(square(asset={"version": "2.1", "minVersion": "2.0"}), "a.glb").area == 1
    with pytest.raises(Refused, match=r"minVersion asks for glTF 2\.1"):
        mesh_of(square(asset={"version": "2.1", "minVersion": "2.1"}), "a.glb")


@pytest.mark.parametrize(
    ("first", "second", "top", "why"),
    [
        ({}, {"KHR_node_visibility": {"visible": False}}, {}, "invisible"),
        ({}, {"MOZ_hubs_components": {"visible": {"visible": False}}}, {}, "invisible"),
        ({"MSFT_lod": {"ids": [1]}}, {}, {}, "a lower level of detail"),
        (
            {"KHR_physics_rigid_bodies": {"collider": {"geometry": {"node": 1}}}},
            {},
            {},
            "a collision mesh",
        ),
        (
            {},
            {},
            {"OMI_physics_shape": {"shapes": [{"type": "convex", "convex": {"mesh": 1}}]}},
            "a collision mesh",
        ),
        ({"KHR_physics_rigid_bodies": {"collider": {"geometry": {"mesh": 0}}}}, {}, {}, None),
    ],
)
def test_extensions_hide_nodes(first, second, top, why):
    data = square(
        scenes=[{"nodes": [0, 1]}],
        nodes=[{"mesh": 0, "extensions": first}, {"name": "b", "mesh": 1, "extensions": second}],
        meshes=[{"primitives": [PRIMITIVE | {"material": 0}]}, {"primitives": [PRIMITIVE]}],
        materials=[{}],
        extensions=top,
        extensionsRequired=[*first, *second, *top],
    )
    assert hidden(scene_of(data, "a.glb")) == ({"b": why} if why else {})


@pytest.mark.parametrize(("generator", "grey"), [("any", 0.7354), ("UniGLTF-1.27", 0.5)])
def test_a_base_colour_is_linear_unless_its_exporter_wrote_srgb(generator, grey):
    material = {"pbrMetallicRoughness": {"baseColorFactor": [0.5, 0, 1, 1]}}
    (piece,) = pieces(painted(material, asset={"version": "2.0", "generator": generator}))
    assert piece.material.colour == pytest.approx((grey, 0, 1), abs=1e-4)


def test_vertex_colours_are_linear():
    (piece,) = pieces(painted({}, {"COLOR_0": 2}, [np.float32(SQUARE / 2)]))
    assert piece.colours() == pytest.approx(SQUARE[HALVES] * 0.7354, abs=1e-4)


@pytest.mark.parametrize(
    ("mode", "alpha", "opacity"),
    [("OPAQUE", 0, 1), ("BLEND", 0, 0), ("BLEND", 0.4, 0.4), ("MASK", 0.4, 0), ("MASK", 0.6, 1)],
)
def test_alpha_counts_as_its_mode_says(mode, alpha, opacity):
    material = {"alphaMode": mode, "pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, alpha]}}
    assert pieces(painted(material))[0].material.opacity == opacity


@pytest.mark.parametrize(
    "uri", ["maps/a%20b.png", "data:image/png;base64," + base64.b64encode(QUARTERS).decode()]
)
def test_a_texture_is_upright(uri):
    scene = textured({"uri": uri}, {"maps/a b.png": QUARTERS}, alphaMode="MASK", alphaCutoff=0.3)
    assert (texel_at(scene, 0.2, 0.8), texel_at(scene, 0.8, 0.2)) == (RED, YELLOW)
    material = pieces(scene)[0].material
    assert (material.cutoff, material.texture.wrap) == (0.3, ("repeat", "clamp"))


def test_a_texture_transform_scales_turns_and_then_moves():
    transform = {"offset": [0, 1], "rotation": np.pi / 2, "scale": [0.5, 0.5]}
    use = {"extensions": {"KHR_texture_transform": transform}}
    scene = textured({"uri": "a.png"}, {"a.png": QUARTERS}, use)
    assert {texel_at(scene, x, y) for x in (0.1, 0.9) for y in (0.1, 0.9)} == {BLUE}


@pytest.mark.parametrize(
    "image", [{"uri": "gone.png"}, {"uri": "http://localhost/a.png"}, {"bufferView": 99}, {}]
)
def test_a_texture_that_cannot_be_had_is_done_without(image):
    assert pieces(textured(image))[0].material.rgba() is None


def packed_square(name, count=4):
    streams = [
        meshopt.encode_gltf_buffer(np.float32(SQUARE), "ATTRIBUTES"),
        meshopt.encode_gltf_buffer(np.uint32(HALVES), "TRIANGLES"),
    ]
    plain = square()
    document = json.loads(plain[20 : 20 + int.from_bytes(plain[12:16], "little")])
    layouts = [("ATTRIBUTES", count, 12, 0), ("TRIANGLES", 6, 4, len(streams[0]))]
    for view, stream, layout in zip(document["bufferViews"], streams, layouts, strict=True):
        packed = dict(zip(("mode", "count", "byteStride", "byteOffset"), layout, strict=True))
        view |= {
            "buffer": 1,
            "extensions": {name: packed | {"buffer": 0, "byteLength": len(stream)}},
        }
    document["buffers"] = [{"uri": "packed.bin"}, {"uri": "fallback.bin"}]
    return json.dumps(document | {"extensionsRequired": [name]}).encode(), b"".join(streams)


@pytest.mark.parametrize("name", ["EXT_meshopt_compression", "KHR_meshopt_compression"])
def test_meshopt_needs_no_fallback_buffer(name):
    data, packed = packed_square(name)
    assert side_file_names(data, "a.gltf") == ["packed.bin"]
    assert_shows(scene_of(data, "a.gltf", {"packed.bin": packed}), SQUARE)
    with pytest.raises(Refused, match="malformed meshopt"):
        scene_of(data, "a.gltf", {"packed.bin": bytes(len(packed))})


def test_meshopt_that_claims_more_than_it_can_hold_is_refused_undecoded():
    data, packed = packed_square("EXT_meshopt_compression", 10**8)
    with pytest.raises(Refused, match="claims more"):
        scene_of(data, "a.gltf", {"packed.bin": packed})
