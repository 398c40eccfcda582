"""Plant altered copies of a store's shapes as a second catalog, and count those that are found.

python -m benchmarks.duplicates STORE FOLDER

This adds to the store, so give it a copy. Each of the two sets has 200 copies of other shapes.
In "one", a copy has one alteration; in "all", it has them all.
The copies are rendered and not encoded, so geometry alone must find them, as copies or
as relatives.
"""

from collections import Counter, defaultdict
from pathlib import Path

import fast_simplification
import numpy as np
import trimesh
import typer
from scipy.spatial.transform import Rotation

from vnn.pipelines.duplicates import duplicates
from vnn.pipelines.render import render
from vnn.pipelines.runtime.cluster import ray_scope
from vnn_core.catalogs.loading import fetch_file
from vnn_core.duplicates.listing import everyone
from vnn_core.store.shape_rows import readable_shapes
from vnn_core.store.store import Store

COPIES = 200
CATALOG = "planted"
ALTERATIONS = ["format", "scale", "order", "halved", "rotation", "mirror"]


def write_copy(source: str, stem: Path, alterations: list[str], rng: np.random.Generator) -> str:
    """Returns the copy's file name."""
    mesh = fetch_file(source).mesh()
    vertices, faces = mesh.vertices.astype(np.float64), mesh.faces
    vertices *= max(mesh.dimensions) / np.ptp(vertices, axis=0).max()
    if "halved" in alterations:
        vertices, faces = fast_simplification.simplify(vertices, faces, 0.5)
    if "scale" in alterations:
        vertices = vertices * 10 ** rng.uniform(-2, 2)
    if "order" in alterations:
        order = rng.permutation(len(vertices))
        vertices, faces = vertices[order], rng.permutation(np.argsort(order)[faces])
    if "rotation" in alterations:
        vertices = Rotation.from_quat(rng.normal(size=4)).apply(vertices)
    if "mirror" in alterations:
        vertices = vertices * [-1, 1, 1]
    suffix = rng.choice([".stl", ".obj", ".ply", ".glb"]) if "format" in alterations else ".off"
    trimesh.Trimesh(vertices, faces, process=False).export(stem.with_suffix(suffix))
    return stem.with_suffix(suffix).name


def main(store: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    shapes = readable_shapes(Store.open(store)).to_pylist()
    shapes = [shape for shape in shapes if shape["catalog"] != CATALOG]
    # The limits were chosen on copies of training shapes.
    pool = [shape for shape in shapes if shape["split"] == "test"]
    planted = []
    for number, row in enumerate(rng.choice(len(pool), 2 * COPIES, replace=False)):
        one = ALTERATIONS[number % len(ALTERATIONS)]
        case, alterations = (f"one: {one}", [one]) if number < COPIES else ("all", ALTERATIONS)
        name = write_copy(pool[row]["uri"], folder / f"{number:03}", alterations, rng)
        planted.append((case, (CATALOG, name), (pool[row]["catalog"], pool[row]["id"])))

    with ray_scope():
        render(str(folder), store, CATALOG, up="z")
        groups = duplicates(store, relatives=True)
    groups_of = defaultdict(set)
    for group in groups:
        for member in everyone(group):
            groups_of[member.catalog, member.id].add(group.group)
    total, found = Counter[str](), Counter[str]()
    for case, copy, original in planted:
        for name in {case, case.partition(":")[0]}:
            total[name] += 1
            found[name] += bool(groups_of[copy] & groups_of[original])
    for name in sorted(total):
        print(f"{name:15}{found[name]:4} of {total[name]:3}  {found[name] / total[name]:.1%}")
    others = sum(all(m.catalog != CATALOG for m in everyone(group)) for group in groups)
    print(f"{others} groups have no planted member")


if __name__ == "__main__":
    typer.run(main)
