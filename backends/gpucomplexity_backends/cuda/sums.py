"""Sums that do not depend on the rest of the batch, each in one launch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cupyx import jit

from ..compiled.dialect import atomic_add, bits_of, f64, fabs, i32, i64, u64
from ..protocol import Array
from .collectives import block_sum
from .intrinsics import block, block_thread, block_threads, ldexp, leading_zeros

if TYPE_CHECKING:
    from . import CupyBackend

LIMBS = 68
"""Of 32 bits, from 2 ** -1074 up: the range of float64, and room for carries."""
LIMB_MASK = i64(0xFFFFFFFF)
GREATEST = f64(1.7976931348623157e308)


def tree_sum(backend: CupyBackend, array: Array) -> Array:
    xp, m = backend.xp, array.shape[-1]
    out = xp.empty(array.shape[:-1])
    values, scratch = xp.ascontiguousarray(array).reshape(out.size, m), xp.empty((out.size, m // 2))
    backend.launch_blocks(_tree_sum, out.size, backend.threads_for(m // 2), values, scratch, out.ravel())
    return out


def _tree_sum(values: Array, scratch: Array, out: Array) -> None:
    row, m, rest = block(), i32(values.shape[1]), f64(0)
    fresh = True
    while m > 1:
        half = m >> 1
        if m & 1:
            rest += values[row, m - 1] if fresh else scratch[row, m - 1]
        for at in range(block_thread(), half, block_threads()):
            scratch[row, at] = (
                values[row, at] + values[row, half + at] if fresh else scratch[row, at] + scratch[row, half + at]
            )
        jit.syncthreads()
        m, fresh = half, False
    if block_thread() == 0:
        out[row] = (values[row, 0] if fresh else scratch[row, 0]) + rest


def weighted_bincount(backend: CupyBackend, ids: Array, weights: Array, size: int) -> Array:
    xp, out = backend.xp, backend.xp.empty((len(ids), size))
    arrays = xp.ascontiguousarray(ids, xp.int64), xp.ascontiguousarray(weights, xp.float64), out
    backend.launch_blocks(_weighted_bincount, out.size, backend.threads_for(ids.shape[1]), *arrays)
    return out


def _weighted_bincount(ids: Array, weights: Array, out: Array) -> None:
    """A block for each sum, since atomics would add in another order each time."""
    b, which, total = block() // i32(out.shape[1]), block() % i32(out.shape[1]), f64(0)
    for at in range(block_thread(), i32(ids.shape[1]), block_threads()):
        if ids[b, at] == which:
            total += weights[b, at]
    out[b, which] = block_sum(total)


def exact_sum(backend: CupyBackend, array: Array) -> Array:
    out = backend.xp.empty(len(array))
    backend.launch_blocks(
        _exact_sum, len(array), backend.threads_for(array.shape[1]), backend.xp.ascontiguousarray(array), out
    )
    return out


def _exact_sum(values: Array, out: Array) -> None:
    """Kulisch's accumulator: the sum as one fixed-point number, in limbs that are carried and rounded at the end."""
    limbs = jit.shared_memory(u64, LIMBS)
    for at in range(block_thread(), LIMBS, block_threads()):
        limbs[at] = u64(0)
    jit.syncthreads()
    not_finite = f64(0)
    for at in range(block_thread(), i32(values.shape[1]), block_threads()):
        value = values[block(), at]
        if fabs(value) <= GREATEST:
            _accumulate(limbs, value)
        else:
            not_finite += value
    not_finite = block_sum(not_finite)
    if block_thread() == 0:
        sign = i64(1) if _carry(limbs, i64(1)) == 0 else i64(-1)
        _carry(limbs, sign)
        out[block()] = f64(sign) * _rounded(limbs) if not_finite == 0 else not_finite


def _accumulate(limbs: Array, value: float) -> None:
    bits = i64(bits_of(fabs(value)))
    position = max(i32(bits >> 52) - 1, 0)
    mantissa, sign = bits - (i64(position) << 52), i64(1) if value > 0 else i64(-1)
    above = mantissa >> (32 - (position & 31))
    atomic_add(limbs, position >> 5, u64(sign * (((mantissa & LIMB_MASK) << (position & 31)) & LIMB_MASK)))
    atomic_add(limbs, (position >> 5) + 1, u64(sign * (above & LIMB_MASK)))
    atomic_add(limbs, (position >> 5) + 2, u64(sign * (above >> 32)))


def _carry(limbs: Array, sign: int) -> int:
    """Multiply by `sign`, and leave 32 bits in each limb, in two's complement. Returns -1 if it is negative."""
    carry = i64(0)
    for at in range(LIMBS):
        total = sign * i64(limbs[at]) + carry
        limbs[at], carry = u64(total & LIMB_MASK), total >> 32
    return carry


def _rounded(limbs: Array) -> float:
    """The nearest float64, from the leading 64 bits. The last of them is set if any later bit is."""
    top = LIMBS - 1
    while top > 1 and limbs[top] == 0:
        top -= 1
    leading, shift = (limbs[top] << u64(32)) | limbs[top - 1], 0
    if top > 1:
        shift = leading_zeros(leading)
        following = limbs[top - 2] << u64(shift)
        later = following & u64(LIMB_MASK)
        for at in range(top - 2):
            later |= limbs[at]
        leading = (leading << u64(shift)) | (following >> u64(32)) | u64(later != 0)
    return ldexp(f64(leading), 32 * (top - 1) - shift - 1074)
