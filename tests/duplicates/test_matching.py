from itertools import combinations

import numpy as np
import pytest
import trimesh

from tests.duplicates.parts import (
    SQUARE,
    circle,
    halved,
    hills,
    mirrored,
    plate,
    refined,
    surface,
    turned,
)
from vnn_core.catalogs.loading import fetch_file
from vnn_core.duplicates.distance import build_tree, closest, farthest
from vnn_core.duplicates.matching import compare
from vnn_core.duplicates.signature import moments, sketch
from vnn_core.synthetic import CLASSES, make_shape

CORNERS = [(x, y, 2.5) for x in (-40, 40) for y in (-20, 20)]
BOLTS = [(*at, 3) for at in circle(0, 0, 35, 6)]
HANDED = plate([(20, 10, 4), (-30, 12, 2)], depth=2)
CUBE = {"outline": SQUARE, "thickness": 100}


def check(*meshes):
    return compare(*sorted(map(surface, meshes), key=lambda s: -len(s.faces)))


@pytest.mark.parametrize("count", [1, 5, 200])
def test_distances_agree_with_trimesh(count):
    rng = np.random.default_rng(count)
    corners = rng.normal(size=(count, 1, 3)) + 0.3 * rng.normal(size=(count, 3, 3))
    points = rng.normal(size=(60, 3))
    nearest = [trimesh.triangles.closest_point(corners, np.tile(p, (count, 1))) - p for p in points]
    offsets, _ = closest(build_tree(corners), points)
    assert np.linalg.norm(offsets, axis=1) == pytest.approx(np.linalg.norm(nearest, axis=2).min(1))


def test_a_small_hole_is_seen_inside_a_large_triangle():
    holed, whole = (v[f] for v, f in (plate([(17, -9, 0.5)], thickness=1), plate([], thickness=1)))
    assert farthest(build_tree(holed), whole, 0.3) > 0.3
    assert farthest(build_tree(holed), whole, 0.6) <= 0.5


@pytest.mark.parametrize("label", CLASSES)
def test_summaries_ignore_pose_and_the_copy_is_confirmed(label):
    mesh = make_shape(label, np.random.default_rng(1))
    first, copy = surface(mesh), surface(turned(mesh, 2, scale=25.4))
    assert moments(surface(mirrored(refined(mesh)))) == pytest.approx(moments(copy), abs=1e-3)
    assert np.isin(sketch(first), sketch(copy)).mean() > 0.8
    match = compare(first, copy)
    assert (match.relation, match.fit) == ("rescaled", "exact")
    assert match.scale == pytest.approx(25.4, rel=1e-4)
    assert match.dimensions == pytest.approx(25.4 * np.ptp(mesh[0], axis=0), rel=1e-3)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "mesh",
    [
        plate(CORNERS),
        plate([(11, 23, 1)], outline=SQUARE),
        plate(BOLTS, outline=circle(0, 0, 50, 64)),
        plate([*BOLTS, (9, 14, 1)], outline=circle(0, 0, 50, 64), depth=1),
        plate([], **CUBE),
        plate([(11, 23, 2)], **CUBE, depth=4),
        (trimesh.creation.icosphere(1).vertices, trimesh.creation.icosphere(1).faces),
    ],
    ids=["plate", "square", "flange", "keyed flange", "cube", "drilled cube", "ball"],
)
def test_a_symmetric_part_is_found_in_any_pose_and_triangulation(mesh, seed):
    for original in (mesh, refined(mesh)):
        assert check(original, turned(mesh, seed))[:2] == ("same", "exact")


@pytest.mark.parametrize("seed", range(3))
def test_a_coarser_export_is_the_same_part(seed):
    fine = plate([*BOLTS, (0, 0, 15)], 48, circle(0, 0, 50, 96), 10)
    coarse = plate([*BOLTS, (0, 0, 15)], 14, circle(0, 0, 50, 22), 10)
    assert check(fine, turned(coarse, seed))[:2] == ("same", "remeshed")


def test_only_a_handed_part_has_a_mirror_image():
    assert check(HANDED, turned(mirrored(HANDED), 0)).relation == "mirrored"
    assert check(refined(HANDED), turned(mirrored(HANDED), 0)).relation == "mirrored"
    assert check(plate(CORNERS), turned(mirrored(plate(CORNERS)), 0)).relation == "same"


def test_a_simplified_copy_is_found():
    match = check(hills(12), turned(halved(hills(12)), 0, scale=0.1))
    assert (match.relation, match.fit) == ("rescaled", "simplified")
    assert match.scale == pytest.approx(0.1, rel=1e-3)


def test_real_meshes_are_found_after_a_simplifier_has_torn_them(real_data):
    files = sorted(real_data.glob("modelnet10/night_stand/train/*.off"))[:20]
    meshes = [(mesh.vertices, mesh.faces) for mesh in (fetch_file(file).mesh() for file in files)]
    assert sum(bool(check(mesh, turned(halved(mesh), 0))) for mesh in meshes) >= 18


@pytest.mark.parametrize(
    ("label", "numbers"),
    [("night_stand", (59, 60)), ("bathtub", (26, 47)), ("chair", (278, 281)), ("bed", (337, 414))],
)
def test_real_designs_that_differ_by_a_part_are_different(real_data, label, numbers):
    files = (real_data / f"modelnet10/{label}/train/{label}_{n:04}.off" for n in numbers)
    meshes = [fetch_file(file).mesh() for file in files]
    assert check(*((mesh.vertices, mesh.faces) for mesh in meshes)) is None


def test_a_redesign_with_fewer_faces_is_not_taken_for_a_simplified_copy():
    vertices, faces = halved(hills(12))
    vertices[(vertices[:, 0] > 0.3) & (vertices[:, 1] > 0.2), 2] += 0.15
    assert check(hills(12), (vertices, faces)) is None


@pytest.mark.parametrize("depth", [None, 1.5])
def test_plates_that_differ_by_one_small_hole_are_different(depth):
    holes = [
        [],
        [(7, 3, 0.5)],
        CORNERS,
        [*CORNERS, (7, 3, 0.5)],
        [*CORNERS, (8, 3, 0.5)],
        [*CORNERS[1:], (-40, -20, 3)],
        CORNERS[1:],
    ]
    for a, b in combinations([plate(h, depth=depth) for h in holes], 2):
        assert check(a, turned(b, 0)) is None
        assert check(refined(a), b) is None


def test_a_pinhole_counts_even_between_coarse_meshes():
    rim = circle(0, 0, 50, 12)
    assert check(plate([(7, 3, 0.2)], outline=rim), plate([], outline=rim)) is None


@pytest.mark.parametrize("label", CLASSES)
def test_different_shapes_of_a_class_are_different(label):
    rng = np.random.default_rng(0)
    meshes = [make_shape(label, rng) for _ in range(5)]
    assert not any(check(a, b) for a, b in combinations(meshes, 2))


def test_a_chair_without_one_of_its_parts_is_different():
    chair = trimesh.Trimesh(*make_shape("chair", np.random.default_rng(3)), process=False)
    parts = trimesh.graph.connected_components(chair.face_adjacency)
    assert len(parts) > 4
    for part in parts:
        rest = np.delete(chair.faces, part, axis=0)
        assert check((chair.vertices, chair.faces), (chair.vertices, rest)) is None
