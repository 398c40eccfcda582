"""The cost of queries through `vnn serve`, and its behaviour under load. STORE is left as it is.

python -m benchmarks.serve mesh STORE MESH...   a query by mesh, beside drawing and encoding alone
python -m benchmarks.serve scale STORE          a query by id with thumbnails, on 1,000 and 100,000
python -m benchmarks.serve load STORE MESH...   eight clients, with a promotion and a vacuum midway
python -m benchmarks.serve memory STORE MESH... its processes' memory, on 1,000 and 200,000 shapes
"""

import io
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import psutil
import pyarrow as pa
import requests
import typer
from PIL import Image

from tests.service.servers import Server, promote_another_model, serving, wait_for
from vnn_core.catalogs.loading import fetch_file
from vnn_core.models.statistics import unit
from vnn_core.rendering.views import render_views
from vnn_core.retrieval.segments import write_segment
from vnn_core.searcher import Searcher
from vnn_core.store.manifests import Space, write_manifest
from vnn_core.store.releases import switch
from vnn_core.store.shape_rows import write_small_files
from vnn_core.store.store import Store

RESULTS = 24
DISTINCT_VIEWS = 1024
UNUSED = shutil.ignore_patterns("features", "descriptors")
CLIENTS = 8


class Meter:
    """CPU time of this process or of a server with its workers, and time on the clock."""

    def __init__(self) -> None:
        self.cpu: dict[str, list[float]] = defaultdict(list)
        self.wall: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def __call__(self, name: str, server: Server | None = None) -> Iterator[None]:
        processes = [server.process, *server.workers()] if server else [psutil.Process()]
        cpu, start = sum(sum(p.cpu_times()[:2]) for p in processes), time.perf_counter()
        yield
        self.wall[name].append(time.perf_counter() - start)
        self.cpu[name].append(sum(sum(p.cpu_times()[:2]) for p in processes) - cpu)

    def report(self) -> None:
        first = next(iter(self.cpu))
        print(f"{'':36}mean CPU ms   over first   median clock ms   over first")
        for name in self.cpu:
            cpu, wall = np.mean(self.cpu[name]), np.median(self.wall[name])
            over = cpu / np.mean(self.cpu[first]), wall / np.median(self.wall[first])
            print(f"{name:36}{1e3 * cpu:11.1f}{over[0]:12.2f}x{1e3 * wall:18.1f}{over[1]:12.2f}x")


def mesh(store: Path, files: list[Path], _scratch: Path) -> None:
    searcher, meter = Searcher(store), Meter()
    with serving(store) as server:
        for turn, file in enumerate([files[0], *files]):
            meter = meter if turn > 1 else Meter()  # the first turn warms this process up
            fetched = fetch_file(file)
            read = fetched.mesh()
            with meter("draw and encode, already read"):
                searcher.encoder(render_views(read, searcher.model.spec.render, "z"))
            for up in ("z", None):
                with meter(f"query by mesh, {'up given' if up else 'no up axis'}", server):
                    reply = server.post("/api/search/mesh", fetched.data, name=file.name, up=up)
                reply.raise_for_status()
    print(f"{len(files)} meshes against {searcher.release.shapes} shapes")
    meter.report()


def scale(store: Path, _files: list[Path], scratch: Path) -> None:
    meter, client = Meter(), requests.Session()
    with ExitStack() as stack:
        servers = {
            size: stack.enter_context(serving(_enlarged(store, scratch / str(size), size)))
            for size in (1000, 100_000)
        }
        for shape in random.Random(0).sample(range(1000), 40):
            for size, server in servers.items():
                query = {"id": f"{shape * size // 1000}.off", "k": RESULTS}
                with meter(f"{size:,} shapes", server):
                    found = client.get(f"{server.url}/api/search/shape", params=query).json()
                    for result in found["results"]:
                        client.get(server.url + result["thumbnail"]).raise_for_status()
    print(f"a query by id and its {RESULTS} thumbnails")
    meter.report()


