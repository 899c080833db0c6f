"""Vectors of 64 bytes for Numba kernels: 16 float32 or int32, or 8 float64.

Numba vectorises simple loops but cannot keep a tile of sums in registers. These intrinsics emit LLVM's
portable vector instructions, which become AVX-512, AVX2 or NEON as the machine has them. `+`, `-` and `*`
work on vectors of floats, and `+` and `^` on integers. Comparisons give a mask: an integer with one bit for each lane.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
"""Of float32."""


def aligned(shape: tuple[int, ...], dtype: Any = np.float64, make: Callable = np.zeros) -> np.ndarray:
    """A new array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = make(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class Vector(types.Type):
    """Numba's type for 64 bytes of one number type, held in registers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, 512 // dtype.bitwidth
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager[vector.dtype].get_value_type(), vector.lanes))


def _emits(signature: Any, emit: Callable) -> tuple[Any, Callable]:
    return signature, lambda context, builder, _, args: emit(builder, *args)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Vector(array_type.dtype))
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: list[int], second: Any = None) -> Any:
    picks = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(vector, second or vector, picks)


def spread(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, value, ir.IntType(32)(0)), [0] * lanes)


def _call(builder: Any, name: str, *args: Any) -> Any:
    vector = args[0].type
    full_name = f"llvm.{name}.v{vector.count}f{512 // vector.count}"
    signature = ir.FunctionType(vector, [vector] * len(args))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), args)


def _mask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.add(a, b) if isinstance(a.type.element, ir.IntType) else builder.fadd(a, b)


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _fold(builder: Any, vector: Any, join: Callable) -> Any:
    while (count := vector.type.count) > 1:
        halves = (_shuffle(builder, vector, list(range(at, at + count // 2))) for at in (0, count // 2))
        vector = join(builder, *halves)
    return builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The vector at a flat `offset` into a C-contiguous array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=4)

    return Vector(array.dtype)(array, types.int64), emit


@intrinsic
def load_first(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """Up to `count` floats at a flat `offset`, and then zeros. It reads no others."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        vector, address = Vector(array.dtype), _address(context, builder, array, *args[:2])
        lanes = ir.Constant(ir.VectorType(args[2].type, vector.lanes), list(range(vector.lanes)))
        inside, zeros = (
            builder.icmp_signed("<", lanes, spread(builder, args[2], vector.lanes)),
            address.type.pointee(None),
        )
        operands = address, ir.IntType(32)(4), inside, zeros
        signature = ir.FunctionType(zeros.type, [operand.type for operand in operands])
        name = f"llvm.masked.load.v{vector.lanes}f{array.dtype.bitwidth}.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)

    return Vector(array.dtype)(array, types.int64, types.int64), emit


@intrinsic
def load_one(_: Any, array: Any, offset: Any) -> Any:
    """The value at a flat `offset`, in every lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return spread(builder, builder.load(builder.gep(data, [args[1]])), Vector(array.dtype).lanes)

    return Vector(array.dtype)(array, types.int64), emit


@intrinsic
def load_columns(_: Any, array: Any, rows: Any, column: Any) -> Any:
    """A transposed square of a C-contiguous matrix: vector c holds `column` + c of each of the `rows`.

    If there are fewer rows than lanes, the last is repeated.
    """
    vector = Vector(array.dtype)
    lanes, whole = range(vector.lanes), ir.IntType(64)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        listed, square = context.make_array(rows)(context, builder, args[1]), []
        last = builder.sub(builder.extract_value(listed.shape, 0), whole(1))
        width = builder.extract_value(context.make_array(array)(context, builder, args[0]).shape, 1)
        for lane in map(whole, lanes):
            at = builder.select(builder.icmp_signed("<", lane, last), lane, last)
            row = builder.load(cgutils.get_item_pointer(context, builder, rows, listed, [at]))
            offset = builder.add(builder.mul(context.cast(builder, row, rows.dtype, types.int64), width), args[2])
            square.append(builder.load(_address(context, builder, array, args[0], offset), align=4))
        for bit in (1 << at for at in range(vector.lanes.bit_length() - 1)):  # exchange one bit of row and lane
            for r in (r for r in lanes if not r & bit):
                pair = square[r], square[r | bit]
                for half in (0, bit):
                    picks = [(c & ~bit | half) + (vector.lanes if c & bit else 0) for c in lanes]
                    square[r | half] = _shuffle(builder, pair[0], picks, pair[1])
        return context.make_tuple(builder, signature.return_type, square)

    return types.UniTuple(vector, vector.lanes)(array, rows, types.int64), emit


@intrinsic
def lane_of(_: Any, vector: Any, lane: Any) -> Any:
    return _emits(vector.dtype(vector, types.int64), ir.IRBuilder.extract_element)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)
        return context.get_dummy_value()

    return types.void(array, types.int64, Vector(array.dtype)), emit


@intrinsic
def store_as(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Store 8 float64 as the array's float32, or as its narrow integers, which must be able to hold them."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        narrow = ir.VectorType(context.get_value_type(array.dtype), vector.lanes)
        if isinstance(array.dtype, types.Float):
            values = builder.fptrunc(args[2], narrow)
        else:
            values = builder.trunc(builder.fptosi(args[2], ir.VectorType(ir.IntType(32), vector.lanes)), narrow)
        builder.store(values, builder.bitcast(_address(context, builder, array, *args[:2]), narrow.as_pointer()), 1)
        return context.get_dummy_value()

    return types.void(array, types.int64, vector), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return _emits(Vector(value)(value), lambda builder, x: spread(builder, x, Vector(value).lanes))


@intrinsic
def mul_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the machine can: never for an exact distance."""
    return _emits(a(a, a, a), lambda builder, *args: _call(builder, "fmuladd", *args))


@intrinsic
def over(_: Any, a: Any, b: Any) -> Any:
    return _emits(a(a, a), ir.IRBuilder.fdiv)


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return _emits(a(a), lambda builder, x: _call(builder, "fabs", x))


@intrinsic
def root(_: Any, a: Any) -> Any:
    return _emits(a(a), lambda builder, x: _call(builder, "sqrt", x))


@intrinsic
def ceiling(_: Any, a: Any) -> Any:
    return _emits(a(a), lambda builder, x: _call(builder, "ceil", x))


@intrinsic
def nearest_whole(_: Any, a: Any) -> Any:
    return _emits(a(a), lambda builder, x: _call(builder, "rint", x))


@intrinsic
def lesser(_: Any, a: Any, b: Any) -> Any:
    return _emits(a(a, a), _lesser)


@intrinsic
def greater(_: Any, a: Any, b: Any) -> Any:
    return _emits(a(a, a), _greater)


@intrinsic
def least_lane(_: Any, a: Any) -> Any:
    return _emits(a.dtype(a), lambda builder, x: _fold(builder, x, _lesser))


@intrinsic
def greatest_lane(_: Any, a: Any) -> Any:
    return _emits(a.dtype(a), lambda builder, x: _fold(builder, x, _greater))


@intrinsic
def lane_sum(_: Any, a: Any) -> Any:
    return _emits(a.dtype(a), lambda builder, x: _fold(builder, x, ir.IRBuilder.fadd))


@intrinsic
def at_most(_: Any, a: Any, b: Any) -> Any:
    """The mask of a <= b, for floats."""
    return _emits(types.int64(a, a), lambda builder, x, y: _mask(builder, builder.fcmp_ordered("<=", x, y)))


@intrinsic
def equal(_: Any, a: Any, b: Any) -> Any:
    """The mask of a == b."""
    compare = ir.IRBuilder.fcmp_ordered if isinstance(a.dtype, types.Float) else ir.IRBuilder.icmp_signed
    return _emits(types.int64(a, a), lambda builder, x, y: _mask(builder, compare(builder, "==", x, y)))


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, x: Any, y: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", x, y), *choices)

    return _emits(then(a, a, then, then), emit)


@intrinsic
def blend(_: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, bits: Any, *choices: Any) -> Any:
        flags = builder.trunc(bits, ir.IntType(then.lanes))
        return builder.select(builder.bitcast(flags, ir.VectorType(ir.IntType(1), then.lanes)), *choices)

    return _emits(then(types.int64, then, then), emit)


@intrinsic
def with_last_bits(_: Any, a: Any, bits: Any, number: Any) -> Any:
    """float32 values, each with its last `bits` replaced by a `number` that fits them."""

    def emit(builder: Any, values: Any, *scalars: Any) -> Any:
        count, last = (spread(builder, builder.trunc(value, ir.IntType(32)), a.lanes) for value in scalars)
        kept = builder.shl(builder.lshr(builder.bitcast(values, last.type), count), count)
        return builder.bitcast(builder.or_(kept, last), values.type)

    return _emits(a(a, types.int64, types.int64), emit)


@intrinsic
def first_lane(_: Any, mask: Any) -> Any:
    """The lowest set bit's place. ``mask &= mask - 1`` clears it."""
    return _emits(types.int64(types.int64), lambda builder, x: builder.cttz(x, ir.IntType(1)(0)))


@intrinsic
def count_lanes(_: Any, mask: Any) -> Any:
    return _emits(types.int64(types.int64), lambda builder, x: builder.ctpop(x))


def _define(symbol: Callable, instruction: Callable) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _emits(a(a, a), instruction)

    @overload(symbol, jit_options={"forceinline": True, "_nrt": False})
    def _for_vectors(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if isinstance(a, Vector) and a == b else None


_define(operator.add, _add)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.xor, ir.IRBuilder.xor)
