"""STEP: components, units, colours, what is hidden, and parts in other files."""

import gzip
import io
import math
import random
import re
import zipfile

import pytest

from tests.meshes.cad_files import (
    SCENES,
    Document,
    box,
    colours,
    counts,
    read,
    step_of,
    tube,
    volume,
    with_records,
)
from vnn_core.catalogs.loading import fetch_file
from vnn_core.errors import Refused
from vnn_core.meshes import cad

CHAIR_SIZE = pytest.approx((44, 40, 112))
CHAIR = (SCENES / "step_external_a.part1.step").read_bytes()
CRATED = (SCENES / "step_hidden_a.step").read_bytes().replace(b"#4009=INVISIBILITY((#4007));", b"")
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


def citing(name):
    """An assembly of one part, which is in the file `name`."""
    text = (SCENES / "step_external_a.step").read_bytes()
    return text.replace(b"step_external_a.part1.step", name.replace("\\", "\\\\").encode())


def bolted_plate():
    """A plate with two rows of three bolts. Also gives the labels of the bolt and of the rows."""
    document = Document()
    top, row = document.add("top"), document.add("row")
    plate, bolt = document.add("plate", box(30, 20, 2)), document.add("bolt", box(2, 2, 8))
    document.place(top, plate, 0, 0, 0)
    for x in (0, 10, 20):
        document.place(row, bolt, x, 0, 0)
    rows = [document.place(top, row, 0, y, 2) for y in (0, 50)]
    document.paint(plate, 0, 0, 1)
    return document, bolt, rows


def test_a_component_is_tessellated_once_and_counted(monkeypatch):
    calls, tessellate = [], cad.tessellate
    monkeypatch.setattr(cad, "tessellate", lambda *given: calls.append(tessellate(*given)))
    model = read(bolted_plate()[0].step(), "a.step")
    assert counts(model) == {"plate": 1, "bolt": 6}
    assert model.mesh.dimensions == pytest.approx((30, 52, 10))
    assert len(calls) == 2


def test_mapped_items_are_instances():
    pair = """
        #5001=CARTESIAN_POINT('',(0.,0.,0.));#5002=AXIS2_PLACEMENT_3D('',#5001,$,$);
        #5003=CARTESIAN_POINT('',(100.,0.,0.));#5004=AXIS2_PLACEMENT_3D('',#5003,$,$);
        #5005=REPRESENTATION_MAP(#5002,#1120);
        #5006=MAPPED_ITEM('',#5005,#5002);#5007=MAPPED_ITEM('',#5005,#5004);
        #5008=SHAPE_REPRESENTATION('',(#5002,#5006,#5007),#1119);
        #5009=PRODUCT('pair','pair','',(#1122));#5010=PRODUCT_DEFINITION_FORMATION('','',#5009);
        #5011=PRODUCT_DEFINITION('design','',#5010,#1125);#5012=PRODUCT_DEFINITION_SHAPE('','',#5011);
        #5013=SHAPE_DEFINITION_REPRESENTATION(#5012,#5008);
        #5014=NEXT_ASSEMBLY_USAGE_OCCURRENCE('1','','',#5011,#1126,$);
    """
    assert counts(read(with_records(CHAIR, pair), "a.step")) == {"chair": 2}
    hiding = "#6000=STYLED_ITEM('',(),#5007);#6001=INVISIBILITY((#6000));"
    assert read(with_records(CHAIR, pair + hiding), "a.step").mesh.dimensions == CHAIR_SIZE


def test_the_solids_of_one_product_are_one_thing():
    assert counts(read(CHAIR, "a.step")) == {}


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (rb"\X2\30DC30EB30C8\X0\ M5", "ボルト M5"),
        (rb"Gr\X\FCn''s", "Grün's"),
        ("Болт".encode(), "Болт"),
        ("Größe".encode("cp1252"), r"Gr\xf6\xdfe"),
    ],
)
def test_names_in_any_script(written, name):
    data = bolted_plate()[0].step().replace(b"'bolt'", b"'" + written + b"'")
    assert counts(read(data, "a.step"))[name] == 6


