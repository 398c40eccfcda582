import csv

from tests.duplicates.conftest import MARKUP, write
from tests.geometry.parts import screw, turned
from vnn.pipelines.check import check
from vnn_core.store.store import Store


def answers(checks):
    return {file.id: (file.status, file.match, file.held_id) for file in checks}


def test_a_catalog_is_checked_against_the_others(library):
    store = str(library / "store")
    checks = check("new", store)
    assert answers(checks) == {
        "coarse.stl": ("held", "same", "bracket.off"),
        "inches.stl": ("new", "rescaled", "bracket.off"),
        "left.stl": ("new", "mirrored", "bracket.off"),
        "mustard.ply": ("new", "recoloured", "ketchup.ply"),
        MARKUP: ("new", None, None),
        "broken.stl": ("unchecked", None, None),
    }
    assert str(checks).endswith("4 new, 1 already held, 1 not checked")
    assert answers(check(str(library / "new"), store)) == answers(checks)
    assert Store.open(store).checks.read("new")["id"].to_pylist() == [file.id for file in checks]


def test_a_folder_is_checked_without_being_taken_in(library, tmp_path):
    store, before = str(library / "store"), Store.open(str(library / "store")).shapes.version()
    for length in (25, 41, 42):
        write(tmp_path / f"old/{length}.stl", turned(screw(length, 30), length, scale=1 / 25.4))
    checks = check(str(tmp_path / "old"), store, str(tmp_path / "answers.csv"), "in")
    assert answers(checks) == {
        "25.stl": ("held", "same", "screws/M5x25.stl"),
        "41.stl": ("held", "same", "kit.3mf"),
        "42.stl": ("new", None, None),
    }
    rows = list(csv.DictReader((tmp_path / "answers.csv").read_text("utf-8-sig").splitlines()))
    assert "stud" in rows[1]["held_part"]
    assert round(float(rows[1]["length_mm"])) == 46
    assert Store.open(store).shapes.version() == before
