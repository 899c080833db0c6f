"""Lloyd's k-means iteration on the CPU with Hamerly's bounds (2010): each run on one core, 32 rows at a time.

An iteration first lists the *unsettled* rows, which might change cluster. With few clusters, those are the rows
for which the centres' total shift has used up the gap between the two nearest. With many, some centre always moves
far, so all rows are measured against just those that moved. A block with many unsettled rows is ranked where it
lies, and the other rows are gathered into blocks.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..compiled import lloyd as common
from ..compiled.dialect import f32, i32
from ..compiled.float32_filter import APPROX_FAR, EPS, LEAF, SQUARES
from ..compiled.kdtree import tree_order
from ..compiled.lloyd import GENEROUS, end_iteration, move_centre, nearest_centre
from ..protocol import Array, Grid, Runs
from .jit import compiled
from .simd import (
    LANES,
    at_most,
    blend,
    count_lanes,
    equal,
    first_lane,
    greater,
    lesser,
    load,
    root,
    splat,
    store,
    where_less,
)
from .tile import lanes_below, tile_of

if TYPE_CHECKING:
    from . import NumbaBackend

WORK_PER_CALL = 4e9
"""Products of rows, centres and features, about 0.1 s, after which a run pauses so that it can be stopped."""
MANY_CLUSTERS = 64
WORTH_ORDERING = 50_000
"""Rows. A tree's order gained 15 % on 100,000 x 5, and nothing on 20,000."""
BEST, SECOND = range(2)
"""What is noted of a row: its two least float32 distances, or with few clusters the total shift that unsettles it."""


