"""How fast the store feeds a GPU's worker. Neither command starts Ray for the present code.

python -m benchmarks.feed s3 FOLDER     no GPU: from a distant MinIO, beside the released code
python -m benchmarks.feed gpu FOLDER    an actor's read, encode and write, beside its encoder alone
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import typer

from benchmarks.proxy import Proxy, Reply, Request
from benchmarks.released import unpack_release
from benchmarks.samples import sample_views
from benchmarks.testbed import BUCKET, Minio
from vnn.pipelines.runtime.actors import CALLS_ON_A_GPU
from vnn.pipelines.runtime.encoders import VIEWS_PER_FILE
from vnn.pipelines.runtime.tasks import BATCH_FILES
from vnn.pipelines.training.inputs import LocalRows, cut
from vnn_core.embedding import Chunk, Embedder, Job
from vnn_core.models.encoding import VIEWS_AT_ONCE
from vnn_core.models.presets import load_recipe
from vnn_core.store.arrays import read_views
from vnn_core.store.keys import Encoding
from vnn_core.store.parquet import RowRef
from vnn_core.store.store import Store
from vnn_core.training.trainer import Trainer

DELAY_SECONDS = 0.025
VIEWS, WIDTH, BATCH = 12, 768, 8
H100_VIEWS, H100_SHAPES = 28_800, 49 * BATCH  # a second, by `encode` and `fine_tune`
RECIPE = load_recipe("ring12")  # as the release has it
FEATURES = np.random.default_rng(0).normal(size=(VIEWS_AT_ONCE["cuda"], WIDTH)).astype(np.float16)
RELEASED = """
import json, sys, time
import numpy as np
from vnn.pipelines.cluster import connect, ray_scope
from vnn.pipelines.embedder import Chunk, Embedder, Job
from vnn.pipelines.train_inputs import StreamedViews
from vnn_core.models.presets import Recipe
from vnn_core.store.keys import Encoding
from vnn_core.store.parquet import RowRef
from vnn_core.store.store import Store

store, refs = Store.open(sys.argv[1], create=True), [RowRef(*ref) for ref in json.load(sys.stdin)]
embedder = Embedder(store, Job(Encoding(Recipe().render, Recipe().encoder), None, False), "cuda", 1)
features = np.random.default_rng(0).normal(size=(3072, 768)).astype(np.float16)
embedder.encoder = lambda views: features[: len(views)]
chunks = [refs[at : at + 2048] for at in range(0, len(refs), 2048)]
for turn in (chunks[:1], chunks):
    started = time.perf_counter()
    for chunk in turn:
        embedder(Chunk(True, [str(ref) for ref in chunk], chunk))
print(12 * len(refs) / (time.perf_counter() - started))
with ray_scope():
    connect()
    for epoch in range(2):  # of which the first 512 shapes, timed from the first request
        rows = np.random.default_rng(epoch).permutation(len(refs))[:512].reshape(-1, 8)
        started = time.perf_counter()
        shapes = sum(map(len, StreamedViews(store, refs).batches(list(rows))))
    print(shapes / (time.perf_counter() - started))
