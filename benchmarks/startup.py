"""Wall time of the quick commands, beside importing torch and timm.

python -m benchmarks.startup STORE MESH
"""

import statistics
import subprocess
import sys
import time

import typer

from vnn_core.searcher import Searcher

REPEATS = 3


def seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main(store: str, mesh: str) -> None:
    shape = "{catalog}:{id}".format(**Searcher(store).index.items[:1].to_pylist()[0])
    commands = {
        "import torch": ["-c", "import torch"],
        "import timm": ["-c", "import timm"],
        "vnn --help": ["-m", "vnn", "--help"],
        "vnn status": ["-m", "vnn", "status", "--store", store],
        "vnn search ID": ["-m", "vnn", "search", shape, "--store", store],
        "vnn search MESH": ["-m", "vnn", "search", mesh, "--store", store],
    }
    for name, arguments in commands.items():
        print(f"{name:16} {statistics.median(seconds(arguments) for _ in range(REPEATS)):.2f} s")


if __name__ == "__main__":
    typer.run(main)
