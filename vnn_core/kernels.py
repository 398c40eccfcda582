"""Numba's compiler, with somewhere to keep its work."""

import os
from collections.abc import Callable
from typing import Any

import numba

from vnn_core.cache import cache_folder


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached where numba chooses or, if it can write nowhere, in vnn's cache."""
    compile_ = numba.njit(cache=True, **options)

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return compile_(function)
        except RuntimeError:  # "no locator available"
            os.environ["NUMBA_CACHE_DIR"] = str(cache_folder("numba"))
            numba.config.reload_config()
            return compile_(function)

    return decorate
