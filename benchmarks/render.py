"""CPU time from mesh files to 12 stored views, warm and in one process, beside the usual tools.

python -m benchmarks.render SOURCE_FOLDER
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import typer
from threadpoolctl import threadpool_limits

from benchmarks.render_peers import Moderngl, Pyrender, load, save
from benchmarks.turns import take_turns
from vnn_core.catalogs.readers import FolderReader
from vnn_core.catalogs.records import ShapeRecord
from vnn_core.ingest import RenderJob, render_batch
from vnn_core.location import Location
from vnn_core.meshes.formats import MESH_SUFFIXES
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.store.store import Store

BATCH = 50  # meshes in a turn


def ours(source: Path, files: list[Path], out: Path) -> None:
    """A render task as it runs in the product, and the commit of what it wrote."""
    store = Store.open(out, create=True)
    names = [file.relative_to(source).as_posix() for file in files]
    records = [ShapeRecord(name, (name,)) for name in names]
    reader = FolderReader(Location.parse(source))
    rendered = render_batch(records, reader, RenderJob(store, RenderRecipe(), "views"))
    store.views.append(rendered.files)
    for name, outcome in rendered.outcomes.items():
        if outcome.error:
            raise SystemExit(f"{name}: {outcome.error}")


def theirs(peer: Moderngl | Pyrender, files: list[Path], out: Path) -> None:
    for file in files:
        views = peer.draw(*load(file))
        if views.min() == 255:
            raise SystemExit(f"{file}: {type(peer).__name__} drew nothing")
        save(views, out / f"{file.name}.png")


def compare(source: Path, scratch: Path) -> None:
    files = sorted(file for file in source.rglob("*") if file.suffix.lower() in MESH_SUFFIXES)
    if not files:
        raise SystemExit(f"no meshes in {source}")
    contenders: dict[str, Callable[..., None]] = {
        "vnn, 4 samples a pixel": partial(ours, source),
        "trimesh + moderngl + PNG, 1 sample": partial(theirs, Moderngl(samples=0)),
        "trimesh + moderngl + PNG, 4 samples": partial(theirs, Moderngl(samples=4)),
        "trimesh + pyrender + PNG, 4 samples": partial(theirs, Pyrender()),
    }
    folders = {name: Path(tempfile.mkdtemp(dir=scratch)) for name in contenders}
    for work in contenders.values():
        work(files[:2], Path(tempfile.mkdtemp(dir=scratch)))
    writing = {name: partial(work, out=folders[name]) for name, work in contenders.items()}
    batches = [files[first : first + BATCH] for first in range(0, len(files), BATCH)]
    seconds = take_turns(writing, batches, time.process_time)

    print(f"{len(files)} meshes{'':28}CPU ms a mesh   kB a mesh   time over ours")
    for name, total in seconds.items():
        size = sum(file.stat().st_size for file in folders[name].rglob("*") if file.is_file())
        each, ratio = 1e3 * total / len(files), total / next(iter(seconds.values()))
        print(f"{name:38}{each:13.1f}{size / 1e3 / len(files):12.1f}{ratio:16.1f}x")


def main(source: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        compare(source.resolve(), Path(folder))


if __name__ == "__main__":
    typer.run(main)
