"""A damaged file gives a valid mesh or a refusal, never another exception or a crash."""

import random
import re
import zipfile

import numpy as np
import pytest

from tests.meshes import writers
from tests.meshes.compare import ORDINARY, assert_same_surface
from vnn_core.errors import Refused
from vnn_core.meshes.reading import read_mesh

ROUNDS = 150
SEEDS = """
    off_concave_ngon.off obj_negative_interleaved.obj obj_concave_ngon.obj stl_ascii.stl
    stl_binary.STL ply_ascii_quads.ply ply_binary_quads.ply ply_big.ply ply_tristrips.ply
    gltf_embedded.gltf glb_sparse.glb glb_skinned.glb glb_gpu_instancing.glb glb_fans.glb
    glb_morph_default_weight.glb dae_polylist_concave.dae dae_instance_node.dae dae_polygons.DAE
    dae_rotate_scale.dae dae_tristrips.dae 3mf_components.3mf
""".split()  # noqa: SIM905
WORDS = [
    b"0",
    b"1",
    b"-1",
    b"9",
    b"2147483648",
    b"9" * 30,
    b"1e999",
    b"nan",
    b"0.5",
    b"null",
    b"[]",
]


def mutated(data, chance):
    at = chance.randrange(len(data))
    match chance.randrange(5):
        case 0:
            return data[:at] + chance.randbytes(1) + data[at + 1 :]
        case 1:
            return data[:at] + data[at + chance.randrange(1, 40) :]
        case 2:
            return data[:at] + data[chance.randrange(len(data)) :][:40] + data[at:]
    start, end = chance.choice([word.span() for word in re.finditer(rb"\d+", data)])
    word = chance.choice(WORDS)
    if data.startswith(b"glTF"):  # keeps the length that the header declares
        word = word.ljust(end - start)[: end - start]
    return data[:start] + word + data[end:]


def count_refusals(files, name):
    refusals = 0
    for data in files:
        try:
            mesh = read_mesh(data, name)
        except Refused:
            refusals += 1
            continue
        assert np.linalg.norm(mesh.vertices, axis=1).max() == pytest.approx(1, abs=1e-5)
        assert np.array_equal(np.unique(mesh.faces), np.arange(len(mesh.vertices)))
        assert 0 < mesh.area < np.inf
    return refusals


@pytest.mark.parametrize("name", SEEDS)
def test_mutated_files(name):
    data, chance = (ORDINARY / "same" / name).read_bytes(), random.Random(name)
    assert count_refusals((mutated(data, chance) for _ in range(ROUNDS)), name) > 0


def test_mutated_xml_in_a_sound_archive():
    with zipfile.ZipFile(ORDINARY / "same/3mf_components.3mf") as archive:
        model, chance = archive.read("3D/3dmodel.model"), random.Random(0)
    files = (writers.package_3mf(mutated(model, chance)) for _ in range(ROUNDS))
    assert 0 < count_refusals(files, "a.3mf") < ROUNDS


@pytest.mark.parametrize("name", [name for name in writers.WRITERS if name != "text.obj"])
def test_a_file_cut_before_its_last_number_is_refused(name):
    data = writers.WRITERS[name](*writers.terrain(18))
    whole = read_mesh(data, name)
    for end in range(0, len(data) - 3, 7):
        try:
            mesh = read_mesh(data[:end], name)
        except Refused:
            continue
        assert_same_surface(mesh, whole)
