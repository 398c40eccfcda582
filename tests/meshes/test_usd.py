"""What a USD stage shows, and that it is composed from the source alone."""

import io
import zipfile

import numpy as np
import pytest

from tests.meshes.assets import (
    BLUE,
    QUARTERS,
    RED,
    SQUARE,
    YELLOW,
    as_bytes,
    assert_shows,
    hidden,
    mesh_of,
    pieces,
    scene_of,
    texel_at,
)
from vnn_core.catalogs.loading import fetch
from vnn_core.catalogs.readers import FolderReader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.errors import Refused
from vnn_core.location import Location
from vnn_core.meshes import formats

Sdf = pytest.importorskip("pxr.Sdf")

QUAD = """point3f[] points = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
int[] faceVertexCounts = [4]
int[] faceVertexIndices = [0, 1, 2, 3]
"""


def prim(head, *body, meta=""):
    return f"{head} (\n{meta}\n)\n{{\n" + "\n".join(body) + "\n}\n"


def quad(name="a", *body, meta=""):
    return prim(f'def Mesh "{name}"', QUAD, *body, meta=meta)


def at(x):
    return f'double3 xformOp:translate = ({x}, 0, 0)\ntoken[] xformOpOrder = ["xformOp:translate"]'


def squares(*xs):
    return [SQUARE + np.array([x, 0, 0]) for x in xs]


def layer(*prims, meta=""):
    return f'#usda 1.0\n(\ndefaultPrim = "a"\n{meta}\n)\n' + "".join(prims)


def read(*prims, meta="", files=None):
    return scene_of(layer(*prims, meta=meta), "a.usda", files)


def package(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, as_bytes(data))
    return buffer.getvalue()


def binary(text, folder):
    source = Sdf.Layer.CreateAnonymous()
    source.ImportFromString(text)
    source.Export(str(folder / "a.usdc"))
    return (folder / "a.usdc").read_bytes()


def test_text_binary_and_package_are_one_scene(tmp_path):
    text = layer(quad("a", at(2)), meta='metersPerUnit = 0.001\nupAxis = "Z"')
    crate = binary(text, tmp_path)
    saves = {"a.usd": "\ufeff" + text, "a.usdc": crate, "a.USDZ": package({"x/a.usdc": crate})}
    for name, data in saves.items():
        scene = scene_of(data, name)
        assert (scene.unit, scene.up, scene.nodes[0].name) == (1, "z", "a")
        assert_shows(scene, *squares(2))
        with pytest.raises(Refused, match="truncated or malformed USD"):
            scene_of(data[:-9], name)


def test_a_stage_that_declares_nothing_is_assumed_in_centimetres_with_y_up():
    scene = read(quad())
    assert (scene.unit, scene.fallback_unit, scene.up) == (None, 10, "y")
    assert read(quad(), meta="metersPerUnit = 0.01").unit == 10


def test_every_way_to_hide_a_prim():
    unrendered = 'token purpose = "render"\ntoken renderVisibility = "invisible"'
    high, low = quad("b", at(2)), quad("c", at(9))
    variants = f'variantSet "lod" = {{\n"high" {{\n{high}}}\n"low" {{\n{low}}}\n}}'
    scene = read(
        prim('def "a"', variants, meta='variants = {string lod = "high"}\nvariantSets = "lod"'),
        prim('def Xform "off"', 'token visibility = "invisible"', quad("d", at(9))),
        quad("idle", at(9), meta="active = false"),
        prim('def Scope "aids"', 'token purpose = "guide"', quad("guide", at(9))),
        quad("proxy", at(9), 'token purpose = "proxy"'),
        quad("fine", 'token purpose = "render"'),
        quad("unrendered", at(9), unrendered, meta='apiSchemas = ["VisibilityAPI"]'),
        prim('class "kind"', quad("e", at(9))),
        prim('over "nothing"', quad("f", at(9))),
    )
    assert_shows(scene, *squares(0, 2))
    whys = {"off": "invisible", "idle": "inactive", "guide": "a guide", "proxy": "a proxy"}
    assert hidden(scene) == whys | {"unrendered": "invisible"}


def test_transforms_are_those_of_the_first_frame_and_may_start_afresh():
    moving = at(0).replace(
        "translate = (0, 0, 0)", "translate.timeSamples = {0: (0,0,0), 8: (8,0,0)}"
    )
    afresh = at(20).replace('["', '["!resetXformStack!", "')
    scene = read(
        prim('def Xform "a"', moving, quad("b"), quad("c", afresh)), meta="startTimeCode = 2"
    )
    assert_shows(scene, *squares(2, 20))


