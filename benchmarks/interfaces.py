"""Seconds on the clock for each feature, through each interface that has it.

python -m benchmarks.interfaces MODELNET10 WORK [--shapes 1000] [--interface cli] [--feature tag]
    [--s3] [--multimodal]

Options may be repeated. WORK needs 2 GB, and keeps the stores for the next run: empty it when a
reader's version has risen. `--s3` puts source and store on MinIO, which must be on the PATH. Past
10,000 shapes, all but 100 are made up.

A searcher and a server stay open, so their queries are timed twice: the first of its kind, and
again. `embed` brings ten files that the store has never held, and `check` a delivery of ten.
"""

import io
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from unittest.mock import patch

import typer

import vnn
from benchmarks.released import as_installed, run_vnn
from benchmarks.testbed import BUCKET, Minio
from benchmarks.turns import timed
from benchmarks.workshop import COLOURED, COPY, MOST_REAL, PLATE, Workshop, id_of, name_of
from tests.service.servers import serving
from vnn.pipelines.runtime.nodes import loopback_head
from vnn_core.location import Location

STAGES = {"embed", "nightly", "check", "duplicates", "tag", "vacuum"}


class Interface(StrEnum):
    cli = "cli"
    python = "python"
    job = "job"
    http = "http"


@dataclass(frozen=True)
class Feature:
    """A command, and its route if it has one. An answer that lacks `shows` is an error."""

    command: str
    arguments: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)
    route: str = ""  # with an upload, the first argument is the body
    shows: str = ""


def features(shop: Workshop, multimodal: bool) -> dict[str, Feature]:
    held, new, red, photo, delivery = (
        str(shop.local / name)
        for name in ("delivery/held0.stl", "delivery/new0.stl", "red.glb", "photo.png", "delivery")
    )
    first, copy, plate, other = map(id_of, (0, COPY, PLATE, 4))
    name, steel, search = name_of(5), "material=steel", partial(Feature, "search")
    by_id, out = f"search/shape?id={other}", (shop.root / "export.parquet").uri
    table = {
        "embed": Feature("embed", [shop.manifest.uri]),
        "nightly": Feature("nightly"),
        "mesh": search([held], route="search/mesh?name=a.stl", shows="same"),
        "new-mesh": search([new], route="search/mesh?name=a.stl"),
        "colour": search([red], route="search/mesh?name=a.glb", shows=name_of(COLOURED)),
        "id": search([other], route=by_id),
        "name": search([name], route=f"search/text?words={name}", shows=id_of(5)),
        "filter": search([other], {"where": steel}, f"{by_id}&where={steel}"),
        "where-used": search([first], route=f"shape?id={first}", shows=plate),
        "compare": Feature("compare", [first, copy], {}, f"compare?id={first}&like={copy}", "same"),
        "check": Feature("check", [delivery], shows=first),
        "duplicates": Feature("duplicates", shows=name_of(COPY)),
        "tag": Feature("tag"),
        "export": Feature("export", options={"out": out}),
        "report": Feature("report"),
        "status": Feature("status", route="store"),
        "vacuum": Feature("vacuum"),
    }
    if multimodal:
        table["photo"] = search([photo], route="search/photo")
        table["words"] = search(["a red chair"], route="search/text?words=a red chair")
    return table


Call = Callable[[Feature], object]  # gives the answer


@contextmanager
def in_a_shell(store: str, submit: bool = False) -> Iterator[Call]:
    def call(feature: Feature) -> str:
        flags = [
            f"--{name}={value}" for name, value in (feature.options | {"store": store}).items()
        ]
        return run_vnn(os.environ, feature.command, *feature.arguments, *flags, submit=submit)

    yield call


