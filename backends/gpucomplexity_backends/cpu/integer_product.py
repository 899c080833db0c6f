"""The register tile of an integer matrix product, on x86's dot-product instructions (AVX-512 VNNI or AVX-VNNI).

Operands are 32-bit *words*, each of four 8-bit or two 16-bit features, and sums are exact in 32 bits. As in
Goto and van de Geijn's GEMM (2008), one operand is packed into *panels*: word w of COLUMNS rows lies together.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .kernel_cache import target
from .simd import spread

ROWS, COLUMNS = 6, 64
"""The shape of a register tile. Its sums fill 24 of AVX-512's 32 registers."""
UNSIGNED_OFFSET = 128
"""The 8-bit instruction wants one unsigned operand, so panels hold each value plus this."""

_FEATURES = target()[2].split(",")
DOT_LANES = 16 if "+avx512vnni" in _FEATURES else 8 if "+avxvnni" in _FEATURES else 0
"""Sums in one of this CPU's dot-product instructions; 0 if it has none."""

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _register_tile(instruction: str) -> Any:
    @intrinsic
    def multiply(_: Any, words: Any, i: Any, panels: Any, j: Any, starts: Any, out: Any) -> Any:
        """(ROWS, COLUMNS) float32 `out`: starts[i + r] plus row i + r of `words` times row j + c of `panels`."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            arrays = [context.make_array(signature.args[at])(context, builder, args[at]) for at in (0, 2, 4, 5)]
            if DOT_LANES:
                length = builder.extract_value(arrays[0].shape, 1)
                _emit_tile(builder, instruction, length, args[1], args[3], *(array.data for array in arrays))
            return context.get_dummy_value()

        return types.void(words, types.int64, panels, types.int64, starts, out), emit

    return multiply


def _emit_tile(
    builder: Any, instruction: str, length: Any, i: Any, j: Any, words: Any, panels: Any, starts: Any, out: Any
) -> None:
    integers, floats = ir.VectorType(_I32, DOT_LANES), ir.VectorType(ir.FloatType(), DOT_LANES)
    name = f"llvm.x86.avx512.{instruction}.{32 * DOT_LANES}"
    dot = cgutils.get_or_insert_function(builder.module, ir.FunctionType(integers, [integers] * 3), name)

    def at(pointer: Any, *offsets: Any) -> Any:
        for offset in offsets:
            pointer = builder.gep(pointer, [_I64(offset) if isinstance(offset, int) else offset])
        return pointer

    def broadcast(pointer: Any) -> Any:
        return spread(builder, builder.load(pointer), DOT_LANES)

    rows = [at(words, builder.mul(builder.add(i, _I64(r)), length)) for r in range(ROWS)]
    panel, held = at(panels, builder.mul(j, length)), COLUMNS if DOT_LANES == 16 else 16  # AVX has 16 registers
    for first in range(0, COLUMNS, held):
        columns = range(first, first + held, DOT_LANES)
        sums = {
            (r, c): cgutils.alloca_once_value(builder, broadcast(at(starts, i, r)))
            for r in range(ROWS)
            for c in columns
        }
        with cgutils.for_range(builder, length) as loop:
            word = at(panel, builder.mul(loop.index, _I64(COLUMNS)))
            theirs = {c: builder.load(builder.bitcast(at(word, c), integers.as_pointer()), align=4) for c in columns}
            for r, row in enumerate(rows):
                ours = broadcast(at(row, loop.index))
                for c in columns:
                    builder.store(builder.call(dot, [builder.load(sums[r, c]), theirs[c], ours]), sums[r, c])
        for (r, c), total in sums.items():
            place = builder.bitcast(at(out, r * COLUMNS + c), floats.as_pointer())
            builder.store(builder.sitofp(builder.load(total), floats), place, align=4)


multiply_int8, multiply_int16 = _register_tile("vpdpbusd"), _register_tile("vpdpwssd")
