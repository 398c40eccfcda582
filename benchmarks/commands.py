"""Wall time of every command, from an empty store, through one interface.

python -m benchmarks.commands FOLDER [--shapes 10] [--interface cli|python|job] [--s3]

`--s3` puts the source and the store on a MinIO server, and needs `minio` on the PATH.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Literal
from unittest.mock import patch

import typer

import vnn
from benchmarks.testbed import BUCKET, Minio
from vnn.pipelines.runtime.nodes import loopback_head
from vnn_core.catalogs.scanning import scan
from vnn_core.location import Location

Call = Callable[..., object]  # a command's name, its argument if it has one, and its options
VNN = [sys.executable, "-m", "vnn"]
SUBMIT = [sys.executable, "-m", "ray.scripts.scripts", "job", "submit", "--"]


def in_a_shell(*prefix: str) -> Call:
    def call(name: str, *argument: str, **options: str) -> None:
        flags = [f"--{option}={value}" for option, value in options.items()]
        done = subprocess.run([*prefix, *VNN, name, *argument, *flags], capture_output=True)
        if done.returncode:
            sys.exit((done.stdout + done.stderr).decode())

    return call


def in_python(name: str, *argument: str, **options: str) -> None:
    with redirect_stderr(StringIO()):
        if name == "search":
            vnn.Searcher(options["store"]).search(*argument)
        else:
            getattr(vnn, name)(*argument, **options)


@contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{name:20}{time.perf_counter() - start:8.1f} s", flush=True)


def time_later_commands(call: Call, source: Location, store: Location) -> None:
    """Those that work from a rendered catalog's views and features."""
    shape = scan(source.uri).records[0].id
    for title, name, arguments, options in [
        ("train", "train", [], {}),
        ("evaluate", "evaluate", [], {"split": "all"}),
        ("neighbours", "neighbours", [], {}),
        ("report", "report", [], {}),
        ("export", "export", [], {"out": (store / "export.parquet").uri}),
        ("embed, no change", "embed", [source.uri], {}),
        ("nightly, no change", "nightly", [], {}),
        ("vacuum", "vacuum", [], {}),
        ("status", "status", [], {}),
        ("search by id", "search", [shape], {}),
        ("search by mesh", "search", [(source / shape).uri], {}),
    ]:
        with timed(title):
            call(name, *arguments, store=store.uri, **options)


def main(
    folder: str,
    shapes: int = 1000,
    interface: Literal["cli", "python", "job"] = "cli",
    s3: bool = False,
) -> None:
    """FOLDER holds labelled meshes. The first and the last of them are used."""
    records = sorted(scan(folder).records, key=lambda record: record.label or "")
    chosen = {*records[: shapes // 2], *records[-shapes // 2 :]}
    with ExitStack() as stack:
        scratch = Location.parse(stack.enter_context(tempfile.TemporaryDirectory()))
        root = Location.parse(f"s3://{BUCKET}/store") if s3 else scratch
        if s3:
            minio = stack.enter_context(Minio(Path(scratch.path, "minio")))
            stack.enter_context(patch.dict(os.environ, minio.job_environment()))
        if interface == "job":
            stack.enter_context(patch.dict(os.environ, stack.enter_context(loopback_head())))
        source, store = root / "source", root / "store"
        for record in chosen:
            file = Location.parse(folder) / record.paths[0]
            (source / f"{record.label}/{file.name}").write_bytes(file.read_bytes())
        call = {"cli": in_a_shell(), "python": in_python, "job": in_a_shell(*SUBMIT)}[interface]
        print(f"{len(chosen)} shapes, through {interface}, on {'S3' if s3 else 'a folder'}")
        with timed("render"):
            call("render", source.uri, store=store.uri, labels="folders")
        time_later_commands(call, source, store)
        with timed("duplicates"):
            call("duplicates", store=store.uri)


if __name__ == "__main__":
    typer.run(main)
