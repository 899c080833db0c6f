"""The Python that both Numba and cupyx.jit compile.

A *kernel* starts with ``for item in range(first + thread(), stop, threads())``. It may call any other
function of this package by its bare name, and the placeholders below, which each compiler replaces.

cupyx.jit sets the limits: no local arrays, tuple arguments, chained comparisons or C++ keywords as names.
A variable keeps the type of its first value, and a bare literal is an int32 or a float32 there but 64 bits
wide in Numba, so give literals a type wherever it matters.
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
u64: Any = np.uint64

FAR = f64(1e305)
"""Beyond every distance. Infinity has no literal in cupyx.jit."""

thread: Any = object()
threads: Any = object()
sqrt: Any = object()
fabs: Any = object()
unfused: Any = object()
"""A non-negative product, kept from being fused with the addition that follows."""
atomic_add: Any = object()
atomic_cas: Any = object()
atomic_max: Any = object()
atomic_min: Any = object()
"""On the CPU the four are plain operations, so a kernel that relies on them runs on one thread."""
jit: Any = object()
"""cupyx.jit itself, for kernels that run on CUDA alone."""
FORM: Any = object()
"""The norm's form as a constant, for CUDA kernels that are compiled once for each."""


def lower(array: Array, at: int, value: Any) -> None:
    if value < array[at]:  # most offers lose, and reading is cheaper than an atomic
        atomic_min(array, at, value)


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
