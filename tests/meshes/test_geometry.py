"""Validation, triangulation and the number scanner."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.meshes.writers import terrain
from vnn_core.errors import Refused
from vnn_core.meshes.mesh import checked_mesh
from vnn_core.meshes.polygons import Polygons
from vnn_core.meshes.scenes import affine
from vnn_core.meshes.text import scan_numbers


def test_a_checked_mesh_is_centred_scaled_and_without_strays():
    vertices, faces = terrain(200)
    vertices = np.vstack([[1e9, 0, 0], vertices + 5e6])
    mesh = checked_mesh(vertices, np.vstack([faces + 1, [0, 1, 1]]), "y")
    assert (mesh.vertices.dtype, mesh.faces.dtype, mesh.up) == (np.float32, np.int32, "y")
    assert np.array_equal(mesh.faces, faces)
    assert mesh.vertices.min(axis=0) == pytest.approx(-mesh.vertices.max(axis=0))
    assert np.linalg.norm(mesh.vertices, axis=1).max() == pytest.approx(1)
    assert mesh.dimensions == pytest.approx(np.ptp(vertices[1:], axis=0))


def test_a_few_lost_points_are_dropped_and_many_are_refused():
    vertices, faces = terrain(200)
    vertices[0] = np.nan
    assert len(checked_mesh(vertices, faces).faces) == 199
    vertices[:20] = np.inf
    with pytest.raises(Refused, match="of 200 faces have a NaN or infinite corner"):
        checked_mesh(vertices, faces)


@pytest.mark.parametrize("seed", range(5))
def test_any_simple_polygon_is_covered_exactly(seed):
    random = np.random.default_rng(seed)
    sizes, outlines, area = random.integers(4, 14, 50), [], 0
    for size in sizes:
        angles = (np.arange(size) + random.uniform(0, 0.9, size)) * 2 * np.pi / size
        x, y = random.uniform(0.05, 1, size) * [np.cos(angles), np.sin(angles)]
        area += (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
        outlines.append(Rotation.random(rng=random).apply(np.column_stack([x, y, 0 * x])) + 1e4)
    vertices = np.concatenate(outlines)
    faces = Polygons(vertices, np.arange(len(vertices)), sizes).faces
    assert checked_mesh(vertices, faces).area == pytest.approx(area)


def test_affine_agrees_with_scipy():
    random = np.random.default_rng(0)
    turn, (shift, scale, point) = Rotation.random(7, rng=random), random.normal(size=(3, 7, 3))
    moved = affine(shift, turn.as_quat(), scale) @ np.column_stack([point, np.ones(7)])[..., None]
    assert moved[:, :3, 0] == pytest.approx(turn.apply(point * scale) + shift)


@pytest.mark.parametrize("style", ["%r", "%.6f", "%+.9E", "%g", "%.25f"])
def test_the_scanner_agrees_with_python(style):
    random = np.random.default_rng(0)
    numbers = random.normal(size=3000) * 10.0 ** random.integers(-30, 30, 3000)
    words = [style % number for number in numbers.tolist()]
    expected = [float(word) for word in words]
    assert scan_numbers(" ".join(words).encode()) == pytest.approx(expected, rel=1e-14, abs=0)


def test_the_scanner_takes_every_spelling():
    assert scan_numbers(b".5 5. -.5 1,5 2.5, 7/8/9 3# 4").tolist() == [0.5, 5, -0.5, 1.5, 2.5, 7, 3]
    assert (
        np.isnan(scan_numbers(b"nan -NaN(ind) Infinity -1.#IND00 1.#QNAN")).tolist() == [True] * 5
    )


@pytest.mark.parametrize(
    "word", ["-", ".", "1e", "1.2.3", "1,2,3", "1-2", "0x10", "3mm", "e5", "/"]
)
def test_the_scanner_refuses_what_is_no_number(word):
    with pytest.raises(Refused, match="on line 2 is not a number"):
        scan_numbers(f"1\n2 {word} 3".encode())
