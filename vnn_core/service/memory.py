"""Loading a release needs far more memory than serving it, and allocators keep what is freed."""

import ctypes
import gc
import sys

import pyarrow as pa


def release_unused() -> None:
    gc.collect()
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):  # glibc's
        libc.malloc_trim(0)
