"""Packets of 16 neighbouring points, one in each lane, which walk a k-d tree together."""

from __future__ import annotations

from typing import Any

from ..compiled.dialect import f32
from ..compiled.float32_filter import APPROX_FAR, LEAF, SIDES, SQUARES
from ..compiled.unique_points import UniquePoints
from ..protocol import Array
from .simd import LANES, greater, lesser, load, load_one, splat, store
from .tile import add_term, offset_of


def packet_cost(unique: UniquePoints) -> float:
    """Estimated nanoseconds for one packet's walk, whose largest ball may cut many leaves, or all."""
    d = unique.packed.points.shape[1]
    return 20_000 + (d + 10) * min(unique.width, 128 * LEAF << min(d, 30)) / 4


def load_packet(packet: Array, blocks: Array, point: int) -> None:
    """Fill (features, LANES) `packet` with the points from this one on."""
    for f in range(len(packet)):
        store(packet, f * LANES, load(blocks, offset_of(blocks, point) + f * LEAF))


def measure_leaf(found: Array, packet: Array, blocks: Array, block: int, caps: Array, b: int, form: int) -> Any:
    """Fill (LEAF, LANES) `found` with the float32 distances from a packet to a block. Returns their extremes."""
    if form == SQUARES:  # a constant form lets the compiler take the branches out of the loop
        return _measure_leaf(found, packet, blocks, block, caps, b, SQUARES)
    if form == SIDES:
        return _measure_leaf(found, packet, blocks, block, caps, b, SIDES)
    return _measure_leaf(found, packet, blocks, block, caps, b, form)


def _measure_leaf(found: Array, packet: Array, blocks: Array, block: int, caps: Array, b: int, form: int) -> Any:
    d, least, most = len(packet), splat(APPROX_FAR), splat(f32(0))
    for j in range(0, LEAF, 8):
        t0 = t1 = t2 = t3 = t4 = t5 = t6 = t7 = splat(f32(0))
        for f in range(d):
            z, cap, at = load(packet, f * LANES), load_one(caps, b * d + f), (block * d + f) * LEAF + j
            t0 = add_term(t0, z - load_one(blocks, at), cap, form)
            t1 = add_term(t1, z - load_one(blocks, at + 1), cap, form)
            t2 = add_term(t2, z - load_one(blocks, at + 2), cap, form)
            t3 = add_term(t3, z - load_one(blocks, at + 3), cap, form)
            t4 = add_term(t4, z - load_one(blocks, at + 4), cap, form)
            t5 = add_term(t5, z - load_one(blocks, at + 5), cap, form)
            t6 = add_term(t6, z - load_one(blocks, at + 6), cap, form)
            t7 = add_term(t7, z - load_one(blocks, at + 7), cap, form)
        for at, total in enumerate((t0, t1, t2, t3, t4, t5, t6, t7)):
            store(found, (j + at) * LANES, total)
            least, most = lesser(least, total), greater(most, total)
    return least, most
