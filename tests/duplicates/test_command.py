import json
import shutil
import subprocess
import sys

import lxml.html
import pytest
import trimesh

from tests.duplicates.parts import halved, hills, mirrored, plate, turned
from vnn.pipelines.duplicates import duplicates
from vnn.pipelines.render import render
from vnn_core.errors import VnnError
from vnn_core.store.store import Store

HOLES = [(20, 10, 4), (-30, 12, 2)]
BRACKET = plate(HOLES, 48, depth=2)
MARKUP = "<b onclick='x'>&amp;.ply"
CATALOGS = {
    "old": {
        "bracket.off": BRACKET,
        "drilled.off": plate([*HOLES, (0, -9, 0.5)], 48, depth=2),
        "hills.obj": hills(),
        "blank.off": plate([]),
        "blank again.off": plate([]),
    },
    "new": {
        "inches.stl": turned(plate(HOLES, 24, depth=2), 0, scale=1 / 25.4),
        "left.glb": turned(mirrored(plate(HOLES, 32, depth=2)), 1),
        MARKUP: turned(halved(hills()), 2),
    },
}


def write(file, mesh):
    file.parent.mkdir(exist_ok=True)
    trimesh.Trimesh(*mesh, process=False).export(file)


def names(groups):
    return [[f"{m.catalog}:{m.id}" for m in group.members] for group in groups]


@pytest.fixture(scope="module")
def found(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("duplicates")
    for catalog, files in CATALOGS.items():
        for name, mesh in files.items():
            write(folder / catalog / name, mesh)
        render(str(folder / catalog), str(folder / "store"), up="z", preset="tiny")
    return folder / "store", duplicates(str(folder / "store"), html=str(folder / "groups.html"))


def test_copies_are_grouped_across_catalogs(found):
    _, groups = found
    assert names(groups) == [
        ["old:bracket.off", "new:left.glb", "new:inches.stl"],
        ["old:blank again.off", "old:blank.off"],
        ["old:hills.obj", f"new:{MARKUP}"],
    ]
    _, left, inches = groups[0].members
    assert (left.relation, inches.relation) == ("mirrored", "rescaled")
    assert [25.4 * length for length in inches.dimensions] == pytest.approx([100, 60, 3], rel=0.01)
    assert groups[1].members[1].fit == "file"
    assert "100 x 60 x 3" in str(groups)


def test_the_page_shows_every_member_and_names_stay_text(found):
    page = lxml.html.parse(found[0].parent / "groups.html")
    assert page.xpath("//img/@alt") == [m.id for group in found[1] for m in group.members]
    assert not page.xpath("//*[@onclick]")


def test_a_catalog_filters_the_groups(found):
    store, groups = found
    assert names(duplicates(str(store), "new")) == names(groups)[::2]
    with pytest.raises(VnnError, match="no catalog 'other'"):
        duplicates(str(store), "other")


def test_a_second_run_prints_json_lines_without_starting_ray(found):
    store, groups = found
    command = [sys.executable, "-X", "importtime", "-m", "vnn", "duplicates", "--json"]
    done = subprocess.run([*command, "--store", store], capture_output=True, text=True, check=True)
    lines = [json.loads(line)["members"] for line in done.stdout.splitlines()]
    assert [[f"{m['catalog']}:{m['id']}" for m in line] for line in lines] == names(groups)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert "ray" not in imported


def test_only_new_files_are_read_and_a_changed_one_is_left_out(found, tmp_path, capsys):
    store = str(shutil.copytree(found[0], tmp_path / "store"))
    for seed, name in enumerate(["kept.off", "changed.off", "deleted.off"]):
        write(tmp_path / "later" / name, turned(hills(), seed))
    render(str(tmp_path / "later"), store, up="z", preset="tiny")
    (tmp_path / "later" / "changed.off").write_text("not a mesh")
    (tmp_path / "later" / "deleted.off").unlink()

    [group] = names(duplicates(store, "later"))
    assert sorted(group) == ["later:kept.off", f"new:{MARKUP}", "old:hills.obj"]
    assert "2 shapes were not compared" in capsys.readouterr().err
    counts = json.loads(Store.open(store).runs.read().sort_by("started")["counts"][-1].as_py())
    assert (counts["signatures"], counts["surfaces"]) == (1, 1)
