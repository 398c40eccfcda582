"""Times each mesh reader beside trimesh: `python -m benchmarks.readers [--formats ...]`.

Times are CPU seconds from bytes in memory to a mesh, warm, the best of several runs; ours include
validation. trimesh is timed as it comes, and without its own clean-up (`process=False`).
`--scaling` reads 1 and 10 million triangles in fresh processes instead, for time and peak memory.
"""

import argparse
import io
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.meshes.writers import WRITERS, terrain
from vnn_core.meshes.reading import read_mesh


def best_seconds(work: Callable[[], object], budget: float = 0.5) -> float:
    times: list[float] = []
    while sum(times) < budget:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def read_with_trimesh(data: bytes, name: str, process: bool = True) -> int:
    import trimesh

    suffix = Path(name).suffix[1:]
    return len(trimesh.load(io.BytesIO(data), suffix, force="mesh", process=process).faces)


def compare(names: list[str], sizes: list[int]) -> None:
    print("| file | triangles | vnn ms | trimesh ms | ratio | unprocessed ms | ratio |")
    print("|---|---|---|---|---|---|---|")
    for name in names:
        warm_up = WRITERS[name](*terrain(8))
        read_mesh(warm_up, name)
        read_with_trimesh(warm_up, name)
        for size in sizes:
            vertices, faces = terrain(size)
            data = WRITERS[name](vertices, faces)
            if len(read_mesh(data, name).faces) != len(faces):
                raise SystemExit(f"{name} was misread")
            ours = best_seconds(partial(read_mesh, data, name))
            row = f"| {name} | {len(faces):,} | {ours * 1e3:,.2f} |"
            for process in (True, False):
                theirs = best_seconds(partial(read_with_trimesh, data, name, process))
                row += f" {theirs * 1e3:,.2f} | {theirs / ours:.1f}x |"
            print(row, flush=True)


def write_file(path: Path, size: int) -> None:
    path.write_bytes(WRITERS[path.name](*terrain(size)))


def measure_file(path: Path) -> tuple[int, float, float]:
    """Triangles, CPU seconds, and the process's peak resident bytes, the file's included."""
    import resource  # not on Windows

    read_mesh(WRITERS[path.name](*terrain(8)), path.name)
    data = path.read_bytes()
    start = time.process_time()
    triangles = len(read_mesh(data, path.name).faces)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return triangles, seconds, peak * (1 if sys.platform == "darwin" else 1024)


def scaling(names: list[str], sizes: list[int]) -> None:
    print("| file | triangles | file MB | seconds | ns per triangle | peak MB |")
    print("|---|---|---|---|---|---|")
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with fresh, tempfile.TemporaryDirectory() as folder:
        for name in names:
            for size in sizes:
                path = Path(folder, name)
                fresh.submit(write_file, path, size).result()
                triangles, seconds, peak = fresh.submit(measure_file, path).result()
                print(
                    f"| {name} | {triangles:,} | {path.stat().st_size / 1e6:,.0f} | {seconds:.2f} "
                    f"| {seconds / triangles * 1e9:,.0f} | {peak / 1e6:,.0f} |",
                    flush=True,
                )
                path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--triangles", nargs="+", type=int, help="sizes to use instead")
    parser.add_argument("--scaling", action="store_true", help="our time and memory alone")
    options = parser.parse_args()
    if options.scaling:
        scaling(options.formats, options.triangles or [1_000_000, 10_000_000])
    else:
        compare(options.formats, options.triangles or [5_000, 1_000_000])


if __name__ == "__main__":
    main()
