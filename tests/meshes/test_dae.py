"""What a COLLADA file means beside its triangles."""

import numpy as np
import pytest

from tests.meshes import writers
from tests.meshes.assets import (
    GREEN,
    HALVES,
    QUARTERS,
    RED,
    SQUARE,
    YELLOW,
    assert_shows,
    hidden,
    pieces,
    scene_of,
    texel_at,
)

BOUND = """<node><instance_geometry url="#g"><bind_material><technique_common>
<instance_material symbol="s" target="#%s"/></technique_common></bind_material>
</instance_geometry></node>"""
POLYGON = """<polylist count="1" material="s"><input semantic="VERTEX" source="#v" offset="0"/>
<input semantic="%s" source="#p" offset="1"/><vcount>4</vcount><p>0 0 1 1 2 2 3 3</p></polylist>"""


def read(nodes=BOUND % "m", head="", semantic="TEXCOORD", files=None):
    data = writers.dae(SQUARE, HALVES, nodes.encode(), (POLYGON % semantic).encode())
    data = data.replace(b"<library_geometries>", head.encode() + b"<library_geometries>")
    return scene_of(data, "a.dae", files)


def material(shading, name="m", parameters=""):
    return f"""<library_materials><material id="{name}"><instance_effect url="#{name}-fx"/>
    </material></library_materials><library_effects><effect id="{name}-fx"><profile_COMMON>
    {parameters}<technique><phong>{shading}</phong></technique></profile_COMMON></effect>
    </library_effects>"""


def source(name, values, stride=1):
    text = " ".join(map(str, np.ravel(values)))
    kind = "Name_array" if isinstance(values[0], str) else "float_array"
    return f"""<source id="{name}"><{kind}>{text}</{kind}><technique_common>
    <accessor stride="{stride}"><param name="A"/></accessor></technique_common></source>"""


@pytest.mark.parametrize(
    ("unit", "mm"), [("", None), ("<unit/>", 1000), ('<unit meter="0,0254"/>', 25.4)]
)
def test_the_unit_and_the_names(unit, mm):
    scene = read(
        '<node name="stühl"><instance_geometry url="#g"/></node>', f"<asset>{unit}</asset>"
    )
    assert (scene.unit, scene.nodes[0].name) == (pytest.approx(mm), "stühl")
    assert scene.fallback_unit == 1000


def test_nodes_that_are_switched_off_or_on_no_drawn_layer_are_hidden():
    switch = '<extra><technique profile="FCOLLADA"><visibility>%s</visibility></technique></extra>'
    nodes = f"""<node id="on" layer="a b">{switch % "1.0"}</node><node id="off">{switch % 0}</node>
    <node id="aside" layer="c"/>
    <evaluate_scene><render><layer>b</layer></render></evaluate_scene>"""
    assert hidden(read(nodes)) == {"off": "invisible", "aside": "invisible"}


@pytest.mark.parametrize(("tool", "grey"), [("SketchUp", 0.5), ("Blender 3.6", 0.7354)])
def test_each_use_of_a_geometry_has_its_own_material(tool, grey):
    head = f"<asset><contributor><authoring_tool>{tool}</authoring_tool></contributor></asset>"
    head += material("<diffuse><color>0.5 0 0 1</color></diffuse>")
    head += material("<diffuse><color>0 0 1 1</color></diffuse>", "n")
    colours = sorted(one.material.colour for one in pieces(read(BOUND % "m" + BOUND % "n", head)))
    assert np.array(colours) == pytest.approx(np.array([(0, 0, 1), (grey, 0, 0)]), abs=1e-4)


def clear(mode, colour, amount):
    return f"""<transparent opaque="{mode}"><color>{colour}</color></transparent>
    <transparency><float>{amount}</float></transparency>"""


