"""Child processes. Unlike multiprocessing, loky sends closures, and does not run a script again."""

import os
import signal
import threading

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from vnn_core.timing import collect_seldom


def child_process(threads: int | None = None, idle_seconds: int | None = 60) -> ProcessPoolExecutor:
    """A silent worker for work that may crash. It ends when idle, and starts again when needed."""
    env = {"PYTHONSAFEPATH": "1"} | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    return ProcessPoolExecutor(1, timeout=idle_seconds, initializer=_start, env=env)


def _start() -> None:
    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a library that hangs never returns to Python
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    threading.Thread(target=_end_with, args=[psutil.Process().parent()], daemon=True).start()


def _end_with(parent: psutil.Process) -> None:
    parent.wait()
    os._exit(1)