def _enlarged(source: Path, target: Path, size: int) -> Path:
    """A store whose vectors are noisy blends of real ones, and whose shapes share their views."""
    store, rng = (
        Store.open(shutil.copytree(source, target, ignore=UNUSED)),
        np.random.default_rng(0),
    )
    real = Searcher(store)
    count, recipe = real.release.shapes, real.release.recipe
    parents, known = rng.integers(count, size=(2, size)), real.index.vectors.vectors
    vectors = known(parents[0]) + 0.5 * known(parents[1])
    vectors += 0.3 * unit(rng.standard_normal(vectors.shape, np.float32))

    keys = [f"{n:032x}" for n in range(DISTINCT_VIEWS)]
    refs = list(store.views.locate(recipe).values())
    per_file = min(256, size // 8)  # as rendering on two cores writes them
    for start in range(0, len(keys), per_file):
        part = keys[start : start + per_file]
        rows = store.views.take([refs[(start + n) % len(refs)] for n in range(len(part))])
        store.views.append(store.views.write_file(recipe, [rows.set_column(0, "key", [part])]))

    items = real.index.items.take(parents[0])
    ids, shared = [f"{n}.off" for n in range(size)], [keys[n % len(keys)] for n in range(size)]
    for column, values in (
        ("id", ids),
        ("path", ids),
        ("content_hash", ids),
        ("key", shared),
        ("look", shared),
    ):
        items = items.set_column(items.column_names.index(column), column, pa.array(values))
    columns = {field.name: pa.nulls(size, field.type) for field in store.shapes.spec.schema}
    columns |= {name: items[name] for name in items.column_names if name in columns}
    columns["status"] = ["ok"] * size
    files = write_small_files(store.shapes, "", pa.table(columns, store.shapes.spec.schema))
    space = Space(key="enlarged", segments=(write_segment(store, items, unit(vectors)),))
    parts = {"shapes": tuple(file.name for file in files), "spaces": {"search": space}}
    write_manifest(
        store, "enlarged", real.index.manifest.model_copy(update=parts | {"photos": None})
    )
    fields = {"model": real.release.model, "recipe": recipe, "index": "enlarged", "shapes": size}
    switch(store, real.release, **fields)
    return target


def memory(store: Path, files: list[Path], scratch: Path) -> None:
    print("  shapes   MB of vectors   MB, server   MB, each worker")
    for size in (1000, 200_000):
        enlarged = _enlarged(store, scratch / str(size), size)
        vectors = sum(file.stat().st_size for file in enlarged.rglob("vectors.faiss")) / 1e6
        with serving(enlarged) as server, ThreadPoolExecutor(2) as clients:
            for reply in clients.map(partial(_upload, server), files * 2):
                reply.raise_for_status()
            own, *workers = (_megabytes([p]) for p in (server.process, *server.workers()))
        print(f"{size:8,}{vectors:16.0f}{own:13.0f}{np.mean(workers):18.0f}")


def load(store: Path, files: list[Path], scratch: Path, count: int) -> None:
    """Two fifths of `count` requests come before the promotion, and as many after the vacuum."""
    copy, statuses = shutil.copytree(store, scratch / "store"), list[int]()
    vacuum = [sys.executable, "-m", "vnn", "vacuum", "--store", str(copy), "--keep-hours", "0"]
    with serving(copy) as server, ThreadPoolExecutor(CLIENTS) as pool:
        calls, stop = cycle(_mixed_calls(server, files, count)), threading.Event()

        def keep_asking() -> None:
            while not stop.is_set():
                statuses.append(next(calls)().status_code)

        def report(moment: str, after: int = 0) -> None:
            wait_for(lambda: len(statuses) >= after or any(c.done() for c in clients), 3600)
            release = server.get("/health").json()["release"]
            own, workers = _megabytes([server.process]), _megabytes(server.workers())
            print(f"{moment:10}{len(statuses):8}{release:10}{own:13.0f}{workers:14.0f}", flush=True)

        clients = [pool.submit(keep_asking) for _ in range(CLIENTS)]
        try:
            print("          requests   release   MB, server   MB, workers")
            report("early", count // 10)
            report("before", count * 2 // 5)
            promoted = promote_another_model(Store.open(copy))
            report("promoted")
            subprocess.run(vacuum, check=True)
            report("vacuumed")
            wait_for(lambda: server.get("/health").json()["release"] == promoted.release)
            report("end", max(count, len(statuses) + count * 2 // 5))
        finally:
            stop.set()
        for client in clients:
            client.result()
    print("statuses:", dict(sorted(Counter(statuses).items())))


def _upload(
    server: Server, file: Path, up: str | None = None, end: int | None = None
) -> requests.Response:
    return server.post("/api/search/mesh", file.read_bytes()[:end], name=file.name, up=up)


def _mixed_calls(
    server: Server, files: list[Path], count: int
) -> list[Callable[[], requests.Response]]:
    """About 6% of them are wrong on purpose: an unknown id, or a file that is cut short."""
    rng, photo = random.Random(0), io.BytesIO()
    shapes = server.get("/api/shapes", limit=1000).json()["shapes"]
    Image.linear_gradient("L").save(photo, "JPEG")

    def named(shape: dict[str, Any]) -> dict[str, str]:
        return {"id": shape["id"], "id_catalog": shape["catalog"]}

    def compare(shape: dict[str, Any], file: Path) -> requests.Response:
        kept = server.post("/api/uploads", file.read_bytes(), name=file.name)
        return kept and server.get("/api/compare", **named(shape), upload=kept.json()["id"])

    upload = partial(_upload, server)
    shares: dict[Callable[..., requests.Response], int] = {
        lambda shape, _: server.get(shape["thumbnail"]): 44,
        lambda shape, _: server.get("/api/search/shape", **named(shape), k=RESULTS): 15,
        lambda shape, _: server.get("/api/shapes", label=shape["label"]): 8,
        lambda shape, _: server.get("/api/shape", **named(shape)): 6,
        lambda shape, _: server.get("/api/file", **named(shape)): 5,
        lambda *_: server.get("/api/store"): 4,
        lambda *_: server.get("/api/failures"): 3,
        lambda *_: server.get("/api/search/shape", id="no such shape"): 3,
        compare: 1,
        lambda _, file: upload(file, "z"): 4,
        lambda _, file: upload(file, None): 2,
        lambda _, file: upload(file, None, end=100): 3,
        lambda *_: server.post("/api/search/photo", photo.getvalue()): 1,
        lambda *_: server.get("/api/search/text", words="a round table"): 1,
    }
    kinds = rng.choices(list(shares), list(shares.values()), k=count)
    return [partial(kind, rng.choice(shapes), rng.choice(files)) for kind in kinds]


def _megabytes(processes: list[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # the old release's worker has just ended
            total += process.memory_info().rss
    return total / 1e6


def main(
    measure: Literal["mesh", "scale", "load", "memory"],
    store: Path,
    meshes: Annotated[list[Path] | None, typer.Argument()] = None,
    count: Annotated[int, typer.Option("--requests", min=10, help="For `load`.")] = 5000,
) -> None:
    if measure != "scale" and not meshes:
        raise typer.BadParameter("give some mesh files")
    with tempfile.TemporaryDirectory() as folder:
        run = {"mesh": mesh, "scale": scale, "memory": memory, "load": partial(load, count=count)}
        run[measure](store, meshes or [], Path(folder))


if __name__ == "__main__":
    typer.run(main)
