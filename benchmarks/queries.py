"""How often a stored shape, saved again in another format, unit, origin and pose, is found first.

python -m benchmarks.queries STORE
"""

import tempfile
from pathlib import Path

import numpy as np
import trimesh
import typer
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from vnn_core.catalogs.loading import fetch_file
from vnn_core.meshes.mesh import Mesh
from vnn_core.searcher import Searcher

FORMATS = ["obj", "stl", "ply", "glb", "3mf"]
UNITS = [0.001, 0.0254, 25.4, 1000]


def is_twin(one: Mesh, other: Mesh) -> bool:
    """Whether two files hold the same corners, once centred and scaled."""
    pairs = (one.vertices, other.vertices), (other.vertices, one.vertices)
    return all(KDTree(a).query(b)[0].max() < 1e-3 for a, b in pairs)


def main(store: str, count: int = 200, seed: int = 0) -> None:
    searcher, random = Searcher(store), np.random.default_rng(seed)
    items = searcher.index.items
    uris = dict(zip(items["id"].to_pylist(), items["uri"].to_pylist(), strict=True))
    found = 0
    with tempfile.TemporaryDirectory() as folder:
        for item in items.take(random.choice(len(items), count, replace=False)).to_pylist():
            mesh = fetch_file(item["uri"]).mesh()
            turned = mesh.vertices @ Rotation.random(rng=random).as_matrix()
            moved = (turned + random.uniform(-5, 5, 3)) * random.choice(UNITS)
            file = Path(folder, f"query.{random.choice(FORMATS)}")
            trimesh.Trimesh(moved, mesh.faces, process=False).export(file)
            [best] = searcher.search(file, k=1)
            if is_twin(mesh, fetch_file(uris[best["id"]]).mesh()):
                found += 1
            else:
                print(f"{item['id']} as {file.suffix}: found {best['id']}", flush=True)
    print(f"{found} of {count} found their original or an identical twin first")


if __name__ == "__main__":
    typer.run(main)
