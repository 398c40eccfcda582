"""A small library as an engineer or a librarian has one: sizes, formats, colours and a plate."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import trimesh

import vnn
from vnn_core.store.schemas import ATTRIBUTES
from vnn_core.synthetic import make_shape

PLATE = Path(__file__).parents[1] / "data/scenes/print_plate_a.3mf"
RED, GREEN, BLUE = (200, 30, 30), (30, 180, 40), (30, 40, 200)


def items_of(paths, **columns):
    """Items with no store behind them. Their ids are their paths, unless given."""
    count = len(paths)
    texts = ("part", "label", "sub_label", "colours", "geometry")
    defaults = dict.fromkeys(texts, pa.nulls(count, pa.string())) | {"catalog": ["c"] * count}
    attributes = pa.array(columns.pop("attributes", [None] * count), ATTRIBUTES)
    own = {"id": paths, "content_hash": paths, "path": paths, "attributes": attributes}
    return pa.table(defaults | own | {"format": [p.rpartition(".")[2] for p in paths]} | columns)


def shape(label, seed=0, scale=100.0, colour=None):
    vertices, faces = make_shape(label, np.random.default_rng(seed))
    mesh = trimesh.Trimesh(vertices * scale, faces, process=False)
    if colour:
        mesh.visual.vertex_colors = (*colour, 255)
    return mesh


def tube(outer, length, sections=48):
    return trimesh.creation.annulus(0.6 * outer, outer, length, sections)


def saved(mesh, file):
    file.parent.mkdir(parents=True, exist_ok=True)
    mesh.export(file)
    return file


@pytest.fixture(scope="session")
def library_store(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    meshes = {
        "kit/stl/chairRounded.stl": shape("chair"),
        "kit/obj/chairRounded.obj": shape("chair", scale=0.075),
        "old/Copy of chair.stl": shape("chair"),
        "other/chairRounded.ply": shape("chair", 5),
        "kit/stl/table.stl": shape("table"),
        **{f"mugs/{n}.ply": shape("mug", colour=c) for n, c in enumerate([RED, GREEN, BLUE])},
        **{f"tubes/Tube M{d}x{n}.stl": tube(d, n) for d, n in [(5, 20), (5, 23), (20, 86), (8, 5)]},
    }
    rows = [["path", "id", "label", "Material", "price"]]
    for number, (path, mesh) in enumerate(meshes.items()):
        saved(mesh, folder / "files" / path)
        is_tube = path.startswith("tubes")
        shape_id, label = (f"PN-{1000 + number}", "tube") if is_tube else (path, "thing")
        rows.append([path, shape_id, label, "Steel" if is_tube else "oak", number])
    shutil.copy(PLATE, folder / "files/plate.3mf")
    with open(folder / "files/library.csv", "w", newline="") as file:
        csv.writer(file).writerows([*rows, ["plate.3mf", "plate.3mf", "plate", "", ""]])
    vnn.embed(str(folder / "files/library.csv"), str(folder / "store"), up="z", preset="tiny")
    return folder / "store"


@pytest.fixture(scope="session")
def library(library_store):
    return vnn.Searcher(library_store)
