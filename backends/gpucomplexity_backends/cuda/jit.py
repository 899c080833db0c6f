"""Compiling kernels with cupyx.jit's transpiler, and launching them with little Python in between.

cupyx.jit's own launch spends about 100 microseconds on types, and compiles a variant for each mix of strides
and sizes among the arguments. Here a kernel has two: one for arrays of up to 2 GiB, and one with 64-bit offsets.

The transpiler has no public interface, nor has `_index_32_bits`, so pyproject.toml caps CuPy's version.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import cupy
from cupyx import jit
from cupyx.jit import _compile, _cuda_types

from ..compiled.dialect import i32, rebound
from ..quiet import ignoring
from .intrinsics import DIALECT
from .prelude import PRELUDE

ATOMICS = {name: getattr(jit, name) for name in ("atomic_add", "atomic_cas", "atomic_max", "atomic_min")}


class Variant(NamedTuple):
    """All that a kernel's machine code depends on, beside the device."""

    kernel: Callable
    form: int
    wide: bool
    """Whether it has 64-bit offsets."""
    types: tuple[tuple[Any, int, bool], ...]
    """Each argument's dtype and number of axes, and whether it is a contiguous vector."""

    @classmethod
    def of(cls, kernel: Callable, form: int, args: tuple, wide: bool) -> Variant:
        wide = wide or not all(arg._index_32_bits for arg in args if arg.ndim)
        return cls(kernel, form, wide, tuple([(a.dtype, a.ndim, a.ndim == 1 and a.flags.c_contiguous) for a in args]))

    def __str__(self) -> str:
        name, dtypes = f"{self.kernel.__module__.partition('.')[2]}.{self.kernel.__name__}", (t[0] for t in self.types)
        return f"{name}({' '.join(dtype.str[1:] for dtype in dtypes)}), form {self.form}, {32 << self.wide} bits"


def as_arguments(args: tuple) -> tuple:
    """Python integers are passed as int32."""
    return tuple([i32(arg) if type(arg) is int else arg for arg in args])


@cache
def compiled(variant: Variant, capability: str) -> Callable[[tuple, tuple, tuple], None]:
    """A function of the grid, the block and the arguments. CuPy compiles it at its first call, and keeps it on disk."""
    types = [
        _cuda_types.CArray(dtype, ndim, contiguous, not variant.wide) if ndim else _cuda_types.Scalar(dtype)
        for dtype, ndim, contiguous in variant.types
    ]
    function = _bound(variant.kernel, variant.form, int(capability))
    source = _compile.transpile(function, ['extern "C"', "__global__"], "cuda", tuple(types), _cuda_types.void)
    return cupy.RawKernel(PRELUDE + source.code, source.func_name, source.options)


def _bound(function: Callable, form: int, capability: int) -> Callable:
    dialect = DIALECT | ATOMICS | {"FORM": form, "CAPABILITY": capability}
    return rebound(function, dialect, partial(_device_function, form=form, capability=capability))


@cache
def _device_function(function: Callable, form: int, capability: int) -> Any:
    bound = _bound(function, form, capability)
    with ignoring(FutureWarning, message="cupyx.jit.rawkernel is experimental"):
        return jit.rawkernel(device=True)(bound)
