import shutil

import pytest
import trimesh

from tests.geometry.parts import halved, hills, mirrored, plate, screw, turned
from vnn.pipelines.render import render

HOLES = [(20, 10, 4), (-30, 12, 2)]
BRACKET = plate(HOLES, 48, depth=2)
MARKUP = "=<b onclick='x'>&amp;.ply"
CATALOGS = {
    "old": {
        "bracket.off": BRACKET,
        "drilled.off": plate([*HOLES, (0, -9, 0.5)], 48, depth=2),
        "hills.obj": hills(),
        "blank.off": plate([]),
        "Copy of blank.off": plate([]),
        **{f"screws/M5x{length}.stl": screw(length) for length in (20, 25, 60)},
    },
    "new": {
        "coarse.stl": turned(plate(HOLES, 24, depth=2), 3),
        "inches.stl": turned(plate(HOLES, 24, depth=2), 0, scale=1 / 25.4),
        "left.stl": turned(mirrored(plate(HOLES, 32, depth=2)), 1),
        MARKUP: turned(halved(hills()), 2),
    },
}


def write(file, mesh, colour=None):
    file.parent.mkdir(parents=True, exist_ok=True)
    trimesh.Trimesh(*mesh, process=False, vertex_colors=colour).export(file)


def write_plate(file, parts):
    """A 3MF project of some named meshes, each so many times."""
    scene = trimesh.Scene()
    for row, (name, (mesh, count)) in enumerate(parts.items()):
        scene.geometry[name] = trimesh.Trimesh(*mesh, process=False)
        for copy in range(count):
            place = trimesh.transformations.translation_matrix([120 * copy, 120 * row, 0])
            scene.graph.update(f"{name} {copy}", matrix=place, geometry=name)
    scene.export(file)


@pytest.fixture(scope="session")
def library(cluster, tmp_path_factory):
    """A folder with `store`, and with `new`. The sources of `old` are gone."""
    folder = tmp_path_factory.mktemp("duplicates")
    for catalog, files in CATALOGS.items():
        for name, mesh in files.items():
            write(folder / catalog / name, mesh)
    write(folder / "old/ketchup.ply", screw(9), [200, 0, 0])
    write(folder / "new/mustard.ply", screw(9), [220, 200, 0])
    write_plate(folder / "old/kit.3mf", {"bolt": (screw(20, 36), 4), "stud": (screw(41), 1)})
    (folder / "new/broken.stl").write_text("solid")
    for catalog in CATALOGS:
        render(str(folder / catalog), str(folder / "store"), up="z", preset="tiny")
    shutil.rmtree(folder / "old")
    return folder