def test_instances_share_their_pieces_unless_they_are_painted_apart():
    use = "instanceable = true\nreferences = </kind>"
    scene = read(
        prim('class "kind"', quad()),
        prim('def Xform "b"', at(2), meta=use),
        prim('def Xform "c"', at(4), meta=use),
        prim('def Xform "d"', "color3f[] primvars:displayColor = [(1, 0, 0)]", meta=use),
    )
    assert_shows(scene, *squares(0, 2, 4))
    assert sorted(piece.colours is None for piece in pieces(scene)) == [False, True]


def test_a_point_instancer_shows_its_prototypes_only_where_it_puts_them():
    lists = """rel prototypes = [</a/b>, </a/c>]\nint[] protoIndices = [0, 1, 0, 0]
    point3f[] positions = [(2, 0, 0), (4, 0, 0), (6, 0, 0), (8, 0, 0)]
    int64[] invisibleIds = [2]"""
    scene = read(prim('def PointInstancer "a"', lists, at(100), quad("b"), quad("c", at(10))))
    assert_shows(scene, *squares(102, 114, 108))


@pytest.mark.parametrize(
    ("kind", "body", "sides", "area"),
    [
        ("Cube", "", (2, 2, 2), 24),
        ("Sphere", "", (2, 2, 2), 4 * np.pi),
        ("Cylinder", 'token axis = "X"\ndouble height = 4', (4, 2, 2), 10 * np.pi),
        ("Cone", 'token axis = "Y"\ndouble height = 1', (2, 1, 2), (1 + 2**0.5) * np.pi),
        ("Capsule", "", (1, 1, 2), 2 * np.pi),
        ("Plane", 'token axis = "Y"\ndouble width = 3', (3, 0, 2), 6),
    ],
)
def test_simple_solids(kind, body, sides, area):
    mesh = mesh_of(layer(prim(f'def {kind} "a"', body)), "a.usda")
    assert (mesh.dimensions, mesh.area) == (pytest.approx(sides), pytest.approx(area, rel=0.01))


def test_a_rig_is_in_its_stored_pose():
    one = "((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (%d, 0, 0, 1))"
    api = 'apiSchemas = ["SkelBindingAPI"]'
    skeleton = f"""token[] joints = ["j"]\nrel skel:animationSource = </a/pose>
    matrix4d[] bindTransforms = [{one % 1}]\nmatrix4d[] restTransforms = [{one % 3}]"""
    skin = """rel skel:skeleton = </a/bones>\nrel skel:blendShapeTargets = </a/up>
    token[] skel:blendShapes = ["up"]
    int[] primvars:skel:jointIndices = [0, 0, 0, 0] (interpolation = "vertex")
    float[] primvars:skel:jointWeights = [1, 1, 1, 1] (interpolation = "vertex")"""
    parts = [
        prim('def Skeleton "bones"', skeleton, at(10), meta=api),
        prim(
            'def SkelAnimation "pose"',
            'token[] blendShapes = ["up"]',
            "float[] blendShapeWeights = [0.25]",
        ),
        prim('def BlendShape "up"', "vector3f[] offsets = [(0, 0, 4)]", "int[] pointIndices = [3]"),
        quad("skin", skin, at(99), meta=api),
    ]
    scene = read(prim('def SkelRoot "a"', *parts))
    assert_shows(scene, [[12, 0, 0], [13, 0, 0], [13, 1, 0], [12, 1, 1]])


def shader(name, kind, *body):
    return prim(f'def Shader "{name}"', f'token info:id = "{kind}"', *body)


def look(*inputs, shaders=()):
    surface = shader("s", "UsdPreviewSurface", "token outputs:surface", *inputs)
    output = "token outputs:surface.connect = </a/m/s.outputs:surface>"
    return prim('def Material "m"', output, surface, *shaders)


BINDING, BINDS = "rel material:binding = </a/m>", 'apiSchemas = ["MaterialBindingAPI"]'


