"""Small jobs on the clock, where starting up is most of the work, beside commit 5b05482.

python -m benchmarks.small_jobs MODELNET10 [--job embed|train|demo] [--no-released] [--repeats 3]

embed: 10 new files go into a store of 100. train: on those 100, whose features are stored.
demo: with vnn's and numba's caches empty, and the weights already downloaded.
Each side has its bytecode and its own default recipe. They take turns, and the median counts.
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from enum import StrEnum
from functools import cached_property, partial
from pathlib import Path
from statistics import median
from typing import Annotated

import typer

from benchmarks.released import FORMAT_1, as_installed, run_vnn, unpack_release
from benchmarks.turns import timed

STORED, NEW = 100, 10
Command = Callable[[], str]


class Job(StrEnum):
    embed = "embed"
    train = "train"
    demo = "demo"


class Side:
    """One version of the code. A method named after a job gets a turn ready, off the clock."""

    def __init__(self, environment: dict[str, str], folder: Path, files: list[Path]) -> None:
        self.environment, self.folder, self.files = environment, folder, files
        self.source = folder / "shapes"

    def embed(self, turn: int) -> Command:
        store = self._new_store()
        self._copy(self.files[1 + turn :: len(self.files) // NEW])
        return partial(run_vnn, self.environment, "embed", self.source, store)

    def train(self, turn: int) -> Command:
        """A seed of its own keeps a turn from finding the last one's model in a cache."""
        return partial(run_vnn, self.environment, "train", self._new_store(), f"--seed={turn}")

    def demo(self, turn: int) -> Command:
        out = self.folder / f"demo{turn}"
        empty = {"VNN_CACHE": str(out / "vnn-cache"), "NUMBA_CACHE_DIR": str(out / "numba-cache")}
        return partial(run_vnn, self.environment | empty, "demo", f"--out={out / 'demo'}")

    @cached_property
    def _first_store(self) -> Path:
        store = self.folder / "first"
        for command in ("render", "embed"):
            run_vnn(self.environment, command, self.source, f"--store={store}", "--labels=folders")
        return store

    def _new_store(self) -> str:
        """Puts the source and the store back to the first shapes, and returns the store's flag."""
        first = self._copy(self.files[:: len(self.files) // STORED])
        for file in set(self.source.glob("*/*")) - first:
            file.unlink()
        shutil.rmtree(store := self.folder / "store", ignore_errors=True)
        return f"--store={shutil.copytree(self._first_store, store)}"

    def _copy(self, files: list[Path]) -> set[Path]:
        copies = {self.source / file.parents[1].name / file.name: file for file in files}
        for copy, file in copies.items():
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, copy)
        return set(copies)


def main(
    modelnet: Path,
    job: Annotated[list[Job] | None, typer.Option(help="All three by default.")] = None,
    released: bool = True,
    repeats: int = 3,
) -> None:
    files = sorted(modelnet.glob("*/train/*.off"))
    files = files[: len(files) // STORED * STORED]  # so that even steps give exact counts
    with tempfile.TemporaryDirectory() as scratch:
        sides = {"vnn": Side(as_installed(), Path(scratch, "present"), files)}
        if released:
            code = unpack_release(Path(scratch, "code"))
            sides[FORMAT_1] = Side(code, Path(scratch, "released"), files)
        for name in job or Job:
            seconds: dict[str, list[float]] = {title: [] for title in sides}
            for turn in range(repeats):
                for title, side in sides.items():
                    phases, spent = timed(getattr(side, name)(turn), time.perf_counter)
                    seconds[title].append(spent)
                    print(f"    {title:9}{spent:6.1f} s   {phases}", flush=True)
            medians = {title: median(turns) for title, turns in seconds.items()}
            ratio = f": {medians[FORMAT_1] / medians['vnn']:.2f}x as fast" if released else ""
            print(f"{name}: " + ", ".join(f"{t} {s:.1f} s" for t, s in medians.items()) + ratio)


if __name__ == "__main__":
    typer.run(main)
