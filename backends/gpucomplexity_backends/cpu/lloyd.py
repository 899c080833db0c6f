"""Lloyd's k-means iteration on the CPU with Hamerly's bounds (2010): each run on one core, 32 rows at a time.

An iteration first lists the *unsettled* rows, which might change cluster. With few clusters, those are the rows
for which the centres' total shift has used up the gap between the two nearest. With many, some centre always moves
far, so all rows are measured against just those that moved. A block with many unsettled rows is ranked where it
lies, and the other rows are gathered into blocks.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..compiled import lloyd as common
from ..compiled.dialect import f32, i32, i64, u32, u64
from ..compiled.float32_filter import LEAF, SQUARES
from ..compiled.kdtree import tree_order
from ..compiled.lloyd import GENEROUS, end_iteration, move_centre, nearest_centre
from ..protocol import Array, Grid, Runs
from . import lazy_kmeans
from .jit import compiled
from .lloyd_ranking import note_distances, note_expiry, rank_centres, recall_ranking, update_ranking
from .simd import (
    LANES,
    aligned,
    at_most,
    count_lanes,
    equal,
    first_lane,
    load,
    load_first,
    splat,
    store,
)
from .tile import lanes_below, tile_of

if TYPE_CHECKING:
    from . import NumbaBackend

WORK_PER_CALL = 4e9
"""Products of rows, centres and features, about 0.1 s, after which a run pauses so that it can be stopped."""
MANY_CLUSTERS = 64
WORTH_ORDERING = 200_000
"""Rows. A tree's order gained 16 % on 1,000,000 x 5, and nothing on 100,000."""
CHUNK = 8
"""Blocks that are ranked before any of their rows moves, so that the processor overlaps them."""
NEW, OLD = range(2)
BEST, SECOND, ABS_ERROR = range(3)
"""What is noted of a row: its two least float32 distances, or with few clusters the total shift that unsettles it."""


def lloyd(backend: NumbaBackend, grid: Grid, centres: Array, n_iter: Array) -> Runs:
    if isinstance(grid, lazy_kmeans.LazyGrid):
        return lazy_kmeans.lloyd(backend, grid, centres, n_iter)
    batch, n, d = grid.points.shape
    if d > 8 or n < WORTH_ORDERING or centres.shape[2] >= MANY_CLUSTERS:
        return _run(backend, grid, centres, n_iter)
    # With few features, nearby rows become unsettled together, so a tree's order spares whole blocks.
    order = tree_order(backend, grid.points, np.full(batch, n, i32), common.grid_scaling(backend, grid))
    points = backend.take_rows(grid.points, order)
    limbs = points if grid.limbs is grid.points else backend.take_rows(grid.limbs, order)
    runs, place = _run(backend, replace(grid, points=points, limbs=limbs), centres, n_iter), np.empty_like(order)
    np.put_along_axis(place, order, np.arange(n), axis=1)
    labels, distance = (np.stack([part.take(at, axis=1) for part, at in zip(field, place)]) for field in runs[:2])
    return runs._replace(labels=labels, distance=distance)