def test_subsets_holes_and_display_colours():
    three = QUAD.replace("[4]", "[4, 3, 3]").replace("2, 3]", "2, 3, 0, 1, 2, 0, 2, 3]")
    subset = 'token familyName = "materialBind"\nint[] indices = [1]'
    body = [
        "int[] holeIndices = [2]\ncolor3f[] primvars:displayColor = [(0, 0.5, 0)]",
        prim('def GeomSubset "some"', subset, BINDING, meta=BINDS),
        look("color3f inputs:diffuseColor = (0.5, 0, 0)", "float inputs:opacity = 0.25"),
    ]
    bare, bound = pieces(read(prim('def Mesh "a"', three, *body)))
    assert (len(bare.faces), len(bound.faces), bound.colours) == (2, 1, None)
    assert bare.colours()[0, 0] == pytest.approx((0, 0.7354, 0), abs=1e-4)
    assert bound.material.colour == pytest.approx((0.7354, 0, 0), abs=1e-4)
    assert bound.material.opacity == 0.25


def textured(rotation=0):
    feed = "float2 inputs:%s.connect = </a/m/%s.outputs:result>"
    shaders = [
        shader(
            "t",
            "UsdUVTexture",
            "asset inputs:file = @./maps/a.png@",
            feed % ("st", "x"),
            "float3 outputs:rgb",
            "float outputs:a",
        ),
        shader(
            "x",
            "UsdTransform2d",
            f"float inputs:rotation = {rotation}",
            feed % ("in", "r"),
            "float2 outputs:result",
        ),
        shader(
            "r", "UsdPrimvarReader_float2", 'string inputs:varname = "map"', "float2 outputs:result"
        ),
    ]
    material = look(
        "color3f inputs:diffuseColor.connect = </a/m/t.outputs:rgb>",
        "float inputs:opacity.connect = </a/m/t.outputs:a>\nfloat inputs:opacityThreshold = 0.5",
        shaders=shaders,
    )
    uv = """texCoord2f[] primvars:map = [(0,1), (1,1), (1,0), (0,0)] (interpolation = "faceVarying")
    int[] primvars:map:indices = [3, 2, 1, 0]"""
    return layer(quad("a", uv, BINDING, material, meta=BINDS))


def test_a_texture_lies_beside_the_layer_that_names_it():
    user = prim('def "a"', meta="references = @%s@")
    files = {"x/b.usda": textured(), "x/maps/a.png": QUARTERS}
    for scene in (
        read(user % "x/b.usda", files=files),
        read(user % "p.usdz", files={"p.usdz": package(files)}),
        read(user % "p.usdz[x/b.usda]", files={"p.usdz": package({"0.usda": layer()} | files)}),
    ):
        assert (texel_at(scene, 0.2, 0.8), texel_at(scene, 0.8, 0.2)) == (RED, YELLOW)
        assert pieces(scene)[0].material.cutoff == 0.5


def test_an_opacity_map_of_the_same_file_is_that_pictures_alpha():
    text = textured().replace("</a/m/t.outputs:a>", "</a/m/u.outputs:a>")
    again = shader("u", "UsdUVTexture", "asset inputs:file = @./maps/a.png@", "float outputs:a")
    text = text.replace('def Shader "t"', again + 'def Shader "t"')
    (piece,) = pieces(scene_of(text, "a.usda", {"maps/a.png": QUARTERS}))
    assert (piece.material.cutoff, piece.material.rgba()[..., 3].min()) == (0.5, 255)


def test_a_texture_is_turned_or_done_without():
    assert texel_at(scene_of(textured(90), "a.usda", {"maps/a.png": QUARTERS}), 0.2, 0.8) == BLUE
    assert mesh_of(textured(), "a.usda").area == 1


def arcs(path):
    """Layers that reach another one, in every way."""
    chosen = 'variants = {string v = "x"}\nvariantSets = "v"'
    variant = f'variantSet "v" = {{\n"x" (references = @{path}@) {{\n}}\n}}'
    return [
        layer(meta=f"subLayers = [@{path}@ (offset = 2)]"),
        layer(prim('def "a"', meta=f"prepend references = @{path}@")),
        layer(prim('def "a"', meta=f"append payload = @{path}@</a>")),
        layer(prim('def "a"', variant, meta=chosen)),
        layer(
            prim('def "a"', meta="references = @`${P}`@"),
            meta=f'expressionVariables = {{string P = "{path}"}}',
        ),
    ]


