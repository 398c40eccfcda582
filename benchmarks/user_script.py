"""CPU time from files to a searchable catalog, and first tier, beside a script of one's own.

python -m benchmarks.user_script PSB_TRAIN [--every 10] [--size 168] [--preset default]

The script reads with trimesh, draws 12 views with moderngl, encodes them in one batch with timm's
DINOv2-S, averages them and saves a FAISS index. Its views have 168 pixels, which cost about half
as much as the usual 224. It is told which axis is up, stores no views, and runs on one thread,
which costs the least CPU time. It gets the fastest of torch's precisions, and does not pay for
finding it.

vnn's times are of the whole machine, which must be quiet, since Ray's workers are not its children.
"""

import shutil
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import vnn
from benchmarks.released import as_installed, run_vnn
from benchmarks.turns import busy_seconds, take_turns, timed
from vnn_core.catalogs.scanning import scan
from vnn_core.metrics.scoring import score
from vnn_core.models.config import EncoderConfig
from vnn_core.rendering.cameras import to_z_up

ENCODER = "vit_small_patch14_dinov2.lvd142m"
PRECISIONS = "float32", "bfloat16", "qint8"
LIBRARIES = "benchmarks.peers", "benchmarks.render_peers", "moderngl", "faiss"
TRIAL_SHAPES, WARMING_SHAPES = 3, 20


class Script:
    def __init__(self, size: int, precision: str) -> None:
        import torch

        from benchmarks import peers, render_peers

        torch.set_num_threads(1)
        self.load, self.renderer = render_peers.load, render_peers.Moderngl(samples=4)
        config = EncoderConfig(name=ENCODER, size=size)
        self.encode = peers.timm_encoder(config, dtype=getattr(torch, precision))

    def describe(self, file: Path) -> np.ndarray:
        vertices, faces = self.load(file)
        features = self.encode(self.renderer.draw(to_z_up(vertices, "y"), faces).copy())
        mean = (features / np.linalg.norm(features, axis=1, keepdims=True)).mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))

    def index(self, files: list[Path], target: Path) -> np.ndarray:
        import faiss

        vectors = np.stack([self.describe(file) for file in files])
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        faiss.write_index(index, str(target))
        return vectors


def fastest_precision(size: int, files: list[Path]) -> str:
    warnings.filterwarnings("ignore", ".*quantiz.*deprecated")
    scripts: dict[str, Callable] = {name: Script(size, name).describe for name in PRECISIONS}
    take_turns(scripts, files[:1], time.process_time)
    seconds = take_turns(scripts, files, time.process_time)
    print(
        "CPU ms a shape:", ", ".join(f"{n} {1e3 * s / len(files):.0f}" for n, s in seconds.items())
    )
    return min(seconds, key=seconds.__getitem__)


def script_seconds(source: Path, work: Path, size: int, every: int) -> float:
    records = scan(str(source)).records
    files, labels = [source / one.paths[0] for one in records], [one.label for one in records]
    importing = timed(lambda: [import_module(name) for name in LIBRARIES], time.process_time)[1]
    precision = fastest_precision(size, files[:TRIAL_SHAPES])
    script, loading = timed(lambda: Script(size, precision), time.process_time)
    index = partial(script.index, files[::every], work / "index")
    vectors, working = timed(index, time.process_time)
    seconds = importing + loading + working * len(files) / len(vectors)
    if every == 1:
        scores = score("psb", lambda rows: 1 - vectors[rows] @ vectors.T, labels, labels)
        quality = f"first tier {scores.metrics['FT']:.3f}"
    else:
        quality = f"estimated from {len(vectors)} of {len(files)} shapes"
    print(f"{'script':10}{seconds:7.1f} CPU s   {quality}; {size} px, {precision}", flush=True)
    return seconds


def vnn_seconds(source: Path, store: Path, preset: str) -> float:
    environment, flags = as_installed(), [f"--store={store}", f"--preset={preset}"]
    return timed(lambda: run_vnn(environment, "embed", source, *flags), busy_seconds)[1]


def main(
    source: Path,
    every: Annotated[int, typer.Option(help="Time the script on every Nth shape.")] = 1,
    size: Annotated[int, typer.Option(help="The script's input, a multiple of 14.")] = 168,
    preset: Annotated[list[str] | None, typer.Option(help="Else `default` and `fast`.")] = None,
) -> None:
    source = source.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        theirs = script_seconds(source, Path(scratch), size, every)
        (few := Path(scratch, "few")).mkdir()
        for file in sorted(source.rglob("*.off"))[:WARMING_SHAPES]:
            shutil.copy(file, few)
        for name in preset or ["default", "fast"]:
            vnn_seconds(few, Path(scratch, f"warm-{name}"), name)  # fills the caches
            seconds = vnn_seconds(source, store := Path(scratch, name), name)
            tier = vnn.evaluate(str(store), protocol="psb", split="all").metrics["FT"]
            ratio = f"{theirs / seconds:.1f}x less than the script"
            print(f"{name:10}{seconds:7.1f} CPU s   first tier {tier:.3f}; {ratio}", flush=True)


if __name__ == "__main__":
    typer.run(main)