@pytest.mark.parametrize(("prefix", "factor"), [(b"$", 1000), (b".CENTI.", 10), (b".MILLI.", 1)])
def test_any_unit_gives_millimetres_and_as_many_triangles(prefix, factor):
    data = step_of(tube(10, 2, 1))
    mesh = read(data.replace(b".MILLI.", prefix), "a.step").mesh
    assert [side * mesh.unit / factor for side in mesh.dimensions] == pytest.approx(
        [10, 10, 1], rel=1e-3
    )
    assert len(mesh.faces) == len(read(data, "a.step").mesh.faces)


def test_round_parts_keep_their_volume():
    chance = random.Random(0)
    for _ in range(8):
        diameter = 10 ** chance.uniform(0, 3)
        wall, length = diameter * chance.uniform(0.02, 0.3), diameter * 10 ** chance.uniform(-1, 2)
        mesh = read(step_of(tube(diameter, wall, length)), "a.step").mesh
        assert volume(mesh) == pytest.approx(math.pi * wall * (diameter - wall) * length, rel=0.006)


def test_colours_of_parts_faces_and_instances():
    document, bolt, rows = bolted_plate()
    document.paint(bolt, 1, 0, 0)
    assert colours(read(document.step(), "a.step").mesh) == {RED, BLUE}

    document.paint(rows[1], 0, 1, 0)
    face, _ = next(cad.styled_faces(document.shapes.GetShape_s(bolt), {}, cad.Style()))
    document.paint(document.shapes.AddSubShape(bolt, face), 1, 1, 0)
    mesh = read(document.step(), "a.step").mesh
    assert colours(mesh) == {RED, GREEN, BLUE, (255, 255, 0)}
    green = (mesh.appearance.colours[:, 0] == GREEN).all(axis=1)
    assert green.sum() == 3 * 12
    assert mesh.vertices[mesh.faces[green], 1].min() > 0


def test_a_file_without_styles_has_no_colour():
    assert read(CHAIR, "a.step").mesh.appearance is None


LAYER = "#5000=PRESENTATION_LAYER_ASSIGNMENT('crates','',({}));"
HIDDEN_LAYER = LAYER + "#5001=INVISIBILITY((#5000));"


@pytest.mark.parametrize(
    ("records", "is_hidden"),
    [
        ("#5000=INVISIBILITY((#4007));", True),
        ("#5000=INVISIBILITY((#3132));", True),
        ("#5000=SHAPE_REPRESENTATION('#1=',(#3132),#1119);#5001=INVISIBILITY((#5000));", True),
        (HIDDEN_LAYER.format("#3132"), True),
        (HIDDEN_LAYER.format("#4007"), True),
        (LAYER.format("#3132"), False),
        (HIDDEN_LAYER.format("#3132") + LAYER.format("#3132").replace("5000", "5002"), False),
    ],
    ids=["style", "solid", "representation", "layer", "style on layer", "shown", "also shown"],
)
def test_what_is_invisible_is_left_out(records, is_hidden):
    mesh = read(with_records(CRATED, records), "a.step").mesh
    assert len(mesh.faces) == len(read(CHAIR, "a.step").mesh.faces) + (0 if is_hidden else 12)


@pytest.mark.parametrize(("row", "depth"), [(0, 52), (1, 20)])
def test_one_instance_may_be_invisible(row, depth):
    document, _, rows = bolted_plate()
    document.paint(rows[row], 1, 0, 0)
    document.colours.SetVisibility(rows[row], False)
    model = read(document.step(), "a.step")
    assert counts(model) == {"plate": 1, "bolt": 3}
    assert model.mesh.dimensions[1] == pytest.approx(depth)


def test_an_instance_is_hidden_by_a_style_in_its_context():
    data = bolted_plate()[0].step()
    placing = re.findall(rb"CONTEXT_DEPENDENT_SHAPE_REPRESENTATION\(#(\d+)", data)[0].decode()
    styled = re.search(rb"#(\d+) = STYLED_ITEM\('color',\(#(\d+)\),#(\d+)\)", data)
    base, style, solid = map(bytes.decode, styled.groups())
    records = (
        f"#9000=CONTEXT_DEPENDENT_OVER_RIDING_STYLED_ITEM('',(#{style}),#{solid},#{base},"
        f"(#{placing}));#9001=INVISIBILITY((#9000));"
    )
    assert counts(read(with_records(data, records), "a.step")) == {"bolt": 6}


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("parts\\a.stp", {"parts/a.stp": citing("b.stp"), "parts/b.stp": CHAIR}),
        ("C:\\work\\a.STEP", {"a.STEP": CHAIR}),
        ("a.stpZ", {"a.stpZ": gzip.compress(CHAIR)}),
    ],
)
def test_parts_in_other_files(name, files):
    assert read(citing(name), "top.step", files).mesh.dimensions == CHAIR_SIZE


