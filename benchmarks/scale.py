"""Render a million views into MinIO, beside a tenth as many. Linux only; needs a quiet machine.

python -m benchmarks.scale MODELNET10 WORK_FOLDER
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer

from benchmarks.deformed import write_deformed
from benchmarks.testbed import BUCKET, Minio
from benchmarks.turns import busy_seconds
from vnn_core.rendering.recipe import RenderRecipe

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


def measure(minio: Minio, source: Path, store: str) -> Measured:
    command = [sys.executable, "-c", DRIVER, str(source), f"s3://{BUCKET}/{store}"]
    environment = os.environ | minio.job_environment() | {"RAY_ADDRESS": "local"}
    started, busy = time.monotonic(), busy_seconds()
    peak, phases = json.loads(subprocess.check_output(command, env=environment))
    seconds, busy = time.monotonic() - started, busy_seconds() - busy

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


def main(real: Path, work: Path, count: int = 84_000) -> None:
    """REAL holds OFF meshes with Z up. WORK needs 25 GB free, and is left as it was."""
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        meshes = Path(scratch, "meshes")
        write_deformed(real, meshes, count)
        with Minio(Path(scratch, "minio")) as minio:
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
    typer.run(main)
