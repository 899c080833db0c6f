"""The inner loop of the CPU: float32 distances from two points to the 32 rows of a block."""

from __future__ import annotations

from typing import Any

from ..compiled.dialect import f32
from ..compiled.float32_filter import CAPPED_SQUARES, LEAF, SIDES, SQUARES
from ..protocol import Array
from .simd import (
    LANES,
    absolute,
    at_most,
    blend,
    greater,
    greatest_lane,
    lane_sum,
    lesser,
    load,
    load_one,
    mul_add,
    splat,
)


def add_term(total: Any, side: Any, cap: Any, form: int) -> Any:
    if form >= CAPPED_SQUARES:
        side = lesser(absolute(side), cap)
    return total + absolute(side) if form & 1 else mul_add(side, side, total)


def tile(blocks: Array, block: int, points: Array, i: int, j: int, step: int, caps: Array, b: int, form: int) -> Any:
    """Four vectors: the halves of the block from the point at flat offset i, then from that at j.

    A point's features lie `step` apart. A constant form lets the compiler take the branches out of the loop.
    """
    if form == SQUARES:
        return tile_of(blocks, block, points, i, j, step, caps, b, SQUARES)
    if form == SIDES:
        return tile_of(blocks, block, points, i, j, step, caps, b, SIDES)
    return tile_of(blocks, block, points, i, j, step, caps, b, form)


def tile_of(blocks: Array, block: int, points: Array, i: int, j: int, step: int, caps: Array, b: int, form: int) -> Any:
    d = blocks.shape[1]
    i_low = i_high = j_low = j_high = splat(f32(0))
    for f in range(d):
        low, high = load(blocks, (block * d + f) * LEAF), load(blocks, (block * d + f) * LEAF + LANES)
        p, q, cap = load_one(points, i + f * step), load_one(points, j + f * step), load_one(caps, b * d + f)
        i_low, i_high = add_term(i_low, p - low, cap, form), add_term(i_high, p - high, cap, form)
        j_low, j_high = add_term(j_low, q - low, cap, form), add_term(j_high, q - high, cap, form)
    return i_low, i_high, j_low, j_high


def offset_of(blocks: Array, row: int) -> int:
    """Where a row's first feature lies in `blocks`. Its features are LEAF apart."""
    return (row >> 5) * blocks.shape[1] * LEAF + (row & 31)


def lanes_below(count: int) -> int:
    """The mask of a block's first `count` rows."""
    return (1 << max(0, min(count, LEAF))) - 1


def as_distance(length: Any, power: int) -> Any:
    """Lengths in the units of distances. A negative one stays negative, so that nothing is within it."""
    return length * absolute(length) if power == 2 else length


def nearer(lower_half: Any, upper_half: Any, ours: Any, theirs: Array, at: int, power: int) -> int:
    """The mask of a block's float32 distances that are within the sum of two radii."""
    lower = at_most(lower_half, as_distance(ours + load(theirs, at), power))
    return lower | at_most(upper_half, as_distance(ours + load(theirs, at + LANES), power)) << LANES


def joined(known: float, values: Array, at: int, mask: int, greatest: int) -> float:
    """The sum or the greatest of `known` and of a block's values under a mask."""
    zero = splat(0.0)
    a, b = blend(mask, load(values, at), zero), blend(mask >> 8, load(values, at + 8), zero)
    c, d = blend(mask >> 16, load(values, at + 16), zero), blend(mask >> 24, load(values, at + 24), zero)
    if greatest:
        return max(known, greatest_lane(greater(greater(a, b), greater(c, d))))
    return known + lane_sum((a + b) + (c + d))
