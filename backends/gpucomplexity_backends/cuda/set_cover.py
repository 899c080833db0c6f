"""The rounds of `portable.set_cover` on the GPU. Balls stay where they are, and flags say which still count.

A round is four launches: choose the contenders, scan, settle, scan. A block does the bookkeeping of one subset.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, cast

from cupyx import jit

from ..algorithms.radius_counts import UniqueLabelledPoints, centres, label_ranges
from ..compiled.dialect import atomic_add, f64, i32, i64, u64
from ..compiled.neighbour_index import TreeIndex
from ..portable import set_cover as portable
from ..portable.set_cover import FIELD_SHARE
from ..protocol import PADDING_LABEL, Array, Balls
from .collectives import block_prefix, block_sum, radix_select
from .intrinsics import block, block_thread, block_threads, fmax
from .radius_reduce import Sample, scan_balls

if TYPE_CHECKING:
    from . import CupyBackend

ROUNDS_UNWATCHED = 6
"""Between waits for the device. A round without balls costs only its launches."""


def greedy_cover(
    backend: CupyBackend, unique: UniqueLabelledPoints, balls: Balls, rank: Array, sizes: Array | None
) -> Array:
    xp, (batch, m), n = backend.xp, rank.shape, unique.of_row.shape[1]
    by_gain, weight = int(sizes is None), portable.weights_of(unique)
    ranges = xp.stack(label_ranges(backend, balls, balls))
    held_by = cast(TreeIndex, unique.neighbour_index).radius_query(centres(xp, balls), balls, ranges, weight, True)
    holds = replace(held_by, ours=held_by.theirs, theirs=held_by.ours, greatest=0)
    key = backend.full(holds.values.shape, 0.0)
    held_by, owners = replace(held_by, values=key), xp.empty((2, batch, n), dtype=i32)
    score = xp.maximum(scan_balls(backend, holds), weight) if sizes is None else xp.ascontiguousarray(sizes)
    live, taken = (balls.labels < PADDING_LABEL).astype(i32), xp.zeros((batch, m), dtype=xp.bool)
    listed, before = xp.empty((batch, m), dtype=i32), xp.empty((batch, m + 1), dtype=i32)
    flags, contending, found = xp.empty((batch, m), dtype=i32), xp.empty((batch, m), dtype=u64), xp.zeros((batch, m))
    state = by_gain, xp.ascontiguousarray(rank), key, live, owners, flags, listed, before
    for _ in range(0, m, ROUNDS_UNWATCHED):  # each round takes a ball or more
        for _ in range(ROUNDS_UNWATCHED):
            choice = score, found, backend.min_field, contending
            backend.launch_blocks(_contend, batch, backend.threads_for(m), *state, *choice)
            best = scan_balls(backend, held_by, Sample(live if by_gain else flags, listed, before))
            backend.launch_blocks(_settle, batch, backend.threads_for(m), *state, best, taken)
            found = scan_balls(backend, holds if by_gain else held_by, Sample(live, listed, before))
        if not xp.any(live):
            return taken
    raise RuntimeError("the cover did not end; please report this")


def _list_flagged(flags: Array, listed: Array, before: Array) -> None:
    b, m, count = block(), i32(flags.shape[1]), 0
    for start in range(0, m, block_threads()):
        at = start + block_thread()
        flag = at < m and flags[b, at] != 0
        earlier, more = block_prefix(flag)
        if at < m:
            before[b, at] = count + earlier
        if flag:
            listed[b, count + earlier] = at
        count += more
    before[b, m] = count


def _contend(
    by_gain: int, rank: Array, key: Array, live: Array, owners: Array, flags: Array, listed: Array, before: Array,
    score: Array, found: Array, min_field: int, contending: Array,
) -> None:  # fmt: skip
    """Apply what the last round `found`, and list the best balls.

    By rank, `owners` gets how many points a ball must own to win, or -1; and a count of those that it does own.
    """
    b, m, n, count = block(), i32(rank.shape[1]), i64(owners.shape[2]), f64(0)
    for at in range(block_thread(), m, block_threads()):
        if by_gain:
            score[b, at] -= found[b, at]
        elif found[b, at] > key[b, at]:
            live[b, at] = 0
        gain = i64(score[b, at]) // (n + 1) if by_gain else i64(score[b, at])
        contends = live[b, at] != 0 and (by_gain == 0 or i64(score[b, at]) % (n + 1) > 1)
        key[b, at], contending[b, at] = f64(gain * n + rank[b, at]), u64(gain * n + rank[b, at] + 1) * u64(contends)
        count += f64(live[b, at])
    field, cut = max(min_field, i32(block_sum(count)) // FIELD_SHARE), u64(0)
    if field < m:
        cut = radix_select(contending, b, m, m - field, False)[0]
    for at in range(block_thread(), m, block_threads()):
        in_field = live[b, at] != 0 and u64(key[b, at]) + u64(1) >= cut
        flags[b, at] = in_field and contending[b, at] > 0
        if by_gain and live[b, at]:
            owners[0, b, rank[b, at]] = i32(i64(score[b, at]) % (n + 1)) if in_field else -1
            owners[1, b, rank[b, at]] = 0
    _list_flagged(flags, listed, before)


def _settle(
    by_gain: int, rank: Array, key: Array, live: Array, owners: Array, flags: Array, listed: Array, before: Array,
    best: Array, taken: Array,
) -> None:  # fmt: skip
    """Take the winners. By gain, list the points that they cover; by size, list the winners."""
    b, m, n = block(), i32(rank.shape[1]), i64(owners.shape[2])
    for at in range(block_thread(), m if by_gain else 0, block_threads()):
        if live[b, at]:
            atomic_add(owners, (1, b, i32(i64(fmax(best[b, at], key[b, at])) % n)), 1)
    jit.syncthreads()
    for at in range(block_thread(), m, block_threads()):
        owner, leaves = i64(fmax(best[b, at], key[b, at])) % n, False
        if by_gain:
            leaves = live[b, at] != 0 and owners[0, b, owner] == owners[1, b, owner]
        else:
            leaves = flags[b, at] != 0 and best[b, at] <= key[b, at]
        flags[b, at] = leaves
        if leaves:
            live[b, at], taken[b, at] = 0, owner == rank[b, at]
    _list_flagged(flags, listed, before)