@contextmanager
def in_python(store: str) -> Iterator[Call]:
    searchers: list[Any] = []

    def call(feature: Feature) -> object:
        if feature.command == "search":
            searchers[:] = searchers or [vnn.Searcher(store)]
            return searchers[0].search(*feature.arguments, **feature.options).as_json()
        searchers.clear()  # a job may make another release
        with redirect_stderr(io.StringIO()):
            return getattr(vnn, feature.command)(*feature.arguments, store=store, **feature.options)

    yield call


@contextmanager
def as_a_job(store: str) -> Iterator[Call]:
    with (
        loopback_head() as client,
        patch.dict(os.environ, client),
        in_a_shell(store, submit=True) as call,
    ):
        yield call


@contextmanager
def over_http(store: str) -> Iterator[Call]:
    def call(feature: Feature) -> str:
        path = f"/api/{feature.route}"
        if feature.route.startswith(("search/mesh", "search/photo")):
            reply = server.post(path, Path(feature.arguments[0]).read_bytes())
        else:
            reply = server.get(path)
        if not reply.ok:
            sys.exit(reply.text)
        return str(reply.text)

    with serving(store) as server:
        yield call


# How each interface is opened, and which features it has.
INTERFACES: dict[Interface, tuple[Callable[[str], Any], Callable[[Feature], object]]] = {
    Interface.cli: (in_a_shell, lambda feature: True),
    Interface.python: (in_python, lambda feature: True),
    Interface.job: (as_a_job, lambda feature: feature.command in STAGES),
    Interface.http: (over_http, lambda feature: feature.route),
}


def time_features(shop: Workshop, interface: Interface, table: dict[str, Feature]) -> None:
    def say(name: str, *seconds: float) -> None:
        where = f"{shop.count:7} {'S3' if shop.root.is_s3 else 'folder':7}{interface:7}{name:11}"
        print(where + "".join(f"{value:8.2f}" for value in seconds), flush=True)

    opened, has = INTERFACES[interface]
    if not (table := {name: feature for name, feature in table.items() if has(feature)}):
        return
    with ExitStack() as stack:
        call, seconds = timed(lambda: stack.enter_context(opened(shop.store)), time.perf_counter)
        if interface in (Interface.job, Interface.http):
            say("(start)", seconds)
        for name, feature in table.items():
            if name == "embed":
                shop.change_ten()
            stays_open = interface in (Interface.python, Interface.http) and feature.route
            turns = [
                timed(partial(call, feature), time.perf_counter)
                for _ in range(1 + bool(stays_open))
            ]
            say(name, *(seconds for _, seconds in turns))
            if feature.shows not in str(turns[0][0]):
                print(f"    WRONG: no {feature.shows!r} in {str(turns[0][0])[:2000]}")


def main(
    modelnet: Path,
    work: Path,
    shapes: Annotated[list[int] | None, typer.Option(help="Else 10, 1,000 and 100,000.")] = None,
    interface: Annotated[list[Interface] | None, typer.Option(help="Else all.")] = None,
    feature: Annotated[list[str] | None, typer.Option(help="Else all.")] = None,
    s3: bool = False,
    multimodal: Annotated[bool, typer.Option(help="Also photos and words.")] = False,
) -> None:
    modelnet, work = modelnet.resolve(), work.resolve()
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, as_installed()))
        if s3:
            minio = stack.enter_context(Minio(work / "minio"))
            stack.enter_context(patch.dict(os.environ, minio.job_environment()))
        for count in shapes or [10, 1000, 100_000]:
            with_photos = multimodal and count <= MOST_REAL
            name = "-".join([str(count), *["s3"] * s3, *["multimodal"] * with_photos])
            root = Location.parse(f"s3://{BUCKET}/store/{name}" if s3 else work / name)
            shop = Workshop(modelnet, root, work / name, count)
            if not (built := shop.local / "built").exists():
                shop.build(with_photos)
                built.touch()
            if with_photos:
                shop.write_photo()
            table = features(shop, with_photos)
            for one in interface or Interface:
                time_features(shop, one, {name: table[name] for name in feature or table})


if __name__ == "__main__":
    typer.run(main)
