"""The subset of Python that both Numba and cupyx.jit compile.

A *kernel* starts with ``for item in range(first + thread(), stop, threads())``. It may call any other
function of this package by its bare name, and the placeholders below, which each compiler replaces.

cupyx.jit sets the limits: no tuple arguments, chained comparisons, C++ keywords as names or conditional
expressions on a constant. It compares uint64 as int64, so keep those below 2 ** 63. A variable keeps the type of
its first value, and a bare literal is an int32 or a float32 there but 64 bits wide in Numba, so give literals a
type wherever it matters.
"""

from __future__ import annotations

import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ..protocol import Array

f32: Any = np.float32
f64: Any = np.float64
i32: Any = np.int32
i64: Any = np.int64
u32: Any = np.uint32
u64: Any = np.uint64

FAR = f64(1e305)
"""Beyond every distance. Infinity has no literal in cupyx.jit."""

thread: Any = object()
threads: Any = object()
sqrt: Any = object()
fabs: Any = object()
unfused: Any = object()
"""``unfused(a, b)`` is the float64 product, rounded before any addition that follows."""
bits_of: Any = object()
"""A float64's bits as a uint64. Non-negative floats order as their bits do, so integer atomics serve them."""
atomic_add: Any = object()
atomic_cas: Any = object()
atomic_max: Any = object()
atomic_min: Any = object()
"""On the CPU the four are plain operations, so a kernel that relies on them runs on one thread."""
FORM: Any = object()
"""The form of the distance as a constant, for CUDA kernels that are compiled once for each."""
CAPABILITY: Any = object()
"""The GPU's compute capability as a constant, such as 75."""


def lower(array: Array, at: Any, value: Any) -> None:
    """An atomic minimum. Most values lose, and reading is cheaper than an atomic."""
    if value < array[at]:
        atomic_min(array, at, value)


def lift(array: Array, at: Any, value: Any) -> None:
    """An atomic maximum, likewise."""
    if value > array[at]:
        atomic_max(array, at, value)


def callees(function: Callable) -> Iterator[tuple[str, Callable]]:
    """The functions of this package that `function` names."""
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, types.FunctionType) and value.__module__.startswith("gpucomplexity_backends"):
            yield name, value


def rebound(function: Callable, dialect: Mapping[str, Any], compiled: Callable[[Callable], Any]) -> Any:
    """A copy of `function` that sees one compiler's placeholders, and its callees `compiled`."""
    scope = function.__globals__ | {name: compiled(callee) for name, callee in callees(function)}
    scope |= {name: value for name, value in dialect.items() if scope.get(name) is globals()[name]}
    return types.FunctionType(function.__code__, scope, function.__name__)