@pytest.mark.parametrize(
    ("name", "files", "cause"),
    [
        ("a.stp", {}, "missing.*a.stp"),
        ("a.stp", {"a.stp": CHAIR[:-99]}, "part file 'a.stp': truncated"),
        ("a.stp", {"a.stp": citing("b.stp"), "b.stp": citing("./a.stp")}, "contains itself"),
        ("0.stp", {f"{n}.stp": citing(f"{n + 1}.stp") for n in range(40)}, "limit of 32 files"),
        ("a.CATPart", {"a.CATPart": b"x"}, "not STEP"),
    ],
)
def test_a_part_that_cannot_be_read_refuses_the_assembly(name, files, cause):
    with pytest.raises(Refused, match=cause):
        read(citing(name), "top.step", files)


def test_no_file_outside_the_source_is_read(tmp_path, monkeypatch):
    (tmp_path / "outside.step").write_bytes(CHAIR)
    (tmp_path / "source").mkdir()
    monkeypatch.chdir(tmp_path)
    for name in ("../outside.step", str(tmp_path / "outside.step"), "outside.step"):
        (tmp_path / "source/a.step").write_bytes(citing(name))
        with pytest.raises(Refused, match="side file"):
            fetch_file(tmp_path / "source/a.step").mesh()


@pytest.mark.parametrize("cited", [b"drawing.pdf", b"chair.CATPart", b"chair.stp"])
def test_a_whole_file_may_cite_any_document(cited):
    data = (SCENES / "step_document_a.step").read_bytes().replace(b"chair-drawing.pdf", cited)
    assert read(data, "a.step").mesh.dimensions == CHAIR_SIZE


@pytest.mark.parametrize("contained", ["#102", "#122"])
def test_an_assembly_that_contains_itself_is_refused(contained):
    records = f"#900=NEXT_ASSEMBLY_USAGE_OCCURRENCE('','','',#122,{contained},$);"
    with pytest.raises(Refused, match="contains itself"):
        read(with_records(citing("a.stp"), records), "top.step", {"a.stp": CHAIR})


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()


def test_zipped_step():
    data = zipped({"chair.stp": CHAIR, "__MACOSX/._chair.stp": b"x"})
    assert read(data, "a.stpZ").mesh.dimensions == CHAIR_SIZE
    for broken, cause in [
        (data[:-30], "truncated"),
        (zipped({"a.stp": CHAIR, "b.stp": CHAIR}), "2 STEP files"),
        (zipped({"a.stp": bytes(17 << 20)}), "too large"),
    ]:
        with pytest.raises(Refused, match=cause):
            read(broken, "a.stpz")


def test_the_library_prints_nothing(capfd):
    with pytest.raises(Refused):
        read(CHAIR.replace(b"ADVANCED_FACE", b"((", 1), "a.step")
    assert capfd.readouterr() == ("", "")


def test_real_assemblies(real_data):
    folder = real_data / "assemblies"
    paths = [path for path in folder.rglob("*") if path.suffix in (".stp", ".step", ".igs")]
    files = {path.name: fetch_file(path) for path in paths}
    sizes = {name: file.mesh().dimensions for name, file in files.items()}
    for name in ("cube-in.step", "cube-m.step", "cube-mm.step"):
        assert sizes[name] == pytest.approx((1000, 1000, 1000))
    assert sizes["Cube 10x10.igs"] == pytest.approx((10, 10, 10))
    parts = {part.name: part.count for part in files["as1-oc-214.stp"].parts(False)}
    assert parts == {"plate": 1, "rod": 1, "l-bracket": 2, "bolt": 6, "nut": 8}
    assert sum(part.count for part in files["s1-c5-214.stp"].parts(False)) == 11
