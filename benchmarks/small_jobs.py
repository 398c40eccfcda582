"""Small jobs on the clock, where starting up is most of the work, beside commit 5b05482.

python -m benchmarks.small_jobs MODELNET10 [--job embed|train|demo] [--no-released] [--repeats 3]
    [--submit]

embed: 10 new files go into a store of 100. train: on those 100, whose features are stored.
demo: with vnn's and numba's caches empty, and the weights already downloaded.
Each side has its bytecode and its own default recipe. They take turns, and the median counts.
"""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from enum import StrEnum
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Annotated
from unittest.mock import patch

import typer

from benchmarks.released import FORMAT_1, as_installed, run_vnn, unpack_release
from benchmarks.turns import timed
from vnn.pipelines.runtime.nodes import loopback_head

STORED, NEW = 100, 10
SEEDS = count()
Command = Callable[[], str]


class Job(StrEnum):
    embed = "embed"
    train = "train"
    demo = "demo"


class Side:
    """One version of the code. A method named after a job gets a turn ready, off the clock."""

    def __init__(self, environment: dict[str, str], folder: Path, files: list[Path]) -> None:
        self.environment, self.folder, self.files = environment, folder, files
        self.vnn = partial(run_vnn, environment)
        self.source = folder / "shapes"

    def embed(self, turn: int) -> Command:
        store = self._new_store()
        self._copy(self.files[1 + turn :: len(self.files) // NEW])
        return partial(self.vnn, "embed", self.source, store)

    def train(self, turn: int) -> Command:
        """A seed of its own keeps a turn from finding the last one's model in a cache."""
        return partial(self.vnn, "train", self._new_store(), f"--seed={next(SEEDS)}")

    def demo(self, turn: int) -> Command:
        out = self.folder / f"demo{turn}"
        empty = {"VNN_CACHE": str(out / "vnn-cache"), "NUMBA_CACHE_DIR": str(out / "numba-cache")}
        return partial(run_vnn, self.environment | empty, "demo", f"--out={out / 'demo'}")

    def _first_store(self) -> Path:
        store = self.folder / "first"
        for command in () if store.exists() else ("render", "embed"):
            run_vnn(self.environment, command, self.source, f"--store={store}", "--labels=folders")
        return store

    def _new_store(self) -> str:
        """Puts the source and the store back to the first shapes, and returns the store's flag."""
        first = self._copy(self.files[:: len(self.files) // STORED])
        for file in set(self.source.glob("*/*")) - first:
            file.unlink()
        shutil.rmtree(store := self.folder / "store", ignore_errors=True)
        return f"--store={shutil.copytree(self._first_store(), store)}"

    def _copy(self, files: list[Path]) -> set[Path]:
        copies = {self.source / file.parents[1].name / file.name: file for file in files}
        for copy, file in copies.items():
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, copy)
        return set(copies)


def race(job: Job, sides: dict[str, Side], repeats: int) -> None:
    seconds: dict[str, list[float]] = {title: [] for title in sides}
    for turn in range(repeats):
        for title, side in sides.items():
            log, spent = timed(getattr(side, job)(turn), time.perf_counter)
            seconds[title].append(spent)
            print(f"    {title:9}{spent:6.1f} s  ", *re.findall("seconds: (.*)", log), flush=True)
    for title, turns in seconds.items():
        ratio = median(turns) / median(seconds["vnn"])
        print(f"{job:6}{title:9}{median(turns):6.1f} s: {ratio:.2f}x vnn's time", flush=True)


def main(
    modelnet: Path,
    job: Annotated[list[Job] | None, typer.Option(help="All three by default.")] = None,
    released: bool = True,
    repeats: int = 3,
    submit: Annotated[bool, typer.Option(help="Also embed and train as Ray jobs.")] = False,
) -> None:
    files = sorted(modelnet.glob("*/train/*.off"))
    files = files[: len(files) // STORED * STORED]  # so that even steps give exact counts
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sides = {"vnn": Side(present := as_installed(), scratch / "present", files)}
        if released:
            sides[FORMAT_1] = Side(unpack_release(scratch / "code"), scratch / "released", files)
        submitted = {}
        if submit:
            stack.enter_context(patch.dict(os.environ, present))
            client = present | stack.enter_context(loopback_head())
            submitted["as a job"] = side = Side(present, scratch / "present", files)
            side.vnn = partial(run_vnn, client, submit=True)
        for name in job or Job:
            race(name, sides if name == Job.demo else sides | submitted, repeats)


if __name__ == "__main__":
    typer.run(main)
