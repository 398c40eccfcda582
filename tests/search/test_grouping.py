from types import SimpleNamespace

import numpy as np

from tests.search.conftest import items_of, tube
from vnn_core.geometry.probes import Probe
from vnn_core.meshes.mesh import checked_mesh
from vnn_core.search.grouping import Models, kinship_of
from vnn_core.search.signal import Ranking


def groups(paths, k=99, differ=(), **columns):
    models = Models(
        items_of(paths, **columns), lambda *rows: "near" if set(rows) & set(differ) else "same"
    )

    def rank(count):
        rows = np.arange(len(paths))[:count]
        return Ranking(rows, np.ones(len(rows)))

    return [sorted(group) for group in models.best(rank, k)[1]]


def test_a_name_in_another_format_needs_the_same_geometry():
    assert groups(["a/Bolt.step", "b/bolt.stl.gz", "c/bolt.obj"], differ=[2]) == [[0, 1], [2]]


def test_only_the_very_same_mesh_is_one_model_at_any_scale():
    washers = tube(5, 1, 16), tube(10, 2, 16), tube(10, 2.04, 16)
    probes = [Probe.of(checked_mesh(one.vertices, one.faces)) for one in washers]
    verifier = SimpleNamespace(of_row=probes.__getitem__)
    assert [kinship_of(verifier, 0, other) for other in (1, 2)] == ["same", "near"]


def test_a_file_that_lacks_a_detail_joins_three_formats_that_agree():
    for odd in (0, 3):
        assert groups(["a.dae", "a.fbx", "a.glb", "a.obj"], differ=[odd]) == [[0, 1, 2, 3]]


def test_a_model_takes_one_file_of_a_format_from_the_nearest_folder():
    paths = ["glb/blue/cup.glb", "glb/red/cup.glb", "obj/red/cup.obj", "obj/blue/cup.obj"]
    assert groups(paths) == [[0, 3], [1, 2]]


def test_a_copy_brings_the_other_formats_of_its_original():
    assert groups(["Copy of a.stl", "a.step", "a.stl"], content_hash=list("xyx")) == [[0, 1, 2]]


def test_other_colours_and_parts_are_not_copies():
    columns = {"colours": ["red", "blue", "red", "red"], "part": [None, None, "leg", None]}
    paths = ["a.obj", "b.obj", "a.obj", "c.obj"]
    assert groups(paths, content_hash=["x"] * 4, **columns) == [[0, 3], [1], [2]]


def test_equal_bytes_that_refer_to_other_meshes_are_not_copies():
    paths = ["a/a.usda", "b/b.usda"]
    assert groups(paths, content_hash=["x", "x"], geometry=["one", "two"]) == [[0], [1]]


def test_many_copies_do_not_crowd_out_other_models():
    found = groups([f"{n}.stl" for n in range(503)], 3, content_hash=["x"] * 500 + list("abc"))
    assert list(map(len, found)) == [500, 1, 1]
