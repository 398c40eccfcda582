"""First tier on psb-train, and `vnn embed` on the clock, beside the released code in the same run.

python -m benchmarks.presets PSB_TRAIN WORK [--preset default] [--lying random]

Settings were chosen on every second class, so the other classes are given apart.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import typer
from scipy.spatial.transform import Rotation

import vnn
from benchmarks.released import unpack_release
from vnn_core.catalogs.loading import fetch_file
from vnn_core.poses.cues import UPRIGHTS
from vnn_core.store.store import Store
from vnn_core.synthetic import off_bytes

Lying = Literal["as-saved", "random", "six-axes", "half-z-up"]
RELEASED = "released"


def write_turned(source: Path, target: Path, lying: Lying) -> Path:
    """One folder of one format, so that only the shapes can tell how they lie."""
    if lying == "as-saved":
        return source
    shutil.copytree(source, target, dirs_exist_ok=True)
    random, z_up = np.random.default_rng(0), UPRIGHTS[1]
    for file in sorted(target.rglob("*.off")):
        turn = {
            "random": Rotation.random(rng=random).as_matrix(),
            "six-axes": UPRIGHTS[random.integers(6)].T @ z_up,
            "half-z-up": z_up if random.random() < 0.5 else np.eye(3),
        }[lying]
        mesh = fetch_file(file).mesh()
        file.write_bytes(off_bytes(mesh.vertices @ turn.T, mesh.faces))
    return target


def embed(source: Path, store: Path, preset: str, released: dict[str, str]) -> float:
    shutil.rmtree(store, ignore_errors=True)
    command = [sys.executable, "-P", "-m", "vnn", "embed", str(source), f"--store={store}"]
    env, flags = (released, []) if preset == RELEASED else (None, [f"--preset={preset}"])
    start = time.perf_counter()
    subprocess.run(command + flags, env=env, cwd=store.parent, check=True, capture_output=True)
    return time.perf_counter() - start


def first_tiers(store: Path) -> str:
    scored = vnn.evaluate(str(store), protocol="psb", split="all")
    rows = Store.open(store).rankings.rows(scored.evaluation)
    _, classes, sizes = np.unique(
        [r["label"] for r in rows], return_inverse=True, return_counts=True
    )
    hits = (np.compress(np.array(r["neighbour_ids"]) != r["id"], r["relevant"]) for r in rows)
    tiers = np.array([h[: size - 1].mean() for h, size in zip(hits, sizes[classes], strict=True)])
    tuned, others = (tiers[classes % 2 == half].mean() for half in (0, 1))
    return f"{scored.metrics['FT']:.3f} (tuned on {tuned:.3f}, others {others:.3f})"


def main(
    source: Path,
    work: Path,
    preset: Annotated[list[str] | None, typer.Option()] = None,
    lying: Lying = "as-saved",
    warm: Annotated[bool, typer.Option(help="First fill the caches on a few shapes.")] = True,
) -> None:
    work = work.resolve()
    released = unpack_release(work / "code")
    source = write_turned(source.resolve(), work / lying, lying)
    for name in preset or [RELEASED, "default", "fast", "accurate"]:
        if warm:
            embed(next(source.rglob("*.off")).parent, work / "warm", name, released)
        seconds = embed(source, store := work / f"{lying}-{name}", name, released)
        print(f"{name:10}{lying:11}{seconds:6.1f} s   first tier {first_tiers(store)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
