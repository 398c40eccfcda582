"""Keeps compiled kernels on disk, for every process of this machine."""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba.core import caching, registry
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

from vnn_core.timing import collector_paused


class CachedKernel(registry.CPUDispatcher):
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options)
        self._cache = _Cache(function)

    def compile(self, sig: Any) -> Any:
        """Of the processes that lack it, one compiles it and the others load that."""
        lock = Path(self._cache.cache_path, f"{self.py_func.__name__}.lock")
        with (
            global_compiler_lock,
            FileLock(lock, mode=0o666),  # Users may share the folder.
            collector_paused(),  # Compiling makes so many objects that collections slow it.
        ):
            return super().compile(sig)


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba's own stamp misses a change to what a kernel takes from another file.
        self._cache_file = caching.IndexDataCacheFile(
            self.cache_path, self._impl.filename_base, _stamp(function.__module__)
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba's own first imports all that it could compile, and scipy.linalg with it."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@cache
def _stamp(module: str) -> str:
    """A digest of a module's source, and of all that it imports from this package at its top."""
    source = Path(inspect.getfile(sys.modules[module])).read_bytes()
    imported = re.findall(rb"(?m)^from (vnn_core(?:\.\w+)+) import", source)
    stamps = [_stamp(name.decode()) for name in imported]
    return hashlib.sha256(source + "".join(stamps).encode()).hexdigest()