def lloyd(backend: NumbaBackend, grid: Grid, centres: Array, n_iter: Array) -> Runs:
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
        lists = np.empty(packed.width // LEAF + 1, i32), np.empty(packed.width + LEAF, i32), np.empty(k, i32)
        scratch = np.zeros((1, d, LEAF), f32), np.zeros((1, 3, LEAF), f32), np.zeros((2, LEAF), i32)
        while compiled(iterate)(first, stop, data, held, lists, scratch, crowded, max(1, int(WORK_PER_CALL / work))):
            backend.workers.check()

    backend.split(run, runs, cost=packed.width * 20 + work)
    return common.finish(backend, grid, state)


def iterate(
    first: int, stop: int, data: tuple, held: tuple, lists: tuple, scratch: tuple, crowded: int, max_iter: int
) -> bool:
    """Up to `max_iter` iterations of each run. Returns whether any run is unfinished."""
    _, centres, approx, sums, n_iter, shift, total_shift, _ = held
    unfinished = False
    for run in range(first, stop):
        for _ in range(max_iter):
            if n_iter[run, 0] >= n_iter[run, 1]:
                break
            blocks, rows = list_unsettled(run, data, held, lists, crowded)
            changed = assign(run, data, held, lists, scratch, blocks, rows)
            for c in range(centres.shape[1]):
                shift[run, c] = np.sqrt(move_centre(sums, centres, approx, run, c, 0, 1)) * GENEROUS
            end_iteration(n_iter, shift, total_shift, run, changed)
        unfinished |= n_iter[run, 0] < n_iter[run, 1]
    return unfinished


def list_unsettled(run: int, data: tuple, held: tuple, lists: tuple, crowded: int) -> tuple[int, int]:
    """List the rows that might change cluster. Returns how many whole blocks were listed, and how many loose rows."""
    blocks, abs_error, caps, _, limbs, restarts = data
    labels, _, approx, _, n_iter, shift, total_shift, notes = held
    whole, loose, movers = lists
    (_, k, d), width = approx.shape, labels.shape[1]
    n_whole = n_loose = n_movers = 0
    for c in range(k):
        movers[n_movers] = c
        n_movers += shift[run, c] > 0
    now = splat(f32(total_shift[run] * GENEROUS))
    for at in range(0, width, LEAF):
        noted, row = run * notes.shape[1] * width + at, run // restarts * width + at
        if k < MANY_CLUSTERS:
            unsettled = at_most(load(notes, noted), now) | at_most(load(notes, noted + LANES), now) << LANES
        elif n_iter[run, 0] == 0 or 2 * n_movers > k:
            unsettled = -1
        else:
            low, high = _recall(notes, noted, labels, run, at), _recall(notes, noted + LANES, labels, run, at + LANES)
            for m in range(0, n_movers, 2):
                c, e = movers[m], movers[min(m + 1, n_movers - 1)]
                found = tile_of(blocks, row >> 5, approx, (run * k + c) * d, (run * k + e) * d, 1, caps, 0, SQUARES)
                low = _update(_update(low, found[0], c), found[2], e)
                high = _update(_update(high, found[1], c), found[3], e)
            unsettled = _note_distances(notes, noted, width, low, load(abs_error, row), d)
            unsettled |= _note_distances(notes, noted + LANES, width, high, load(abs_error, row + LANES), d) << LANES
        unsettled &= lanes_below(limbs.shape[1] - at)
        whole[n_whole] = at
        n_whole += count_lanes(unsettled) >= crowded
        unsettled = unsettled if count_lanes(unsettled) < crowded else 0
        while unsettled:
            loose[n_loose] = at + first_lane(unsettled)
            n_loose, unsettled = n_loose + 1, unsettled & (unsettled - 1)
    return n_whole, n_loose


def assign(run: int, data: tuple, held: tuple, lists: tuple, scratch: tuple, n_whole: int, n_loose: int) -> bool:
    """Give each listed row to its nearest centre. Returns whether any moved."""
    blocks, abs_error, caps, x, limbs, restarts = data
    labels, centres, approx, sums, _, _, total_shift, notes = held
    whole, loose, _ = lists
    gathered, spare, choices = scratch
    (_, k, d), (_, n, parts), width, b = approx.shape, limbs.shape, labels.shape[1], run // restarts
    now, changed = splat(f32(total_shift[run] / GENEROUS)), False
    for item in range(n_whole + (n_loose + LEAF - 1) // LEAF):
        in_place, listed = item < n_whole, (item - n_whole) * LEAF
        if in_place:
            at = whole[item]
            count, source, block = min(LEAF, n - at), blocks, (b * width + at) >> 5
            abs_errors = load(abs_error, block * LEAF), load(abs_error, block * LEAF + LANES)
            olds = load(labels, run * width + at), load(labels, run * width + at + LANES)
            target, noted, step = notes, run * notes.shape[1] * width + at, width
        else:
            at, count, source, block = 0, min(LEAF, n_loose - listed), gathered, 0
            for lane in range(count):
                i = loose[listed + lane]
                spare[0, 0, lane], choices[1, lane] = abs_error[b * width + i], labels[run, i]
                for f in range(d):
                    gathered[0, f, lane] = x[b * width + i, f]
            abs_errors, olds = (load(spare, 0), load(spare, LANES)), (load(choices, LEAF), load(choices, LEAF + LANES))
            target, noted, step = spare, LEAF, LEAF

        low, high = rank_centres(source, block, approx, run, caps)
        if k < MANY_CLUSTERS:
            close = _note_expiry(target, noted, now, low, abs_errors[0], d)
            close |= _note_expiry(target, noted + LANES, now, high, abs_errors[1], d) << LANES
        else:
            close = _note_distances(target, noted, step, low, abs_errors[0], d)
            close |= _note_distances(target, noted + LANES, step, high, abs_errors[1], d) << LANES
        for lane in range(0 if in_place else count):
            notes[run, BEST, loose[listed + lane]] = spare[0, 1 + BEST, lane]
            if k >= MANY_CLUSTERS:
                notes[run, SECOND, loose[listed + lane]] = spare[0, 1 + SECOND, lane]

        to_move = (close | ~(equal(low[2], olds[0]) | equal(high[2], olds[1]) << LANES)) & lanes_below(count)
        store(choices, 0, low[2])
        store(choices, LANES, high[2])
        while to_move:
            lane = first_lane(to_move)
            i, to_move = at + lane if in_place else loose[listed + lane], to_move & (to_move - 1)
            label = nearest_centre(x, b * width + i, centres, run) if close >> lane & 1 else choices[0, lane]
            old, labels[run, i] = labels[run, i], label
            if label != old:
                changed = True
                add_row(sums, (run * k + label) * (parts + 1), limbs, (b * n + i) * parts, 1.0)
                if old >= 0:
                    add_row(sums, (run * k + old) * (parts + 1), limbs, (b * n + i) * parts, -1.0)
    return changed


def add_row(sums: Array, at: int, limbs: Array, row: int, sign: float) -> None:
    """Add a row to a cluster's sums and size, or with a `sign` of -1 take it away."""
    width = limbs.shape[2]
    for f in range(0, width - 7, 8):
        store(sums, at + f, load(sums, at + f) + load(limbs, row + f) * splat(sign))
    for f in range(width & 7):
        sums.flat[at + (width & -8) + f] += limbs.flat[row + (width & -8) + f] * sign
    sums.flat[at + width] += sign


def rank_centres(blocks: Array, block: int, approx: Array, run: int, caps: Array) -> tuple:
    """For each half of a block its *ranking*: the least float32 distances, the second least, and the labels."""
    _, k, d = approx.shape
    low = high = (splat(APPROX_FAR), splat(APPROX_FAR), splat(i32(0)))
    for c in range(0, k - 1, 2):
        found = tile_of(blocks, block, approx, (run * k + c) * d, (run * k + c + 1) * d, 1, caps, 0, SQUARES)
        low = _consider(_consider(low, found[0], c), found[2], c + 1)
        high = _consider(_consider(high, found[1], c), found[3], c + 1)
    if k & 1:
        last = (run * k + k - 1) * d
        found = tile_of(blocks, block, approx, last, last, 1, caps, 0, SQUARES)
        low, high = _consider(low, found[0], k - 1), _consider(high, found[1], k - 1)
    return low, high


def _consider(ranking: Any, found: Any, c: int) -> Any:
    best, second, label = ranking
    return lesser(best, found), lesser(second, greater(best, found)), where_less(found, best, splat(i32(c)), label)


def _recall(notes: Array, noted: int, labels: Array, run: int, at: int) -> Any:
    width = labels.shape[1]
    return load(notes, noted), load(notes, noted + width), load(labels, run * width + at)


def _update(ranking: Any, found: Any, c: int) -> Any:
    """The ranking after centre c has moved. The labels stay, and the second distance stays a lower bound."""
    best, second, label = ranking
    own = equal(label, splat(i32(c)))
    return blend(own, found, best), blend(own, second, lesser(second, found)), label


def _bound_gap(ranking: Any, abs_error: Any, d: int) -> Any:
    """`compiled.lloyd.bound_gap`, for 16 rows."""
    return root(ranking[1]) * splat(f32(1) - f32(2 * d + 16) * EPS) - root(ranking[0]) - abs_error


def _note_expiry(notes: Array, at: int, now: Any, ranking: Any, abs_error: Any, d: int) -> int:
    """Note the total shift at which each row becomes unsettled. Returns the mask of close calls."""
    bound_gap = _bound_gap(ranking, abs_error, d)
    store(notes, at, now + bound_gap)
    return at_most(bound_gap, splat(f32(0)))


def _note_distances(notes: Array, at: int, step: int, ranking: Any, abs_error: Any, d: int) -> int:
    """Note each row's two least distances. Returns the mask of close calls, which stay unsettled until ranked anew."""
    close = at_most(_bound_gap(ranking, abs_error, d), splat(f32(0)))
    store(notes, at, ranking[0])
    store(notes, at + step, blend(close, splat(f32(0)), ranking[1]))
    return close
