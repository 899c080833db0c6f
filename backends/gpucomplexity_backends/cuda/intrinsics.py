"""CUDA's intrinsics and local arrays, which cupyx.jit lacks. All warp operations need all 32 lanes."""

from __future__ import annotations

from typing import Any

from cupyx.jit import _cuda_types
from cupyx.jit._internal_types import BuiltinFunc, Constant, Data

from ..compiled.dialect import f64, i32, u32, u64

ALL_LANES = "0xffffffffu"


class _Intrinsic(BuiltinFunc):
    """An expression in C. Its type is `result`, or that of its first argument."""

    def __init__(self, template: str, result: Any = None) -> None:
        self.template, self.result = template, result

    def call(self, env: Any, *args: Any) -> Any:
        values = [Data.init(arg, env) for arg in args]
        ctype = _cuda_types.Scalar(self.result) if self.result else values[0].ctype
        return Data(self.template.format(*(value.code for value in values)), ctype)


class _Registers(_cuda_types.SharedMem):
    def declvar(self, name: str, init: Any) -> str:
        return f"{self.child_type} {name}[{self._size}]"


class _LocalArray(BuiltinFunc):
    def call_const(self, env: Any, dtype: Any, size: int) -> Any:
        name, ctype = env.get_fresh_variable_name(prefix="_local"), _cuda_types.Scalar(dtype)
        env.decls[name] = env.locals[name] = Data(name, _Registers(ctype, size))
        return Data(name, _cuda_types.Ptr(ctype))


class _MaxRegisters(BuiltinFunc):
    def call_const(self, env: Any, count: int) -> Any:
        env.generated.options += (f"--maxrregcount={count}",)
        return Constant(None)


max_registers: Any = _MaxRegisters()
"""``max_registers(count)`` caps a kernel's registers, so that its blocks fit, or more of them at a time."""
local_array: Any = _LocalArray()
"""``local_array(dtype, size)``: a thread's own array. It stays in registers if only unrolled loops index it."""

fmin: Any = _Intrinsic("fmin({}, {})")
fmax: Any = _Intrinsic("fmax({}, {})")
float_bits: Any = _Intrinsic("__float_as_int({})", i32)
from_bits: Any = _Intrinsic("__longlong_as_double({})", f64)
ldexp: Any = _Intrinsic("ldexp({}, {})", f64)
ceil: Any = _Intrinsic("ceil({})")
floor: Any = _Intrinsic("floor({})")
unsigned_less: Any = _Intrinsic("({} < {})", bool)
leading_zeros: Any = _Intrinsic("__clzll({})", i32)

lane: Any = _Intrinsic("(int)(threadIdx.x & 31)", i32)
warp: Any = _Intrinsic("(int)(threadIdx.x >> 5)", i32)
warps: Any = _Intrinsic("(int)(blockDim.x >> 5)", i32)
block: Any = _Intrinsic("(int)blockIdx.x", i32)
block_thread: Any = _Intrinsic("(int)threadIdx.x", i32)
block_threads: Any = _Intrinsic("(int)blockDim.x", i32)

ballot: Any = _Intrinsic(f"__ballot_sync({ALL_LANES}, {{}})", u32)
"""The mask of the lanes for which a condition holds. ``mask &= mask - 1`` clears its first lane."""
first_lane: Any = _Intrinsic("(__ffs({}) - 1)", i32)
count_lanes: Any = _Intrinsic("__popc({})", i32)
lanes_before: Any = _Intrinsic("((1u << (threadIdx.x & 31)) - 1u)", u32)
from_lane: Any = _Intrinsic(f"__shfl_sync({ALL_LANES}, {{}}, {{}})")
exchange: Any = _Intrinsic(f"__shfl_xor_sync({ALL_LANES}, {{}}, {{}})")
"""``exchange(value, bit)``: the value of the lane whose number differs in that bit."""
reduce_min: Any = _Intrinsic(f"__reduce_min_sync({ALL_LANES}, {{}})")
"""Of int32, from compute capability 8.0."""

DIALECT = {
    "thread": _Intrinsic("(int)(blockIdx.x * blockDim.x + threadIdx.x)", i32),
    "threads": _Intrinsic("(int)(gridDim.x * blockDim.x)", i32),
    "sqrt": _Intrinsic("sqrt({})"),
    "fabs": _Intrinsic("fabs({})"),
    "unfused": _Intrinsic("__dmul_rn({}, {})", f64),
    "bits_of": _Intrinsic("(unsigned long long)__double_as_longlong({})", u64),
}
"""The placeholders of `compiled.dialect`."""
