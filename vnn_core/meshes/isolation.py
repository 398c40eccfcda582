"""Reads in a child process: Open CASCADE and USD end their process on some damaged files."""

import faulthandler
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from typing import TypeVar

from joblib.externals.loky import ProcessPoolExecutor  # it does not run the user's script again

from vnn_core.errors import Refused

T = TypeVar("T")

_IDLE_SECONDS = 60
_LOCK = threading.Lock()  # so that a crash is blamed on the right file


def in_child(read: Callable[[], T]) -> T:
    with _LOCK:
        for _ in range(2):  # the first child may have died of something else
            try:
                return _child().submit(read).result()
            except BrokenProcessPool:
                _child.cache_clear()
    raise Refused("the file crashed its reader: it is damaged, or needs too much memory")


@cache
def _child() -> Executor:
    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_die_quietly)


def _die_quietly() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a library that hangs never returns to Python
    faulthandler.enable(os.open(os.devnull, os.O_WRONLY))
