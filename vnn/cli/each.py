"""For commands that handle their arguments one by one: a bad one does not stop the others."""

from collections.abc import Callable
from typing import TypeVar

from typer import Exit

from vnn.pipelines.runtime.runs import say
from vnn_core.errors import VnnError

Item = TypeVar("Item")


def for_each(
    items: list[Item], handle: Callable[[Item], None], name: Callable[[Item], str]
) -> None:
    failed = False
    for item in items:
        try:
            handle(item)
        except VnnError as cause:
            say(f"{name(item)}: {cause}")
            failed = True
    if failed:
        raise Exit(1)
