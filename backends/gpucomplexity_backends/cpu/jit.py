"""Compiling kernels with Numba, once per machine."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..compiled.dialect import rebound
from .kernel_cache import CachedKernel
from .pipeline import register_routine


def _thread() -> int:
    return 0


def _threads() -> int:
    return 1


def _unfused(a: float, b: float) -> float:
    return a * b  # Numba fuses nothing unless asked to


def _bits_of(value: float) -> Any:
    return np.float64(value).view(np.uint64)


def _atomic_add(array: Any, at: Any, value: Any) -> Any:
    before = array[at]
    array[at] = before + value
    return before


def _atomic_cas(array: Any, at: Any, expected: Any, value: Any) -> Any:
    before = array[at]
    if before == expected:
        array[at] = value
    return before


def _atomic_min(array: Any, at: Any, value: Any) -> None:
    array[at] = min(array[at], value)


def _atomic_max(array: Any, at: Any, value: Any) -> None:
    array[at] = max(array[at], value)


DIALECT = {"sqrt": math.sqrt, "fabs": abs} | {
    function.__name__[1:]: register_routine(function)
    for function in (_thread, _threads, _unfused, _bits_of, _atomic_add, _atomic_cas, _atomic_min, _atomic_max)
}


@cache
def _routine(function: Callable) -> Any:
    return register_routine(rebound(function, DIALECT, _routine))


@cache
def compiled(kernel: Callable) -> CachedKernel:
    """`kernel` as a serial function that releases the GIL."""
    return CachedKernel(rebound(kernel, DIALECT, _routine))


def is_on_disk(kernel: Callable) -> bool:
    """Whether this source's `kernel` has been compiled for this CPU, by any process."""
    return compiled(kernel).is_on_disk()
