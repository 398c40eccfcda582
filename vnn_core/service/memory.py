"""Allocators keep what is freed, and a server would stay as large as it ever was."""

import ctypes
import sys

import pyarrow as pa


def release_unused() -> None:
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):  # glibc's
        libc.malloc_trim(0)
