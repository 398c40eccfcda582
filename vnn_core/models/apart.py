"""Keeps torch out of a process that may load FAISS.

On macOS their wheels each bring LLVM's OpenMP, and two copies in one process crash it.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_must_part = sys.platform == "darwin"
_function: Callable[..., Any]  # in a child, the one that it serves


def apart(build: Callable[[], Function]) -> Function:
    """The function that `build` returns. On macOS both run in a child, which ends with it."""
    if not _must_part:
        return build()
    from vnn_core.processes import child_process

    child = child_process(idle_seconds=None)
    child.submit(_start, build).result()
    return cast(Function, lambda *arguments: child.submit(_call, *arguments).result())


def call_apart(function: Callable[..., Any], *arguments: Any) -> Any:
    return apart(lambda: function)(*arguments)


def _start(build: Callable[[], Callable[..., Any]]) -> None:
    global _must_part, _function
    _must_part = False
    _function = build()


def _call(*arguments: Any) -> Any:
    return _function(*arguments)
