"""The `vnn` command."""

from collections.abc import Callable
from typing import Any

from vnn.cli.compare import compare
from vnn.cli.demo import demo
from vnn.cli.export import export
from vnn.cli.manage import catalogs, models
from vnn.cli.queries import search
from vnn.cli.score import score
from vnn.cli.serve import serve
from vnn.cli.status import status
from vnn.cli.views import views
from vnn.jobs.nightly import nightly
from vnn.jobs.reproduce.vnn_paper import reproduce
from vnn.jobs.run import run
from vnn.jobs.vacuum import vacuum
from vnn.pipelines.check import check
from vnn.pipelines.duplicates import duplicates
from vnn.pipelines.embed import embed
from vnn.pipelines.evaluate import evaluate
from vnn.pipelines.neighbours import neighbours
from vnn.pipelines.render import render
from vnn.pipelines.report import report
from vnn.pipelines.runtime.command import new_app, printing, run_app
from vnn.pipelines.tag import tag
from vnn.pipelines.train import train

COMMANDS: list[Callable[..., Any]] = [
    *(demo, run, render, train, embed, search, views, serve),
    *(evaluate, score, reproduce, export, neighbours, report, duplicates, check, compare, tag),
    *(status, nightly, models, catalogs, vacuum),
]

app = new_app(help="Search 3D catalogs.", no_args_is_help=True)
for command in COMMANDS:
    app.command()(command if command in (search, views, serve) else printing(command))


def main() -> None:
    run_app(app)
