from itertools import combinations

import numpy as np
import pytest
import trimesh

from tests.geometry.parts import (
    SQUARE,
    circle,
    halved,
    hills,
    joined,
    mirrored,
    plate,
    probe,
    refined,
    screw,
    solid,
    surface,
    tube,
    turned,
    verdict,
)
from vnn_core.catalogs.loading import fetch_file
from vnn_core.geometry.distance import build_tree, closest
from vnn_core.geometry.signature import sketch
from vnn_core.synthetic import CLASSES, make_shape

CORNERS = [(x, y, 2.5) for x in (-40, 40) for y in (-20, 20)]
BOLTS = [(*at, 3) for at in circle(0, 0, 35, 6)]
HANDED = plate([(20, 10, 4), (-30, 12, 2)], depth=2)
CUBE = {"outline": SQUARE, "thickness": 100}


def check(*meshes):
    return verdict(*sorted(meshes, key=lambda mesh: -probe(mesh).faces), simplified_too=True)


def kind(found):
    return found.match, found.fit


@pytest.mark.parametrize("count", [1, 5, 200])
def test_distances_agree_with_trimesh(count):
    rng = np.random.default_rng(count)
    corners = rng.normal(size=(count, 1, 3)) + 0.3 * rng.normal(size=(count, 3, 3))
    points = rng.normal(size=(60, 3))
    nearest = [trimesh.triangles.closest_point(corners, np.tile(p, (count, 1))) - p for p in points]
    offsets, _ = closest(build_tree(corners, np.zeros(count)), points)
    assert np.linalg.norm(offsets, axis=1) == pytest.approx(np.linalg.norm(nearest, axis=2).min(1))


def test_a_small_hole_is_seen_inside_a_large_triangle():
    assert check(plate([(17, -9, 0.5)], thickness=1), plate([], thickness=1)) is None


@pytest.mark.parametrize("label", CLASSES)
def test_summaries_ignore_pose_and_the_copy_is_confirmed(label):
    mesh = make_shape(label, np.random.default_rng(1))
    copy = turned(mesh, 2, scale=25.4)
    assert probe(mirrored(refined(mesh))).moments == pytest.approx(probe(copy).moments, abs=1e-3)
    assert np.isin(sketch(surface(mesh)), sketch(surface(copy))).mean() > 0.8
    found = verdict(mesh, copy)
    assert kind(found) == ("rescaled", "exact")
    assert found.scale == pytest.approx(25.4, rel=1e-4)
    assert "inches" in found.note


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
        found = check(original, turned(mesh, seed))
        assert found.match == "same"
        assert found.deviation_mm < 0.004 * probe(mesh).radius_mm


@pytest.mark.parametrize("seed", range(3))
def test_a_coarser_export_is_the_same_part(seed):
    fine = plate([*BOLTS, (0, 0, 15)], 48, circle(0, 0, 50, 96), 10)
    coarse = plate([*BOLTS, (0, 0, 15)], 14, circle(0, 0, 50, 22), 10)
    assert kind(check(fine, turned(coarse, seed))) == ("same", "remeshed")


@pytest.mark.parametrize("length", [50, 6000])
def test_a_wall_counts_to_a_few_hundredths_whatever_the_tessellation(length):
    assert verdict(tube(250, 6, length, 4), turned(tube(250, 6, length, 9), 0)).match == "same"
    for steps in (4, 9):
        assert verdict(tube(250, 6, length, 4), turned(tube(250, 6.3, length, steps), 0)) is None


@pytest.mark.parametrize("sides", [12, 36])
def test_screws_of_the_next_size_are_different(sides):
    assert verdict(screw(200, 12), turned(screw(200, sides), 0)).match == "same"
    assert verdict(screw(200, 12), turned(screw(205, sides), 0)) is None
    assert verdict(screw(200, 12), turned(screw(201, sides), 0)).match != "same"
    assert verdict(screw(20, 12), turned(screw(20, sides, shank=2.7), 0)) is None


def test_a_slightly_larger_copy_is_rescaled():
    found = verdict(HANDED, turned(HANDED, 0, scale=1.005))
    assert (found.match, found.scale) == ("rescaled", pytest.approx(1.005, rel=1e-5))


def test_a_file_with_no_unit_shares_that_of_a_file_with_the_same_numbers():
    found = verdict(HANDED, turned(HANDED, 0), units=(1000.0, None))
    assert (found.match, found.scale) == ("same", 1)
    assert "metres" in found.note
    assert verdict(HANDED, turned(HANDED, 0), units=(1000.0, 1.0)).match == "rescaled"
    assert verdict(HANDED, turned(HANDED, 0, scale=25.4), units=(25.4, None)).match == "same"
    assert verdict(turned(HANDED, 0, scale=0.001), HANDED, units=(None, 1.0)).match == "same"
    assert verdict(HANDED, turned(HANDED, 0, scale=1000)).match == "rescaled"


@pytest.mark.parametrize("overlap", [0, 1])
def test_a_part_in_two_bodies_is_the_same_as_the_part_fused(overlap):
    shank = solid(trimesh.creation.cylinder(2.5, 20 + overlap, 24), [0, 0, 10 + overlap / 2])
    head = solid(trimesh.creation.cylinder(4.25, 5, 24), [0, 0, 22.5])
    assert verdict(screw(20), turned(joined(shank, head), 0)).match == "same"
    cavity = solid(trimesh.creation.box([1, 1, 1]).invert(), [0, 0, 22.5])
    assert verdict(screw(20), joined(shank, head, cavity)) is None


def test_only_a_handed_part_has_a_mirror_image():
    assert check(HANDED, turned(mirrored(HANDED), 0)).match == "mirrored"
    assert check(refined(HANDED), turned(mirrored(HANDED), 0)).match == "mirrored"
    assert check(plate(CORNERS), turned(mirrored(plate(CORNERS)), 0)).match == "same"


def test_a_simplified_copy_is_found():
    match = check(hills(12), turned(halved(hills(12)), 0, scale=0.1))
    assert kind(match) == ("simplified", "simplified")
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
