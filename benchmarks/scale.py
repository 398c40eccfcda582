"""Render a million views into MinIO, beside a tenth as many. Linux only; needs a quiet machine.

python -m benchmarks.scale MODELNET10 WORK_FOLDER
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.testbed import BUCKET, Minio
from vnn_core.meshes.reading import read_mesh
from vnn_core.rendering.recipe import RenderRecipe

COPIES = 100  # of each real mesh, each deformed differently; a tenth of them in each of ten folders
MOST_SLOWDOWN, MOST_MEMORY_GROWTH = 0.15, 1.5
WARM_UP = 0.1  # of the views; the steady rate is fitted to the rest
# getrusage would count the memory of the process that started this one.
DRIVER = """
import json, re, sys, vnn
seconds = vnn.render(*sys.argv[1:], up="z").seconds
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())
print(json.dumps([int(peak[1]) * 1024, seconds]))
"""


class Measured(NamedTuple):
    steady_rate: float
    peak_bytes: int


def deformed(vertices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Stretched, then tapered, twisted and bent along the up axis."""
    centred = (vertices - vertices.mean(axis=0)) / np.ptp(vertices, axis=0).max()
    x, y, z = (centred * rng.uniform(0.75, 1.25, 3)).T
    taper, twist, bend = rng.uniform(-0.4, 0.4, 3)
    plan = (x + 1j * y) * (1 + taper * z) * np.exp(1j * twist * z) + bend * z**2
    return np.c_[plan.real, plan.imag, z]


def write_copies(folder: Path, number: int, real: Path) -> int:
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


def measure(minio: Minio, source: Path, store: str) -> Measured:
    command = [sys.executable, "-c", DRIVER, str(source), f"s3://{BUCKET}/{store}"]
    environment = os.environ | minio.job_environment() | {"RAY_ADDRESS": "local"}
    started, busy = time.monotonic(), _busy_seconds()
    peak, phases = json.loads(subprocess.check_output(command, env=environment))
    seconds, busy = time.monotonic() - started, _busy_seconds() - busy

    stored = minio.objects(f"{store}/")
    files = sorted(minio.committed_files(f"{store}/views"), key=lambda k: stored[k]["LastModified"])
    keys = [
        pq.ParquetFile(pa.BufferReader(minio.get(file))).read(["key"])["key"].to_pylist()
        for file in files
    ]
    meshes = sum(1 for _ in source.rglob("*.ply"))
    if not meshes == sum(map(len, keys)) == len(set().union(*keys)):
        raise SystemExit(f"{store} does not hold one row for each of {meshes} distinct meshes")
    views = np.cumsum(list(map(len, keys))) * RenderRecipe().view_count
    moments = np.array([stored[file]["LastModified"].timestamp() for file in files])
    steady = views > WARM_UP * views[-1]
    rate, millions = np.polyfit(moments[steady] - moments[0], views[steady], 1)[0], views[-1] / 1e6
    size = sum(item["Size"] for item in stored.values())
    print(f"{meshes} meshes, {views[-1]} views in {seconds:.0f} s; seconds by phase: {phases}")
    print(f"  steady rate {rate:.0f} views/s; the driver's peak memory {peak / 1e6:.0f} MB")
    print(
        f"  per million views: {busy / 3600 / millions:.3f} core-hours (the whole machine), "
        f"{size / 1e9 / millions:.2f} GB in {len(stored) / millions:.0f} objects"
    )
    return Measured(rate, peak)


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="a folder of real OFF meshes, Z up")
    parser.add_argument("work", type=Path, help="a folder with 25 GB free; it is left as it was")
    parser.add_argument("--meshes", type=int, default=84_000)
    arguments = parser.parse_args()
    reals = random.Random(0).sample(
        sorted(arguments.real.rglob("*.off")), arguments.meshes // COPIES
    )
    with tempfile.TemporaryDirectory(dir=arguments.work) as work:
        meshes = Path(work, "meshes")
        with ProcessPoolExecutor() as pool:
            faces = list(pool.map(partial(write_copies, meshes), range(len(reals)), reals))
        os.sync()
        print(f"{len(reals)} real meshes, with {np.mean(faces):.0f} triangles on average")
        with Minio(Path(work, "minio")) as minio:
            tenth = measure(minio, meshes / "0", "store/tenth")
            whole = measure(minio, meshes, "store/whole")
    slowdown, growth = (
        1 - whole.steady_rate / tenth.steady_rate,
        whole.peak_bytes / tenth.peak_bytes,
    )
    print(f"against a tenth: steady rate {-slowdown:+.1%}, the driver's memory {growth:.2f}x")
    if slowdown > MOST_SLOWDOWN or growth > MOST_MEMORY_GROWTH:
        raise SystemExit(f"the limits are -{MOST_SLOWDOWN:.0%} and {MOST_MEMORY_GROWTH}x")


if __name__ == "__main__":
    main()
