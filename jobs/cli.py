"""The `vnn` command."""

from vnn.jobs.demo import demo
from vnn.jobs.export import export
from vnn.jobs.queries import search, views
from vnn.jobs.run import run
from vnn.jobs.status import status
from vnn.pipelines.command import new_app, printing, run_app
from vnn.pipelines.embed import embed
from vnn.pipelines.evaluate import evaluate
from vnn.pipelines.render import render
from vnn.pipelines.train import train

app = new_app(help="Search 3D catalogs.", no_args_is_help=True)
for function in (demo, run, render, train, embed, evaluate, export, status):
    app.command()(printing(function))
for command in (search, views):
    app.command()(command)


def main() -> None:
    run_app(app)
