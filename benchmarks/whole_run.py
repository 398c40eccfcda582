"""Wall time of `vnn run`, beside the sum of its kernels' own times on all cores.

python -m benchmarks.whole_run FOLDER NEW_STORE

The kernels are timed warm, with no Ray, as CPU time on one thread. Rendering and encoding are
timed on every 20th shape. Their sum is divided by the number of cores, as if all scaled perfectly.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
import typer
from threadpoolctl import threadpool_limits

from benchmarks.commands import in_a_shell
from benchmarks.render import ours as render
from benchmarks.train_head import ours as train
from benchmarks.train_head import training_set
from vnn_core.models.encoding import ViewEncoder
from vnn_core.searcher import Searcher
from vnn_core.store.arrays import read_views

EVERY = 20


def kernel_seconds(folder: Path, store: str) -> dict[str, float]:
    seconds = {}

    @contextmanager
    def kernel(name: str, times: float = 1) -> Iterator[None]:
        start = time.process_time()
        yield
        seconds[name] = times * (time.process_time() - start)

    searcher = Searcher(store)
    items, model = searcher.index.items.to_pydict(), searcher.model
    files, keys = [folder / name for name in items["id"]], sorted(set(items["key"]))
    with tempfile.TemporaryDirectory() as scratch:
        render(folder, files[:2], Path(scratch, "warm"))
        with kernel("render", len(files) / len(files[::EVERY])):
            render(folder, files[::EVERY], Path(scratch, "timed"))
    located = searcher.store.views.locate(searcher.release.recipe)
    views = read_views(searcher.store, [located[key] for key in keys[::EVERY]], model.spec.views)
    encode = ViewEncoder(model.spec.encoder, threads=1)
    with kernel("encode", len(keys) / len(views)):
        features = np.stack([encode(shape, len(shape)) for shape in views])
    model.describe(features[:1])
    with kernel("describe", len(keys) / len(views)):
        model.describe(features)
    examples = training_set(store)[0]
    with kernel("train"):
        list(train(*examples))
    return seconds


def main(folder: Path, store: str) -> None:
    start = time.perf_counter()
    in_a_shell()("run", str(folder), store=store)
    wall, cores = time.perf_counter() - start, os.cpu_count() or 1
    torch.set_num_threads(1)
    with threadpool_limits(1):
        seconds = kernel_seconds(folder.resolve(), store)
    ideal = sum(seconds.values()) / cores
    print("CPU seconds:", ", ".join(f"{name} {value:.0f}" for name, value in seconds.items()))
    print(f"wall {wall:.0f} s; kernels on {cores} cores {ideal:.0f} s: {wall / ideal:.2f}x")


if __name__ == "__main__":
    typer.run(main)
