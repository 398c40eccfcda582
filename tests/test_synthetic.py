import numpy as np
import pytest

from vnn_core.duplicates.comparison import compare_parts
from vnn_core.location import Location
from vnn_core.meshes.reading import read_mesh
from vnn_core.synthetic import CLASSES, lifelike_off, make_shape, off_bytes, write_catalog
from vnn_core.synthetic.assets import asset_files
from vnn_core.synthetic.parts import part_files


def contents(folder):
    return {entry.path: (folder / entry.path).read_bytes() for entry in folder.walk()}


@pytest.mark.parametrize("label", CLASSES)
def test_shapes_are_sound_varied_and_stand_on_the_floor(label):
    rng = np.random.default_rng(0)
    proportions = []
    for _ in range(12):
        vertices, faces = make_shape(label, rng)
        assert np.isfinite(vertices).all()
        assert vertices[:, 2].min() == 0
        assert set(faces.ravel()) == set(range(len(vertices)))
        width, _, height = np.ptp(vertices, axis=0)
        proportions.append(height / width)
    assert max(proportions) > 1.3 * min(proportions)


def test_a_lifelike_shape_is_the_plain_one_in_colour_and_millimetres():
    vertices, _ = make_shape("chair", np.random.default_rng(0))
    mesh = read_mesh(lifelike_off("chair", np.random.default_rng(0)), "chair.off")
    assert np.allclose(mesh.dimensions, 1000 * np.ptp(vertices, axis=0))
    assert mesh.appearance


def test_off_bytes_hold_the_exact_mesh():
    vertices, faces = make_shape("mug", np.random.default_rng(0))
    keyword, counts, *rows = off_bytes(vertices, faces).decode().splitlines()
    assert (keyword, counts) == ("OFF", f"{len(vertices)} {len(faces)} 0")
    assert np.array_equal(np.loadtxt(rows[: len(vertices)], np.float32), vertices)
    assert np.array_equal(np.loadtxt(rows[len(vertices) :], int)[:, 1:], faces)


def test_a_larger_catalog_only_adds_files(tmp_path):
    small, large, other = (Location.parse(tmp_path / name) for name in "abc")
    assert write_catalog(small, 4, ["mug"]) == 4
    assert write_catalog(large, 8, ["gear", "mug"]) == 16
    write_catalog(other, 4, ["mug"], seed=1)
    files = contents(large)
    assert contents(small).items() < files.items()
    assert len(set(files.values()) | set(contents(other).values())) == 20
    assert sum("/test/" in path for path in files) == 4
    assert "mug/test/mug_0004.off" in files


def test_the_demos_files_have_the_verdicts_that_its_guides_show(tmp_path):
    folder = Location.parse(tmp_path)
    for name, data in [*part_files(), *asset_files()]:
        (folder / name).write_bytes(data)
    verdicts = {
        ("new_screw.stl", "parts/screws/cap_screw_M5x20.stl"): "same",
        ("new_screw.stl", "parts/screws/cap_screw_M5x25.stl"): None,
        ("parts/projects/corner_piece.stl", "parts/brackets/bracket_40.stl"): "same",
        ("bracket_40_rev_b.stl", "parts/brackets/bracket_40.stl"): None,
        ("delivery/item_3.stl", "parts/brackets/bracket_40.stl"): "rescaled",
        ("new_armchair.glb", "assets/seating/armchair_red.obj"): "same",
    }
    for pair, match in verdicts.items():
        a, b = (str(folder / name) for name in pair)
        assert compare_parts(a, b, None, None, None).match == match, pair
