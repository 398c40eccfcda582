"""Reads in a child process: Open CASCADE and USD end their process on some damaged files."""

import threading
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from typing import TypeVar

from vnn_core.errors import Refused
from vnn_core.processes import child_process

T = TypeVar("T")

_LOCK = threading.Lock()  # so that a crash is blamed on the right file
_child = cache(child_process)


def in_child(read: Callable[[], T]) -> T:
    with _LOCK:
        for _ in range(2):  # the first child may have died of something else
            try:
                return _child().submit(read).result()
            except BrokenProcessPool:
                _child.cache_clear()
    raise Refused("the file crashed its reader: it is damaged, or needs too much memory")
