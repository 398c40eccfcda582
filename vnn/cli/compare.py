"""`vnn compare`: one part laid on another. It needs no store and no Ray."""

import os
from typing import Annotated

from typer import Argument, Option

from vnn.pipelines.runtime import options
from vnn_core.duplicates.comparison import Comparison, compare_parts
from vnn_core.location import Location
from vnn_core.migration import open_store


def compare(
    a: Annotated[str, Argument(help="A mesh file or, with --store, an id.")],
    b: Annotated[str, Argument(help="The one to lay on it.")],
    out: Annotated[str | None, Option(help="Draw the differences in this PNG file.")] = None,
    unit: options.Unit = None,
    store: Annotated[
        str | None, Option(envvar="VNN_STORE", help="The store that holds an id.")
    ] = None,
) -> Comparison:
    """Say whether two parts are interchangeable, and show what differs."""
    a, b = os.fspath(a), os.fspath(b)
    has_ids = not (Location.parse(a).is_file() and Location.parse(b).is_file())
    opened = open_store(store) if store and has_ids else None
    return compare_parts(a, b, out and os.fspath(out), unit, opened)
