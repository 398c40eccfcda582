"""Many distinct meshes, made by deforming real ones."""

import os
import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from vnn_core.meshes.reading import read_mesh

COPIES = 100  # of each real mesh, each deformed differently; a tenth of them in each of ten folders


def write_deformed(real: Path, folder: Path, count: int) -> None:
    """`real` is a folder of OFF meshes with Z up."""
    reals = random.Random(0).sample(sorted(real.rglob("*.off")), count // COPIES)
    with ProcessPoolExecutor() as pool:
        faces = list(pool.map(partial(_write_copies, folder), range(len(reals)), reals))
    os.sync()
    print(f"{len(reals)} real meshes, with {np.mean(faces):.0f} triangles on average")


def deformed(vertices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Stretched, then tapered, twisted and bent along the up axis."""
    centred = (vertices - vertices.mean(axis=0)) / np.ptp(vertices, axis=0).max()
    x, y, z = (centred * rng.uniform(0.75, 1.25, 3)).T
    taper, twist, bend = rng.uniform(-0.4, 0.4, 3)
    plan = (x + 1j * y) * (1 + taper * z) * np.exp(1j * twist * z) + bend * z**2
    return np.c_[plan.real, plan.imag, z]


def _write_copies(folder: Path, number: int, real: Path) -> int:
    """Binary PLY files. Returns the number of triangles in each."""
    mesh = read_mesh(real.read_bytes(), real.name)
    faces = np.empty(len(mesh.faces), [("corners", "u1"), ("indices", "<i4", 3)])
    faces["corners"], faces["indices"] = 3, mesh.faces
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(mesh.vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    for copy in range(COPIES):
        vertices = deformed(mesh.vertices, np.random.default_rng([number, copy])).astype("<f4")
        file = folder / str(copy % 10) / f"{copy:02}-{number:06}.ply"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(header.encode() + vertices.tobytes() + faces.tobytes())
    return len(faces)