def _run(backend: NumbaBackend, grid: Grid, centres: Array, n_iter: Array) -> Runs:
    state = common.start(backend, grid, centres, n_iter)
    packed, (runs, k, d) = state.packed, state.centres.shape
    work = packed.width * k * d
    notes = np.zeros((runs, 1 + (k >= MANY_CLUSTERS), packed.width), f32)
    data = packed.blocks, packed.abs_error, packed.scaling.approx_caps, packed.x, grid.limbs, state.restarts
    held = state.labels, state.centres, state.approx, state.sums, state.n_iter, state.shift, state.total_shift, notes
    ranking = 2 * k * d + 60  # cycles for a block, against about 2d + 25 to gather a row
    crowded = max(1, min(LEAF, ranking // (2 * d + 25 + ranking // LEAF)))

    def run(first: int, stop: int) -> None:
        lists = np.empty(packed.width // LEAF + 1, u32), np.empty(packed.width + LEAF, u32), np.empty(k, i32)
        gathered = aligned((CHUNK, d, LEAF), f32), aligned((3, CHUNK * LEAF), f32), aligned((2, CHUNK * LEAF), i32)
        parts = grid.limbs.shape[2]
        scratch = *gathered, np.zeros((CHUNK, 2), np.int64), aligned((k + 1, parts + -parts % 8)), np.zeros(k + 1)
        while compiled(iterate)(first, stop, data, held, lists, scratch, crowded, max(1, int(WORK_PER_CALL / work))):
            backend.workers.check()

    backend.split(run, runs, cost=packed.width * 20 + work)
    return common.finish(backend, grid, state)


def iterate(
    first: int, stop: int, data: tuple, held: tuple, lists: tuple, scratch: tuple, crowded: int, max_iter: int
) -> bool:
    """Up to `max_iter` iterations of each run. Returns whether any run is unfinished."""
    _, centres, approx, sums, n_iter, shift, total_shift, _ = held
    whole, loose, _ = lists
    gained, joined = scratch[4:]
    unfinished = False
    for run in range(first, stop):
        b = run // data[5]
        for _ in range(max_iter):
            if n_iter[run, 0] >= n_iter[run, 1]:
                break
            n_whole, n_loose = list_unsettled(run, b, data, held, lists, crowded)
            changed, at = False, 0
            while at < n_whole + n_loose:
                in_place = at < n_whole
                count = min(CHUNK, n_whole - at) if in_place else min(CHUNK * LEAF, n_whole + n_loose - at)
                listed = whole[at : at + count] if in_place else loose[at - n_whole : at - n_whole + count]
                rank_rows(run, b, listed, in_place, data, held, scratch)
                changed, at = move_rows(run, b, listed, in_place, data, held, scratch) | changed, at + count
            for c in range(centres.shape[1]):
                for f in range(sums.shape[2] - 1):
                    sums[run, c, f], gained[c + 1, f] = sums[run, c, f] + gained[c + 1, f], 0
                sums[run, c, -1], joined[c + 1] = sums[run, c, -1] + joined[c + 1], 0
                shift[run, c] = np.sqrt(move_centre(sums, centres, approx, run, c, 0, 1)) * GENEROUS
            end_iteration(n_iter, shift, total_shift, run, changed)
        unfinished |= n_iter[run, 0] < n_iter[run, 1]
    return unfinished


def list_unsettled(run: int, b: int, data: tuple, held: tuple, lists: tuple, crowded: int) -> tuple[int, int]:
    """List the rows that might change cluster. Returns how many whole blocks were listed, and how many loose rows."""
    blocks, abs_error, caps, _, limbs, _ = data
    labels, _, approx, _, n_iter, shift, total_shift, notes = held
    (_, k, d), width, n, movers = approx.shape, labels.shape[1], limbs.shape[1], lists[2]
    counts, n_movers = (u32(0), u32(0)), 0
    if k < MANY_CLUSTERS:
        now = splat(f32(total_shift[run] * GENEROUS))
        for at in range(0, width, LEAF):
            low, high = load(notes, run * width + at), load(notes, run * width + at + LANES)
            counts = _list_rows(at, at_most(low, now) | at_most(high, now) << LANES, n, crowded, lists, counts)
        return i64(counts[0]), i64(counts[1])
    for c in range(k):
        movers[n_movers] = c
        n_movers += shift[run, c] > 0
    for at in range(0, width, LEAF):
        noted, row, unsettled = run * 2 * width + at, b * width + at, (1 << LEAF) - 1
        if n_iter[run, 0] and 2 * n_movers <= k:
            low, high = (
                recall_ranking(notes, noted, labels, run, at),
                recall_ranking(notes, noted + LANES, labels, run, at + LANES),
            )
            for m in range(0, n_movers, 2):
                c, e = movers[m], movers[min(m + 1, n_movers - 1)]
                found = tile_of(blocks, row >> 5, approx, (run * k + c) * d, (run * k + e) * d, 1, caps, 0, SQUARES)
                low = update_ranking(update_ranking(low, found[0], c), found[2], e)
                high = update_ranking(update_ranking(high, found[1], c), found[3], e)
            unsettled = note_distances(notes, noted, width, low, load(abs_error, row), d)
            unsettled |= note_distances(notes, noted + LANES, width, high, load(abs_error, row + LANES), d) << LANES
        counts = _list_rows(at, unsettled, n, crowded, lists, counts)
    return i64(counts[0]), i64(counts[1])


def _list_rows(at: int, rows: int, n: int, crowded: int, lists: tuple, counts: tuple) -> tuple[int, int]:
    """List the block at `at` or, if they are few, its `rows`. The first three take no branch."""
    (whole, loose, _), (n_whole, n_loose) = lists, counts
    if at + LEAF > n:
        rows &= lanes_below(n - at)
    count, whole[n_whole] = count_lanes(rows), at
    if count >= crowded:
        return u32(n_whole + 1), n_loose
    for place in range(3):
        loose[u32(n_loose + place)], rows = at + first_lane(rows), rows & (rows - 1)
    while rows:
        place += 1
        loose[u32(n_loose + place)], rows = at + first_lane(rows), rows & (rows - 1)
    return n_whole, u32(n_loose + count)


def rank_rows(run: int, b: int, listed: Array, in_place: bool, data: tuple, held: tuple, scratch: tuple) -> None:
    """Rank the centres for a chunk of whole blocks, or of loose rows, and take new notes of them.

    The scratch gets each row's choice, and for each block the masks of the rows to move and of the close calls.
    """
    blocks, abs_error, caps, x, limbs, _ = data
    labels, _, approx, _, _, _, total_shift, notes = held
    gathered, spare, choices, masks, _, _ = scratch
    (_, k, d), n, width = approx.shape, limbs.shape[1], labels.shape[1]
    for place in range(0 if in_place else len(listed)):
        row, at = u64(b * width + listed[place]), u64(place)
        spare[ABS_ERROR, at], choices[OLD, at] = abs_error[row], labels[run, listed[place]]
        for f in range(d):
            gathered[at >> u64(5), f, at & u64(31)] = x[row, f]

    now = splat(f32(total_shift[run] / GENEROUS))
    for item in range(len(listed) if in_place else (len(listed) + LEAF - 1) >> 5):
        if in_place:
            at = i64(listed[item])
            count, source, block = n - at, blocks, (b * width + at) >> 5
            abs_errors = load(abs_error, block * LEAF), load(abs_error, block * LEAF + LANES)
            olds = load(labels, run * width + at), load(labels, run * width + at + LANES)
            target, noted, step = notes[run], at, width
        else:
            count, source, block = len(listed) - item * LEAF, gathered, item
            target, noted, step = spare, item * LEAF, CHUNK * LEAF
            abs_errors = load(spare, ABS_ERROR * step + noted), load(spare, ABS_ERROR * step + noted + LANES)
            olds = load(choices, OLD * step + noted), load(choices, OLD * step + noted + LANES)
        low, high = rank_centres(source, block, approx, run, caps)
        if k < MANY_CLUSTERS:
            close = note_expiry(target, noted, now, low, abs_errors[0], d)
            close |= note_expiry(target, noted + LANES, now, high, abs_errors[1], d) << LANES
        else:
            close = note_distances(target, noted, step, low, abs_errors[0], d)
            close |= note_distances(target, noted + LANES, step, high, abs_errors[1], d) << LANES
        same = equal(low[2], olds[0]) | equal(high[2], olds[1]) << LANES
        masks[item, 0], masks[item, 1] = (close | ~same) & lanes_below(count), close
        store(choices, item * LEAF, low[2])
        store(choices, item * LEAF + LANES, high[2])

    for note in range(0 if in_place else notes.shape[1]):
        for place, row in enumerate(listed):
            notes[run, note, row] = spare[note, place]


def move_rows(run: int, b: int, listed: Array, in_place: bool, data: tuple, held: tuple, scratch: tuple) -> bool:
    """Give each ranked row to its nearest centre, and count it in what that has `gained`. Returns whether any moved."""
    (_, _, _, x, limbs, _), labels, centres, (_, _, choices, masks, gained, joined) = data, held[0], held[1], scratch
    (_, n, parts), width, changed = limbs.shape, labels.shape[1], False
    for item in range(len(listed) if in_place else (len(listed) + LEAF - 1) >> 5):
        to_move = masks[item, 0]
        while to_move:
            lane, to_move = first_lane(to_move), to_move & (to_move - 1)
            i = u32(listed[item] + lane) if in_place else listed[u32(item * LEAF + lane)]
            label = choices[NEW, u32(item * LEAF + lane)]
            if masks[item, 1] >> lane & 1:
                label = nearest_centre(x, b * width + i, centres, run)
            source, target, labels[run, i] = u32(labels[run, i] + 1), u32(label + 1), label  # 0 is for no cluster
            if source != target:
                changed = True
                joined[source] -= 1
                joined[target] += 1
                for f in range(0, parts, 8):
                    values = load_first(limbs, (b * n + i) * parts + f, parts - f)
                    store(gained, source * gained.shape[1] + f, load(gained, source * gained.shape[1] + f) - values)
                    store(gained, target * gained.shape[1] + f, load(gained, target * gained.shape[1] + f) + values)
    return changed
