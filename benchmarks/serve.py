"""The cost of queries through `vnn serve`, and its behaviour under load. STORE is left as it is.

python -m benchmarks.serve mesh STORE MESH...   a query by mesh, beside drawing and encoding alone
python -m benchmarks.serve scale STORE          a query by id with thumbnails, on 1,000 and 100,000
python -m benchmarks.serve load STORE MESH...   eight clients, with a promotion and a vacuum midway
python -m benchmarks.serve memory STORE MESH... its processes' memory, on 1,000 and 200,000 shapes
python -m benchmarks.serve large STORE MESH...  whole queries, and memory, on a million shapes

Give meshes that STORE does not hold: one with a stored match and no up axis is never encoded.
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
import requests
import typer
from PIL import Image

from benchmarks.serve_stores import enlarged
from tests.service.servers import Server, promote_another_model, serving, wait_for
from vnn_core.catalogs.loading import fetch_file
from vnn_core.rendering.views import render_views
from vnn_core.searcher import Searcher
from vnn_core.store.store import Store

RESULTS = 24
CLIENTS = 8
QUERIES = 40  # by id
UPS = {"z": "query by mesh, up given", None: "query by mesh, no up axis"}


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


def mesh(store: Path, files: list[Path], _work: Path) -> None:
    searcher, meter, matched = Searcher(store), Meter(), set[Path]()
    spec = searcher.model.spec
    with serving(store) as server:
        for turn, file in enumerate([files[0], *files]):
            meter = meter if turn > 1 else Meter()  # the first turn warms this process up
            read = fetch_file(file).mesh()
            with meter("draw and encode, already read"):
                searcher.encoder(render_views(read, spec.render, "z", spec.views), len(spec.views))
            for up in list(UPS)[:: 1 if turn % 2 else -1]:  # the second finds its verdicts cached
                with meter(UPS[up], server):
                    reply = _upload(server, file, up)
                reply.raise_for_status()
            matched |= {file} if reply.json()["good_match"] else set()
    print(f"{len(files)} meshes against {searcher.release.shapes} shapes; {len(matched)} match one")
    meter.report()
    given, unknown = (np.mean(meter.cpu[name]) for name in UPS.values())
    print(f"no up axis over up given, in CPU time: {unknown / given:.2f}x")


def scale(store: Path, _files: list[Path], work: Path) -> None:
    meter, client = Meter(), requests.Session()
    with ExitStack() as stack:
        servers = {
            size: stack.enter_context(serving(enlarged(store, work, size)))
            for size in (1000, 100_000)
        }
        for shape in random.Random(0).sample(range(1000), QUERIES):
            for size, server in servers.items():
                query = {"id": f"{shape * size // 1000}.off", "k": RESULTS}
                with meter(f"{size:,} shapes", server):
                    found = client.get(f"{server.url}/api/search/shape", params=query).json()
                    for result in found["results"]:
                        client.get(server.url + result["thumbnail"]).raise_for_status()
    print(f"a query by id and its {RESULTS} thumbnails")
    meter.report()


def memory(store: Path, files: list[Path], work: Path) -> None:
    for size in (1000, 200_000):
        with serving(enlarged(store, work, size)) as server, ThreadPoolExecutor(2) as clients:
            for reply in clients.map(partial(_upload, server), files * 2):
                reply.raise_for_status()
            _report_memory(server, size)


def large(store: Path, files: list[Path], work: Path, size: int) -> None:
    meter, grown, start = Meter(), enlarged(store, work, size), time.perf_counter()
    with serving(grown) as server:
        print(f"the server was ready in {time.perf_counter() - start:.0f} s")
        for shape in random.Random(0).sample(range(size), QUERIES):
            with meter("query by id", server):
                server.get("/api/search/shape", id=f"{shape}.off").raise_for_status()
        for turn, file in enumerate(files):
            for up in list(UPS)[:: -1 if turn % 2 else 1]:
                with meter(UPS[up], server):
                    _upload(server, file, up).raise_for_status()
        _report_memory(server, size)
    meter.report()


def _report_memory(server: Server, size: int) -> None:
    processes = [server.process, *server.workers()]
    own, *workers = (_megabytes([process]) for process in processes)
    shared_once = sum(process.memory_full_info().pss for process in processes) / 1e6
    print(
        f"{size:,} shapes: {own + sum(workers):.0f} MB resident, of which the server {own:.0f} and "
        f"each worker {np.mean(workers):.0f}; {shared_once:.0f} with shared pages counted once"
    )


def load(store: Path, files: list[Path], work: Path, count: int) -> None:
    """Two fifths of `count` requests come before the promotion, and as many after the vacuum."""
    copy, statuses = shutil.copytree(store, work / "store"), list[int]()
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
    measure: Literal["mesh", "scale", "load", "memory", "large"],
    store: Path,
    meshes: Annotated[list[Path] | None, typer.Argument()] = None,
    count: Annotated[int, typer.Option("--requests", min=10, help="For `load`.")] = 5000,
    shapes: Annotated[int, typer.Option(min=1000, help="For `large`.")] = 1_000_000,
    work: Annotated[Path | None, typer.Option(help="Keep the made-up stores here.")] = None,
) -> None:
    if measure != "scale" and not meshes:
        raise typer.BadParameter("give some mesh files")
    with tempfile.TemporaryDirectory() as folder:
        run = {"mesh": mesh, "scale": scale, "memory": memory, "large": partial(large, size=shapes)}
        if measure == "load":
            load(store, meshes or [], Path(folder), count)
        else:
            run[measure](store, meshes or [], work or Path(folder))


if __name__ == "__main__":
    typer.run(main)