"""

app = typer.Typer(pretty_exceptions_enable=False)


@app.command()
def s3(folder: str, files: int = 32) -> None:
    """With an encoder, and a training step, that cost nothing."""
    with (
        tempfile.TemporaryDirectory() as temporary,
        Minio(Path(temporary)) as minio,
        Proxy(minio.port) as proxy,
        patch.dict(os.environ, minio.job_environment(proxy.port)),
    ):
        store, old = Store.open(f"s3://{BUCKET}/store/new", create=True), "store/old"
        refs = _write_views(store, folder, files)
        for name in {ref.file for ref in refs}:
            minio.put(f"{old}/views/{name}", minio.get(f"store/new/views/{name}"))
        proxy.answer = _delayed
        released = subprocess.check_output(
            [sys.executable, "-P", "-c", RELEASED, f"s3://{BUCKET}/{old}"],
            input=json.dumps(refs).encode(),
            env=unpack_release(Path(temporary, "released")),
            cwd=temporary,  # Ray puts it on its workers' path
        )
        old_views, old_shapes = map(float, released.split())
        print(f"released: an actor {old_views:.0f} views/s, a worker {old_shapes:.0f} shapes/s")
        for name, describe in (("an actor", False), ("an actor that also describes", True)):
            with patch("vnn_core.embedding.usable_device", return_value="cuda"):
                embedder = _embedder(store, False, describe)
            embedder.encoder = lambda views, _: FEATURES[: len(views)]
            rate, per_core = _rates(_as_an_actor(embedder, refs), VIEWS * len(refs))
            _show(name, "views", rate, H100_VIEWS / per_core)
        started = time.perf_counter()
        local = LocalRows(partial(read_views, store), refs)
        print(f"a worker's copy: {len(refs) / (time.perf_counter() - started):.0f} shapes/s, once")
        order = cut(np.random.default_rng(0).permutation(len(refs)), BATCH)
        rate, per_core = _rates(lambda: sum(map(len, local.batches(order))), len(refs))
        _show("a worker's later epochs", "shapes", rate, H100_SHAPES / per_core)


@app.command()
def gpu(folder: str, files: int = 64, shapes: int = BATCH_FILES) -> None:
    """From a store in a folder. With no GPU it runs on the CPU: take `--files 2 --shapes 8`."""
    with tempfile.TemporaryDirectory() as temporary:
        store = Store.open(temporary, create=True)
        refs = _write_views(store, folder, files, shapes)
        embedder = _embedder(store, True, True)
        views = np.concatenate(read_views(store, refs[:shapes]))
        kernel, _ = _rates(
            lambda: [embedder.encoder(views, VIEWS) for _ in range(files)], files * len(views)
        )
        whole, _ = _rates(_as_an_actor(embedder, refs), VIEWS * len(refs))
    print(f"on {embedder.device}: the encoder {kernel:.0f} views/s, the whole path {whole:.0f}")
    print(f"which is {whole / kernel:.0%}")


def _write_views(store: Store, folder: str, files: int, shapes: int = BATCH_FILES) -> list[RowRef]:
    """Copies of one file of real views."""
    views, _ = sample_views(folder, shapes)
    rows = [{"key": str(i), "shape": v.shape, "pixels": v.tobytes()} for i, v in enumerate(views)]
    [file] = store.views.write_file("sample", [store.views.to_arrow(rows)])
    data, names = (store.views.folder / file.name).read_bytes(), [f"{n:03}" for n in range(files)]
    for name in names:
        (store.views.folder / name).write_bytes(data)
    return [RowRef(name, row) for name in names for row in range(len(views))]


def _embedder(store: Store, gpu: bool, describe: bool) -> Embedder:
    job = Job(Encoding(RECIPE.render, RECIPE.encoder), "model", "described" if describe else None)
    embedder, sample = Embedder(store, job, gpu, threads=1), FEATURES.reshape(-1, VIEWS, WIDTH)
    spec = RECIPE.model_spec(list("abcdefghij"))
    embedder.model = Trainer(spec, RECIPE.train, sample, len(sample)).model()
    return embedder


def _as_an_actor(embedder: Embedder, refs: list[RowRef]) -> Callable[[], object]:
    size = VIEWS_PER_FILE["cuda"] // VIEWS
    parts = [refs[start : start + size] for start in range(0, len(refs), size)]
    chunks = [Chunk(True, [str(ref) for ref in part], part) for part in parts]
    return lambda: list(ThreadPoolExecutor(CALLS_ON_A_GPU).map(embedder, chunks))


def _rates(work: Callable[[], object], count: int) -> tuple[float, float]:
    """Of a second run: for each second on the clock, and of this process's CPU time."""
    work()
    started, used = time.perf_counter(), time.process_time()
    work()
    return count / (time.perf_counter() - started), count / (time.process_time() - used)


def _show(name: str, unit: str, rate: float, cores: float) -> None:
    print(f"{name}: {rate:.0f} {unit}/s; {cores:.1f} cores keep an H100 busy")


def _delayed(request: Request) -> Reply:
    time.sleep(DELAY_SECONDS)
    return request.forward()


if __name__ == "__main__":
    app()
