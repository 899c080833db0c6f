"""The inner loop of the CPU: rough distances from two points to the 32 rows of a block."""

from __future__ import annotations

from typing import Any

from ..compiled.dialect import f32
from ..compiled.float32_filter import CAPPED_SQUARES, LEAF, SIDES, SQUARES
from ..protocol import Array
from .simd import LANES, absolute, lesser, load, load_one, mul_add, splat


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
