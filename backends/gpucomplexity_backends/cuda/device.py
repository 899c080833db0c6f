"""The real GPU: compiling with cupyx.jit, the memory budget, and the self-test."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import array_api_compat.cupy as xp
import cupy
from cupyx import jit as cupyx_jit

from ..compiled.dialect import rebound
from . import CudaBackend, intrinsics
from .selftest import check_against_host


def _jitted(function: Callable, device: bool) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="cupyx.jit.rawkernel is experimental")
        return cupyx_jit.rawkernel(device=device)(function)


@cache
def compiled(function: Callable, form: int, device: bool = False) -> Any:
    """CuPy compiles it at its first launch, and keeps the result on disk."""
    return _jitted(rebound(function, _dialect() | {"FORM": form}, partial(compiled, form=form, device=True)), device)


@cache
def _dialect() -> dict[str, Any]:
    names = {name: getattr(cupyx_jit, name) for name in ("atomic_add", "atomic_cas", "atomic_max", "atomic_min")}
    names |= {"jit": cupyx_jit, "sqrt": cupy.sqrt, "fabs": cupy.absolute}
    return names | {f.__name__: _jitted(rebound(f, names, lambda callee: callee), True) for f in intrinsics.ALL}


class CupyBackend(CudaBackend):
    def __init__(self, memory: int | None) -> None:
        device, pool = cupy.cuda.Device(), cupy.get_default_memory_pool()
        free = device.mem_info[0] + pool.free_bytes()
        if pool.get_limit():  # set by CUPY_GPU_MEMORY_LIMIT
            free = min(free, pool.get_limit() - pool.used_bytes())
        super().__init__(xp, device, memory or free // 2, threads=1)

    def run_kernel(self, kernel: Callable, grid: tuple[int, ...], threads: int, *args: Any, form: int = 0) -> None:
        compiled(kernel, form)(grid, (threads,), args)


def working_gpu() -> str:
    """The name of the current GPU. Raises unless it gets a small job right."""
    check_against_host(CupyBackend(None))
    return cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
