"""Reductions and selections in which a warp or a block of threads work together.

Every thread of the warp or block must make the call, and all get the result. The order of a sum depends only
on the number of threads.
"""

from __future__ import annotations

from typing import Any

from cupyx import jit

from ..compiled.dialect import CAPABILITY, atomic_add, f64, i32, u64
from ..protocol import Array
from .intrinsics import (
    ballot,
    block,
    block_thread,
    block_threads,
    count_lanes,
    exchange,
    first_lane,
    fmin,
    from_lane,
    lane,
    lanes_before,
    reduce_min,
    warp,
    warps,
)  # fmt: skip


def warp_item() -> int:
    """The number of this thread's warp in the grid."""
    return block() * warps() + warp()


def warp_sum(value: Any) -> Any:
    for step in jit.range(5, unroll=True):
        value += exchange(value, 1 << step)
    return value


def warp_min(value: int) -> int:
    """The least int32."""
    if CAPABILITY >= 80:
        return reduce_min(value)
    for step in jit.range(5, unroll=True):
        value = min(value, exchange(value, 1 << step))
    return value


def block_sum(value: float) -> float:
    parts = jit.shared_memory(f64, 32)
    value = warp_sum(value)
    jit.syncthreads()
    if lane() == 0:
        parts[warp()] = value
    jit.syncthreads()
    return warp_sum(parts[lane()] if lane() < warps() else f64(0))


def block_min(value: float) -> float:
    parts = jit.shared_memory(f64, 32)
    for step in jit.range(5, unroll=True):
        value = fmin(value, exchange(value, 1 << step))
    jit.syncthreads()
    if lane() == 0:
        parts[warp()] = value
    jit.syncthreads()
    for other in range(warps()):
        value = fmin(value, parts[other])
    return value


def block_prefix(flag: bool) -> tuple[int, int]:
    """How many of the threads before this one have the flag, and how many in all."""
    counts = jit.shared_memory(i32, 32)
    mask = ballot(flag)
    jit.syncthreads()
    if lane() == 0:
        counts[warp()] = count_lanes(mask)
    jit.syncthreads()
    count = counts[lane()] if lane() < warps() else 0
    return warp_sum(count if lane() < warp() else 0) + count_lanes(mask & lanes_before()), warp_sum(count)


def radix_select(keys: Array, row: int, count: int, rank: int, whole: bool) -> tuple[int, int, int]:
    """A block's radix select in ``keys[row, :count]``, which are uint64 below 2 ** 63.

    Returns the key of that rank, its rank among its equals, and their number. Unless the `whole` key is wanted,
    it may stop early, with any value that exactly `rank` keys lie below.
    """
    bins = jit.shared_memory(i32, 256, alignment=16)
    prefix, equals = u64(0), count + 0
    for shift in range(56, -1, -8):
        jit.syncthreads()
        for at in range(block_thread(), 256, block_threads()):
            bins[at] = 0
        jit.syncthreads()
        for at in range(block_thread(), count, block_threads()):
            digit = (keys[row, at] ^ prefix) >> u64(shift)
            if digit >> u64(8) == 0:
                atomic_add(bins, i32(digit), 1)
        jit.syncthreads()

        # Each warp finds the bin by itself: a lane sums eight bins, and an inclusive scan picks the lane.
        mine = 0
        for at in jit.range(8, unroll=True):
            mine += bins[8 * lane() + at]
        through = mine + 0
        for step in jit.range(5, unroll=True):
            earlier = from_lane(through, max(lane() - (1 << step), 0))
            through += earlier if lane() >= (1 << step) else 0
        holder = first_lane(ballot(through > rank))
        chosen = 8 * holder
        rank -= from_lane(through - mine, holder)
        while bins[chosen] <= rank:
            rank, chosen = rank - bins[chosen], chosen + 1
        prefix, equals = prefix | (u64(chosen) << u64(shift)), bins[chosen]
        if rank == 0 and not whole:
            break
    return prefix, rank, equals
