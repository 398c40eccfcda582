"""Numba's compiler, set up so that kernels are quick to compile and to load.

Python calls a `kernel`, which calls `inlined` functions. Neither can allocate or return an array:
the caller brings the outputs, and small scratch arrays lie `on_stack`. Such code compiles several
times as fast. A function that must allocate is `compiled()`.
"""

import os
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba import extending, types
from numba.core import cgutils, codegen, compiler, registry, targetconfig, typing
from numba.core.typing import templates

from vnn_core.cache import cache_folder
from vnn_core.kernels.caching import CachedKernel

intrinsic: Any = extending.intrinsic  # Callers omit the first argument, which its own hints miss.

_BARE: Any = {"error_model": "numpy", "_nrt": False}  # no test for 1 / 0, and no reference counts


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """As `numba.njit`, cached where numba chooses or, if it can write nowhere, in vnn's cache."""
    options |= {"nopython": True, "no_cfunc_wrapper": True}

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return CachedKernel(function, options)
        except RuntimeError:  # "no locator available"
            os.environ["NUMBA_CACHE_DIR"] = str(cache_folder("numba"))
            numba.config.reload_config()
            return CachedKernel(function, options)

    return decorate


def helper(function: Callable[..., Any], forceinline: bool = False) -> Any:
    """For a function that only kernels call. It is optimised as a part of each, and not alone."""
    target = registry.cpu_target

    @cache
    def lowered(given: tuple, fastmath: bool) -> Any:
        flags: Any = compiler.Flags()
        options = {"forceinline": forceinline, "fastmath": fastmath}
        target.options.parse_as_flags(flags, _BARE | options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        contexts = target.typing_context, target.target_context
        library = _Unoptimised(target.target_context.codegen(), function.__name__)
        return compiler.compile_extra(*contexts, function, given, None, flags, {}, library)

    def callee(*given: types.Type) -> Any:
        return lowered(given, bool(targetconfig.ConfigStack().top().fastmath))  # as its caller

    def call(context: Any, builder: Any, signature: Any, arguments: tuple) -> Any:
        called = callee(*signature.args)
        context.add_linking_libs([called.library])
        return context.call_internal(builder, called.fndesc, signature, arguments)

    define(function, lambda *given: callee(*given).signature.return_type)
    extending.lower_builtin(function, types.VarArg(types.Any))(call)
    return function


def define(function: Callable[..., Any], result_of: Callable[..., Any]) -> None:
    """Tell numba a function's result type from its arguments' types; None if it takes no such."""

    class Template(templates.AbstractTemplate):
        key = staticmethod(function)

        def generic(self, given: tuple, _keywords: dict) -> Any:
            result = result_of(*given)
            return None if result is None else typing.signature(result, *given)

    templates.infer_global(function, types.Function(Template))


def on_stack(dtype: type, *shape: int) -> Any:
    """A function that gives a kernel such an array, not cleared, until that kernel returns."""
    blank: np.ndarray = np.empty(shape, dtype)
    kind = types.Array(numba.from_dtype(blank.dtype), len(shape), "C")

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), blank.size)
        array = context.make_array(kind)(context, builder)
        sizes, strides = (list(map(cgutils.intp_t, each)) for each in (shape, blank.strides))
        context.populate_array(
            array, data=data, shape=sizes, strides=strides, itemsize=blank.itemsize, meminfo=None
        )
        return array._getvalue()

    return intrinsic(lambda _: (kind(), generate))


kernel = compiled(nogil=True, **_BARE)
loose_kernel = compiled(nogil=True, fastmath=True, **_BARE)  # may reorder sums, and fuse products
inlined = partial(helper, forceinline=True)


class _Unoptimised(codegen.JITCodeLibrary):
    """Code to be linked into a kernel. It never becomes machine code of its own."""

    def _optimize_functions(self, ll_module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
