"""The `vnn` command."""

from collections.abc import Callable
from typing import Any

from vnn.jobs.demo import demo
from vnn.jobs.export import export
from vnn.jobs.manage import catalogs, models
from vnn.jobs.nightly import nightly
from vnn.jobs.queries import search, views
from vnn.jobs.report import report
from vnn.jobs.reproduce import reproduce
from vnn.jobs.run import run
from vnn.jobs.score import score
from vnn.jobs.serve import serve
from vnn.jobs.status import status
from vnn.jobs.vacuum import vacuum
from vnn.pipelines.command import new_app, printing, run_app
from vnn.pipelines.duplicates import duplicates
from vnn.pipelines.embed import embed
from vnn.pipelines.evaluate import evaluate
from vnn.pipelines.neighbours import neighbours
from vnn.pipelines.render import render
from vnn.pipelines.train import train

COMMANDS: list[Callable[..., Any]] = [
    *(demo, run, render, train, embed, search, views, serve),
    *(evaluate, score, reproduce, export, neighbours, report, duplicates),
    *(status, nightly, models, catalogs, vacuum),
]

app = new_app(help="Search 3D catalogs.", no_args_is_help=True)
for command in COMMANDS:
    app.command()(command if command in (search, views, serve) else printing(command))


def main() -> None:
    run_app(app)
