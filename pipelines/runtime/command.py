"""Run a function as a command: print its result, and turn known failures into exit code 1."""

import inspect
import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import wraps
from typing import Any

import typer
from botocore.exceptions import BotoCoreError, ClientError
from click import unstyle
from deltalake.exceptions import DeltaError

from vnn.pipelines.runtime.options import AsJson
from vnn_core.errors import UsageError, VnnError
from vnn_core.text import one_line, safe_lines
from vnn_core.timing import collect_seldom

KNOWN_FAILURES = (VnnError, OSError, DeltaError, BotoCoreError, ClientError)


def new_app(**settings: Any) -> typer.Typer:
    return typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, **settings
    )


def printing(function: Callable[..., Any]) -> Callable[..., None]:
    """Add `--json` to a function that returns a dataclass, and print what it returns."""

    @wraps(function)
    def command(as_json: bool, **arguments: Any) -> None:
        with redirect_stdout(sys.stderr):
            result = function(**arguments)
        if not as_json:
            print(safe_lines(result))
            return
        for item in result if isinstance(result, list) else [result]:  # a line for each item
            print(json.dumps(asdict(item), default=str))

    signature = inspect.signature(function)
    flag = inspect.Parameter(
        "as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=AsJson
    )
    command.__signature__ = signature.replace(  # type: ignore[attr-defined]
        parameters=[*signature.parameters.values(), flag]
    )
    command.__annotations__ = {**function.__annotations__, "as_json": AsJson}
    return command


def run_app(app: typer.Typer) -> None:
    collect_seldom()
    try:
        app()
    except UsageError as error:
        print(f"error: {one_line(error)}", file=sys.stderr)
        sys.exit(2)
    except KNOWN_FAILURES as error:
        cause = getattr(error, "cause", None) or error  # Ray wraps a worker's error in its trace
        sys.exit(f"error: {safe_lines(unstyle(str(cause)))}")


def run_as_script(function: Callable[..., Any]) -> None:
    app = new_app()
    app.command()(printing(function))
    run_app(app)
