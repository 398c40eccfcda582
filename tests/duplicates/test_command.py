import csv
import json
import shutil
import subprocess
import sys

import lxml.html
import pytest

from tests.duplicates.conftest import MARKUP
from vnn.pipelines.duplicates import duplicates
from vnn_core.errors import UsageError, VnnError
from vnn_core.store.store import Store

COPIES = [["old:blank.off", "old:Copy of blank.off"], ["old:bracket.off", "new:coarse.stl"]]


def names(groups):
    return [[f"{m.catalog}:{m.id}" for m in group.members] for group in groups]


@pytest.fixture(scope="module")
def store(library):
    return str(library / "store")


@pytest.fixture(scope="module")
def families(library, store):
    return duplicates(store, None, str(library / "groups.html"), str(library / "groups.csv"), True)


def test_groups_hold_interchangeable_files_only(store):
    groups = duplicates(store)
    assert names(groups) == COPIES
    assert [(group.keep, group.why, group.relatives) for group in groups] == [
        ("blank.off", "not named as a copy", []),
        ("bracket.off", "the finest mesh", []),
    ]
    assert [group.members[1].fit for group in groups] == ["file", "exact"]
    assert 0 < groups[1].members[1].deviation_mm < 0.05
    assert "100 x 60 x 3 mm (assumed)" in str(groups)


def test_relatives_are_listed_apart_and_not_counted(families):
    relatives = {m.id: (group.keep, m.relation) for group in families for m in group.relatives}
    assert relatives == {
        "inches.stl": ("bracket.off", "rescaled"),
        "left.stl": ("bracket.off", "mirrored"),
        MARKUP: ("hills.obj", "simplified"),
        "ketchup.ply": ("mustard.ply", "recoloured"),
    }
    assert names(families)[:2] == COPIES
    assert families.summary.startswith("groups: 2; copies: 2;")
    [inches] = [m for m in families[1].relatives if m.id == "inches.stl"]
    assert [25.4 * length for length in inches.dimensions] == pytest.approx([100, 60, 3], rel=0.01)


def test_names_stay_text_in_the_page_and_the_spreadsheet(library, families):
    everyone = [m.id for group in families for m in (*group.members, *group.relatives)]
    page = lxml.html.parse(library / "groups.html")
    assert page.xpath("//img/@alt") == everyone
    assert not page.xpath("//*[@onclick]")
    rows = list(csv.DictReader((library / "groups.csv").read_text("utf-8-sig").splitlines()))
    assert [row["id"] for row in rows] == [f"'{id}" if id == MARKUP else id for id in everyone]
    assert [row["role"] for row in rows[2:6]] == ["keep", "copy", "relative", "relative"]


def test_a_model_is_never_written_over(library, store):
    with pytest.raises(UsageError, match=r"\.csv"):
        duplicates(store, out=str(library / "new/left.stl"))


def test_the_table_fits_a_narrow_terminal(families, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert max(map(len, str(families).splitlines()[:-1])) <= 50


def test_a_catalog_filters_the_groups(store):
    assert names(duplicates(store, "new")) == COPIES[1:]
    with pytest.raises(VnnError, match="no catalog 'other'"):
        duplicates(store, "other")


def test_a_second_run_prints_json_lines_and_checks_nothing(store, families):
    command = [sys.executable, "-X", "importtime", "-m", "vnn", "duplicates", "--json"]
    done = subprocess.run([*command, "--store", store], capture_output=True, text=True, check=True)
    lines = [json.loads(line)["members"] for line in done.stdout.splitlines()]
    assert [[f"{m['catalog']}:{m['id']}" for m in line] for line in lines] == COPIES
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"ray", "vnn_core.geometry.matching"}


def test_many_pairs_are_checked_on_ray(library, tmp_path, monkeypatch):
    copy = Store.open(shutil.copytree(library / "store", tmp_path / "store"))
    copy.matches.drop(lambda _: True)
    monkeypatch.setattr(sys.modules[duplicates.__module__], "SECONDS_PER_PAIR", 1e6)
    assert names(duplicates(str(tmp_path / "store"))) == COPIES