@pytest.mark.parametrize(
    ("first", "second", "opacities"),
    [
        ("", clear("A_ONE", "1 1 1 0", 1), [0, 1]),
        (clear("A_ONE", "0 0 0 1", 1), clear("A_ONE", "1 1 1 1", 0), [0, 1]),
        (clear("RGB_ZERO", "0 0 0 1", 1), clear("RGB_ZERO", "1 1 1 1", 1), [0, 1]),
        # Older exporters write 0 for opaque.
        (clear("A_ONE", "1 1 1 1", 0), clear("A_ONE", "1 1 1 1", 0.25), [0.75, 1]),
    ],
)
def test_opacity(first, second, opacities):
    scene = read(BOUND % "m" + BOUND % "n", material(first) + material(second, "n"))
    assert sorted(piece.material.opacity for piece in pieces(scene)) == opacities


@pytest.mark.parametrize(("tool", "opacities"), [("any", [0, 1]), ("FBX COLLADA exporter", [1, 1])])
def test_a_clear_material_beside_a_bare_object(tool, opacities):
    head = f"<asset><contributor><authoring_tool>{tool}</authoring_tool></contributor></asset>"
    nodes = BOUND % "m" + '<node><instance_geometry url="#g"/></node>'
    scene = read(nodes, head + material(clear("A_ONE", "1 1 1 1", 0)))
    assert sorted(piece.material.opacity for piece in pieces(scene)) == opacities


def test_vertex_colours():
    (piece,) = pieces(read(semantic="COLOR"))
    assert piece.colours() == pytest.approx(SQUARE[piece.faces])


def textured(image, extra="", files=None):
    parameters = """<newparam sid="surface"><surface><init_from>i</init_from></surface></newparam>
    <newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>"""
    shading = f'<diffuse><texture texture="sampler" texcoord="uv">{extra}</texture></diffuse>'
    images = f'<library_images><image id="i">{image}</image></library_images>'
    return read(head=images + material(shading, parameters=parameters), files=files)


@pytest.mark.parametrize(
    "image",
    [
        "<init_from>ä%20b.png</init_from>",
        "<init_from><ref>file:///C:/art/ä%20b.png</ref></init_from>",
        f"<data>{QUARTERS.hex()}</data>",
    ],
)
def test_a_texture_is_upright(image):
    scene = textured(image, files={"ä b.png": QUARTERS})
    assert (texel_at(scene, 0.2, 0.8), texel_at(scene, 0.8, 0.2)) == (RED, YELLOW)


def test_a_texture_is_moved_or_done_without():
    image, extra = "<init_from>a.png</init_from>", "<extra><offsetU>0.5</offsetU></extra>"
    assert texel_at(textured(image, extra, {"a.png": QUARTERS}), 0.2, 0.8) == GREEN
    assert pieces(textured(image))[0].material.rgba() is None


def test_a_skin_over_morph_targets_is_in_its_stored_pose():
    bound_at_one = np.eye(4)
    bound_at_one[0, 3] = -1
    head = f"""<library_controllers><controller id="morph"><morph source="#g" method="RELATIVE">
    {source("t", ["g"])}{source("a", [1])}<targets><input semantic="MORPH_TARGET" source="#t"/>
    <input semantic="MORPH_WEIGHT" source="#a"/></targets></morph></controller>
    <controller id="skin"><skin source="#morph">
    <bind_shape_matrix>1 0 0 0 0 1 0 0 0 0 1 7 0 0 0 1</bind_shape_matrix>
    {source("j", ["arm"])}{source("b", bound_at_one, 16)}{source("w", [1, 0.5])}
    <joints><input semantic="JOINT" source="#j"/><input semantic="INV_BIND_MATRIX" source="#b"/>
    </joints><vertex_weights><input semantic="JOINT" source="#j" offset="0"/>
    <input semantic="WEIGHT" source="#w" offset="1"/><vcount>0 1 2 0</vcount><v>0 0 0 1 -1 1</v>
    </vertex_weights></skin></controller></library_controllers>"""
    nodes = """<node id="other" sid="arm"/><node id="root" sid="arm"><translate>3 0 0</translate>
    </node><node><scale>9 9 9</scale><instance_controller url="#skin"><skeleton>#root</skeleton>
    </instance_controller></node>"""
    assert_shows(read(nodes, head), [[0, 0, 7], [4, 0, 7], [3, 2, 7], [0, 2, 7]])
