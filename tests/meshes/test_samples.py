"""Public test files of trimesh, Assimp and the 3MF Consortium."""

import csv
import re

import pytest

from tests.meshes.compare import read_path
from vnn_core.errors import Refused

# Where the area in cases.csv, which is trimesh's, is not the file's.
AREAS = {
    "3mf-samples/multiple_cylinders.3mf": 11233.1 / 6,  # one of six copies on a plate
    "assimp/ConcavePolygon.dae": 0.245497,  # by the shoelace formula; Assimp loses six triangles
    "assimp/concave_polygon.obj": 0.245497,
    "assimp/library_animation_clips.dae": 81.8617,  # a skin, which trimesh drops; Assimp's area
    "assimp/Mesh_PrimitiveMode_05.gltf": 1,
    "assimp/MorphPrimitivesTest.gltf": 1.05745,
    "trimesh/featuretype.STEP": 34731.8,  # in millimetres, not metres
    "trimesh/wallhole.obj": 721.421,
}
REFUSED = {"trimesh/points_bin.ply": "point cloud"}


def test_every_sample_has_its_area_or_is_refused(real_data):
    folder = real_data / "format-samples"
    with open(folder / "cases.csv", encoding="utf-8") as table:
        rows = list(csv.reader(table))[1:]
    assert len(rows) == 43
    for name, _, trimesh_result, *_ in rows:
        if name in REFUSED:
            with pytest.raises(Refused, match=REFUSED[name]):
                read_path(folder / name)
            continue
        area = AREAS.get(name) or float(re.search(r"area (\S+)", trimesh_result)[1])
        assert read_path(folder / name).area == pytest.approx(area, rel=2e-4), name


def test_default_morph_weights_raise_the_plane(real_data):
    mesh = read_path(real_data / "format-samples/assimp/MorphPrimitivesTest.gltf")
    assert mesh.dimensions == pytest.approx((1, 0.1, 1))  # half of the target's 0.2
