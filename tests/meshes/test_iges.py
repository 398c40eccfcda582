"""IGES: subfigures, units, colours, blanked records and loose surfaces."""

import pytest

from tests.meshes.cad_files import Document, Iges, box, colours, counts, read, tube, volume
from vnn_core.errors import Refused

QUARTER_TURN = (0.0, -1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0)


@pytest.mark.parametrize(("unit", "factor"), [("2,2HMM", 1), ("1,4HINCH", 25.4), ("6,1HM", 1000)])
def test_subfigures_are_parts_in_millimetres(unit, factor):
    file = Iges(unit)
    pin = file.subfigure("Größe 2", file.box(1, 1, 4))
    row = file.subfigure("row", [file.place(pin, x, 0, 0) for x in (0, 5, 10)])
    file.place(row, 0, 0, 0)
    file.place(row, 20, 0, 0, matrix=file.add(124, *QUARTER_TURN))
    file.place(file.subfigure("plate", file.box(11, 3, 1)), 0, 0, -1)
    file.subfigure("never placed", file.box(99, 99, 99))
    model = read(file.bytes(), "a.igs")
    assert counts(model) == {"Größe 2": 6, "plate": 1}
    assert [side * model.mesh.unit / factor for side in model.mesh.dimensions] == pytest.approx(
        [12, 31, 5]
    )


def test_loose_surfaces_become_one_closed_thing():
    file = Iges()
    file.box(2, 3, 4)
    model = read(file.bytes(), "a.iges")
    assert counts(model) == {}
    assert volume(model.mesh) == pytest.approx(24)
    assert model.mesh.appearance is None


def test_surfaces_whose_edges_overlap_are_all_kept():
    file = Iges()
    for step in range(12):
        file.box(1 + step, 2 + step, 3 + step)
    assert len(read(file.bytes(), "a.igs").mesh.faces) == 12 * 12


def test_colours_by_number_and_by_definition():
    file = Iges()
    file.place(file.subfigure("a", file.box(1, 1, 1, colour=2)), 0, 0, 0)
    file.place(file.subfigure("b", file.box(1, 2, 1)), 5, 0, 0, colour=-file.add(314, 0.0, 20, 100))
    assert colours(read(file.bytes(), "a.igs").mesh) == {(255, 0, 0), (0, 51, 255)}


@pytest.mark.parametrize("kind", ["surfaces", "group", "instance"])
def test_what_is_blanked_is_left_out(kind):
    file = Iges()
    file.box(1, 2, 3)
    crate = file.box(9, 9, 9, blank=kind == "surfaces")
    if kind == "group":
        file.add(402, len(crate), *crate, form=7, blank=True)
    if kind == "instance":
        file.place(file.subfigure("crate", crate), 0, 0, 0, blank=True)
    assert read(file.bytes(), "a.igs").mesh.dimensions == pytest.approx((1, 2, 3))


def test_an_assembly_of_named_groups():
    document = Document()
    top, washer = document.add("top"), document.add("washer", tube(10, 2, 1))
    document.place(top, document.add("plate", box(30, 20, 2)), 0, 0, 0)
    document.place(top, washer, 10, 10, 2)
    model = read(document.iges(), "a.igs")
    assert model.mesh.dimensions == pytest.approx((30, 20, 3))
    assert volume(model.mesh) == pytest.approx(1250.3, rel=1e-3)
    assert len(model.parts(every=False)) == 2


def test_refusals_name_their_cause():
    whole, looped, split, lines = Iges(), Iges(), Iges(), Iges()
    whole.box(1, 1, 1)
    inner = looped.place(3, 0, 0, 0)
    looped.place(looped.subfigure("loop", [inner]), 0, 0, 0)
    split.add(416, "5Hb.igs", form=1)
    lines.add(110, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0)
    for data, cause in [
        (whole.bytes()[:-200], "truncated"),
        (b"just some words", "no IGES start line"),
        (looped.bytes(), "contains itself"),
        (split.bytes(), "parts in other files"),
        (lines.bytes(), "only curves"),
    ]:
        with pytest.raises(Refused, match=cause):
            read(data, "a.igs")
