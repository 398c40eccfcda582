"""Write folders of meshes unlike ModelNet's, for benchmarks.render: scans, slivers and scenes.

python -m benchmarks.hard_meshes FOLDER
"""

from pathlib import Path

import numpy as np
import trimesh
import typer

COUNT = 3


def scan(rng: np.random.Generator) -> trimesh.Trimesh:
    """A rough ring of 2 million tiny triangles."""
    mesh = trimesh.creation.torus(1, 0.45, 1000, 1000)
    bumps = np.sin(mesh.vertices @ rng.normal(0, 6, (3, 3)))
    mesh.vertices += 0.04 * bumps + rng.normal(0, 3e-4, bumps.shape)
    return mesh


def slivers(rng: np.random.Generator) -> trimesh.Trimesh:
    """Pipes as CAD exports them: 40,000 triangles, half of them as long as the shape."""
    pipes = [
        trimesh.creation.cylinder(0.05, 2, 256, transform=_placed(rng, 0.2)) for _ in range(40)
    ]
    return trimesh.util.concatenate(pipes)


def scene(rng: np.random.Generator) -> trimesh.Scene:
    """1,000 nodes that share 20 meshes."""
    parts = [trimesh.creation.capsule(*rng.uniform(0.1, 0.5, 2), (8, 8)) for _ in range(20)]
    whole = trimesh.Scene({str(number): part for number, part in enumerate(parts)})
    for node in range(1000 - len(parts)):
        whole.graph.update(f"n{node}", matrix=_placed(rng, 3), geometry=str(node % len(parts)))
    return whole


def _placed(rng: np.random.Generator, spread: float) -> np.ndarray:
    angles, place = rng.uniform(0, 7, 3), rng.normal(0, spread, 3)
    return trimesh.transformations.compose_matrix(angles=angles, translate=place)


def main(folder: Path) -> None:
    for make, suffix in ((scan, "ply"), (slivers, "stl"), (scene, "glb")):
        (folder / make.__name__).mkdir(parents=True, exist_ok=True)
        for seed in range(COUNT):
            make(np.random.default_rng(seed)).export(folder / make.__name__ / f"{seed}.{suffix}")


if __name__ == "__main__":
    typer.run(main)
