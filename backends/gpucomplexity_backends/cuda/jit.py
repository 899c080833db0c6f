"""Compiling kernels with cupyx.jit, and launching them with little Python in between."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from cupyx import jit

from ..compiled.dialect import i32, rebound
from .intrinsics import DIALECT

ATOMICS = {name: getattr(jit, name) for name in ("atomic_add", "atomic_cas", "atomic_max", "atomic_min")}
MAX_32_BIT_BYTES = 1 << 31
"""CuPy compiles another variant, with 64-bit offsets, for larger arrays."""

_functions: dict[tuple, Any] = {}
_filtering = threading.Lock()


def compiled(function: Callable, form: int, capability: int, on_device: bool = False) -> Any:
    """`function` as a kernel or a device function. CuPy compiles it at its first launch, and keeps that on disk."""
    dialect = DIALECT | ATOMICS | {"FORM": form, "CAPABILITY": capability}
    bound = rebound(function, dialect, partial(_device_function, form=form, capability=capability))
    with _filtering, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="cupyx.jit.rawkernel is experimental")
        return jit.rawkernel(device=on_device)(bound)


@cache
def _device_function(function: Callable, form: int, capability: int) -> Any:
    return compiled(function, form, capability, on_device=True)


def run(kernel: Callable, form: int, device: Any, grid: tuple[int, ...], threads: int, args: tuple) -> None:
    """Launch a kernel on the current device. Python integers are passed as int32.

    cupyx.jit spends about 100 microseconds on a launch to look up its types, so later ones go past it.
    """
    args = tuple([i32(arg) if type(arg) is int else arg for arg in args])
    types = [(arg.dtype, arg.ndim, arg.flags.c_contiguous, arg.nbytes > MAX_32_BIT_BYTES) for arg in args]
    key = (kernel, form, device.id, *types)
    if function := _functions.get(key):
        function(grid, (threads,), args)
    else:
        jitted = compiled(kernel, form, int(device.compute_capability))
        jitted(grid, (threads,), args)
        [(_functions[key], _)] = jitted._cache.values()
