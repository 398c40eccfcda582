"""Colour views beside pyrender's, and grey views beside those of the first release.

python -m benchmarks.colour pyrender ASSETS     a row for each kit and format
python -m benchmarks.colour grey FOLDER
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import numpy as np
import typer
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.released import CHECKOUT, unpack_release
from benchmarks.render_peers import Pyrender
from benchmarks.turns import take_turns
from vnn_core.catalogs.loading import fetch_file
from vnn_core.meshes.formats import MESH_SUFFIXES
from vnn_core.meshes.mesh import Mesh
from vnn_core.rendering.cameras import to_z_up
from vnn_core.rendering.pyrender_backend import material_for
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views

app = typer.Typer()
OURS, THEIRS = RenderRecipe(colour=True), RenderRecipe(colour=True, backend="pyrender")
FAR_APART = 32  # levels of 255
GREY = """
import hashlib, json, sys, timeit, time, numpy as np
from vnn_core.meshes.mesh import Mesh
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views
for path in sys.stdin:
    mesh = Mesh(**np.load(path.strip()), dimensions=(1, 1, 1), area=1)
    draw = lambda: render_views(mesh, RenderRecipe(), "z")
    digest = hashlib.sha256(draw().tobytes()).hexdigest()
    seconds = min(timeit.repeat(draw, timer=time.process_time, number=1, repeat=5))
    print(json.dumps([digest, seconds]), flush=True)
"""


def mesh_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.suffix.lower() in MESH_SUFFIXES)


def spread(files: list[Path], count: int) -> list[Path]:
    return files[:: max(len(files) // count, 1)][:count]


def unlit(peer: Pyrender, mesh: Mesh) -> np.ndarray:
    """The least that pyrender can do: each mesh is uploaded once, and is neither lit nor framed."""
    paint, corners = mesh.appearance, to_z_up(mesh.vertices, mesh.up or "y")[mesh.faces]
    assert paint
    primitives = [
        peer.pyrender.Primitive(
            corners[paint.picture_of == number].reshape(-1, 3),
            color_0=paint.colours[paint.picture_of == number].reshape(-1, 3) / 255,
            texcoord_0=paint.uv[paint.picture_of == number].reshape(-1, 2),
            material=material_for(paint.pictures[number] if number >= 0 else None),
        )
        for number in np.unique(paint.picture_of)
    ]
    return peer.orbit(peer.pyrender.Mesh(primitives), peer.pyrender.RenderFlags.FLAT)


def compare(meshes: list[Mesh], peer: Pyrender) -> list[float]:
    """Differences are those of a pixel's worst channel, where either side drew something."""
    drawn, counts = dict[str, np.ndarray](), np.zeros(256, int)
    contenders = {
        "ours": lambda mesh: drawn.update(ours=render_views(mesh, OURS, mesh.up or "y")),
        "theirs": lambda mesh: drawn.update(theirs=render_views(mesh, THEIRS, mesh.up or "y")),
        "unlit": lambda mesh: unlit(peer, mesh),
    }
    take_turns(contenders, meshes[-1:], time.process_time)
    seconds, worst = np.zeros(3), 0.0
    for mesh in meshes:
        seconds += list(take_turns(contenders, [mesh], time.process_time).values())
        ours, theirs = drawn["ours"].astype(np.int16), drawn["theirs"]
        differences = np.abs(ours - theirs).max(axis=3)[np.minimum(ours, theirs).min(axis=3) < 255]
        counts += np.bincount(differences, minlength=256)
        worst = max(worst, differences.mean())
    shares = counts / counts.sum()
    agreement = shares @ np.arange(256), worst, 100 * shares[FAR_APART + 1 :].sum()
    return [*agreement, 1e3 * seconds[0] / len(meshes), *(seconds[1:] / seconds[0])]


@app.command()
def pyrender(assets: Path, each: int = 10) -> None:
    """CPU time is from a mesh whose pictures are decoded to its 12 views."""
    groups, peer, rows = defaultdict(list), Pyrender(), []
    for file in mesh_files(assets):
        groups[file.relative_to(assets).parts[0], file.suffix[1:].lower()].append(file)
    with threadpool_limits(1):
        for (kit, suffix), files in sorted(groups.items()):
            meshes = [fetch_file(file).mesh() for file in spread(files, each)]
            coloured = [mesh for mesh in meshes if mesh.appearance]
            for paint in filter(None, (mesh.appearance for mesh in coloured)):
                _ = [picture.pixels for picture in paint.pictures]
            if coloured:
                rows.append([kit, suffix, len(coloured), *compare(coloured, peer)])
    headings = "kit", "format", "files", "mean difference", "worst file", f"% over {FAR_APART}"
    print(tabulate(rows, [*headings, "our ms", "back end, x", "unlit, x"], floatfmt=".2f"))


@app.command()
def grey(folder: Path, count: int = 50) -> None:
    """Both versions draw the same triangles, in turns. A mesh's time is the best of five."""
    with tempfile.TemporaryDirectory() as scratch:
        released, arrays = unpack_release(Path(scratch, "release")), Path(scratch, "mesh.npz")
        command, pipe = [sys.executable, "-P", "-c", GREY], subprocess.PIPE
        versions = [
            subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=env, cwd=scratch)
            for env in (released | {"PYTHONPATH": str(CHECKOUT)}, released)
        ]
        files, equal, seconds = spread(mesh_files(folder), count), 0, np.zeros(2)
        for file, order in zip(files, cycle([1, -1])):  # Neither always goes first.
            mesh, replies = fetch_file(file).mesh(), []
            np.savez(arrays, vertices=mesh.vertices, faces=mesh.faces)
            for version in versions[::order]:
                assert version.stdin
                assert version.stdout
                print(arrays, file=version.stdin, flush=True)
                replies.append(json.loads(version.stdout.readline()))
            equal += replies[0][0] == replies[1][0]
            seconds += [reply[1] for reply in replies[::order]]
        for version in versions:
            version.communicate()
    now, then = 1e3 * seconds / len(files)
    print(f"{equal} of {len(files)} have the same views: {now:.2f} ms, and {then:.2f} before")


if __name__ == "__main__":
    app()