@pytest.mark.parametrize("way", range(5))
def test_layers_come_only_from_inside_the_source(way, tmp_path, monkeypatch, capfd):
    (tmp_path / "source/deep").mkdir(parents=True)
    for path in ("outside.usda", "source/inside.usda"):
        (tmp_path / path).write_text(layer(quad()))
    monkeypatch.chdir(tmp_path)

    def mesh(target):
        (tmp_path / "source/deep/b.usda").write_text(arcs(target)[way])
        (tmp_path / "source/a.usda").write_text(arcs("deep/b.usda")[1])
        if way == 4:  # variables are those of the first layer
            return read_from("deep/b.usda")
        return read_from("a.usda")

    def read_from(path):
        reader = FolderReader(Location.parse(tmp_path / "source"))
        return fetch(ShapeRecord(path, (path,)), reader).mesh()

    assert mesh("../inside.usda").area == 1
    outside = tmp_path / "outside.usda"
    for target in ("../../outside.usda", "outside.usda", outside, f"file://{outside}"):
        with pytest.raises(Refused, match=r"USD layer .*outside\.usda"):
            mesh(target)
    assert capfd.readouterr().err == ""


def test_value_clips_are_not_opened(tmp_path):
    (tmp_path / "clip.usda").write_text(
        layer(
            prim(
                'def Mesh "a"',
                "point3f[] points.timeSamples = {0: [(0,0,0), (1,0,0), (1,1,0), (0,1,0)]}",
            )
        )
    )
    clips = f"""clips = {{\ndictionary default = {{\nasset[] assetPaths = [@{tmp_path}/clip.usda@]
    double2[] active = [(0, 0)]\nstring primPath = "/a"\n}}\n}}"""
    with pytest.raises(Refused, match="value clips"):
        read(prim('def Mesh "a"', QUAD.partition("\n")[2], meta=clips))


def test_a_missing_layer_matters_only_where_it_would_show():
    gone = "references = @gone.usd@"
    variants = f'variantSet "v" = {{\n"x" {{\n}}\n"y" ({gone}) {{\n}}\n}}'
    scene = read(
        quad("a", variants, meta='variants = {string v = "x"}\nvariantSets = "v"'),
        prim('def Material "m"', meta=gone),
        prim('def "n"', meta="references = @gone.mtlx@</MaterialX>"),
        prim('def Xform "off"', 'token visibility = "invisible"', meta=gone),
    )
    assert_shows(scene, SQUARE)


def test_layers_that_name_each_other_end():
    files = {"b.usda": layer(quad(), meta="subLayers = [@b.usda@]")}
    assert_shows(scene_of(arcs("b.usda")[0], "a.usda", files), SQUARE)


@pytest.mark.parametrize("instanceable", ["true", "false"])
def test_nested_references_are_counted_before_they_are_followed(instanceable):
    def level(n):
        meta = f"instanceable = {instanceable}\nreferences = </n{n + 1}>"
        return prim(f'def "n{n}"', *(prim(f'def "c{c}"', meta=meta) for c in range(10)))

    with pytest.raises(Refused, match="instances, over the limit"):
        mesh_of(layer(*map(level, range(12)), prim('def "n12"', quad())), "a.usda")


def test_the_limits_on_packages_and_triangles(monkeypatch):
    with pytest.raises(Refused, match="expands over the limit"):
        scene_of(package({"a.usda": layer(quad()) + " " * (20 << 20)}), "a.usdz")
    monkeypatch.setattr(formats, "MAX_TRIANGLES", 3)
    with pytest.raises(Refused, match="4 triangles, over the limit"):
        read(quad("a"), quad("b"))


# Checked against the files, and against what the library says when it opens them itself.
REFUSED = {
    "basicTextured": "teapot.usda' is missing",
    "payload_invalid": "file_does_not_exist.usda' is missing",
    "reference_invalid": "file_does_not_exist.usda' is missing",
    "sublayer_invalid": "file_does_not_exist.usda' is missing",
    "reference_prim_in_other_file": "file_does_not_exist.usda' is missing",
    "framesPerSecond_-1": "invalid value for field",
    "framesPerSecond_0": "invalid value for field",
    "pointsTypes": "no list of 3D points",
    "hardware.shading": "no faces",
    "empty": "no faces",
}


def test_the_usd_working_groups_files(real_data):
    folder = real_data / "usd"
    reader, paths = FolderReader(Location.parse(folder)), sorted(folder.rglob("*.usd*"))
    assert len(paths) == 136
    for path in paths:
        name = path.relative_to(folder).as_posix()
        fetched = fetch(ShapeRecord(name, (name,)), reader)
        if path.stem in REFUSED:
            with pytest.raises(Refused, match=REFUSED[path.stem]):
                fetched.mesh()
        else:
            assert fetched.mesh().area > 0, name
