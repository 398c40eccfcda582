"""One chair as programs really save it, and files that are broken."""

import csv

import numpy as np
import pytest

from tests.meshes.compare import ORDINARY, assert_same_surface, read_path
from vnn_core.errors import Refused
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views

with open(ORDINARY / "cases.csv", encoding="utf-8") as table:
    EXPECTED = {row["file"]: row["expected"] for row in csv.DictReader(table)}

# Of the files that may be read or refused, these are refused.
DECLINED = {
    "same/stl_no_endsolid.stl": "truncated",
}
SAME = [name for name, result in EXPECTED.items() if result.startswith("same views")]
BROKEN = [name for name in EXPECTED if name.startswith("refuse/")]


@pytest.fixture(scope="module")
def clean():
    mesh = read_path(ORDINARY / "clean.off")
    return mesh, render_views(mesh, RenderRecipe(), "z")


def test_the_clean_chair(clean):
    mesh, _ = clean
    assert (len(mesh.faces), mesh.dimensions, mesh.up) == (104, (44, 40, 112), None)
    assert mesh.area == pytest.approx(13073.895)


@pytest.mark.parametrize("name", [name for name in SAME if name not in DECLINED])
def test_every_save_gives_the_clean_chair(name, clean):
    mesh = read_path(ORDINARY / name)
    lossy = any(word in name for word in ("draco", "quantised", "meshopt"))
    assert_same_surface(mesh, clean[0], 1e-3 if lossy else 1e-5)
    difference = np.abs(render_views(mesh, RenderRecipe(), "z").astype(int) - clean[1])
    assert (difference > 12).mean() < (2e-3 if lossy else 2e-4)


@pytest.mark.parametrize(("name", "cause"), DECLINED.items())
def test_a_save_that_is_not_read_is_refused_by_name(name, cause):
    assert "named refusal" in EXPECTED[name]
    with pytest.raises(Refused, match=cause):
        read_path(ORDINARY / name)


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_refused_with_its_cause(name):
    cause = EXPECTED[name].removeprefix("refuse: ").split(",")[0].split(" (")[0]
    with pytest.raises(Refused, match="not a model" if cause.startswith("skip") else cause):
        read_path(ORDINARY / name)


@pytest.mark.parametrize(
    ("name", "up"),
    [
        ("glb_plain.glb", "y"),
        ("dae_triangles.dae", "z"),
        ("3mf_plain.3mf", "z"),
        ("step_solids.step", None),
        ("obj_plain.obj", None),
        ("stl_ascii.stl", None),
        ("ply_big.ply", None),
    ],
)
def test_the_declared_up_axis(name, up):
    assert read_path(ORDINARY / "same" / name).up == up
