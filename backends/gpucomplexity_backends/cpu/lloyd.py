"""k-means on the CPU: each run on one core, 32 rows at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..compiled import means
from ..compiled.dialect import f32, f64, i32
from ..compiled.means import end_turn, nearest_centre, recentre
from ..compiled.rough import EPS, LEAF, ROUGH_FAR, SQUARES
from ..kmeans import TINY, Grid, Runs
from ..protocol import Array
from .distances import STRIP
from .jit import compiled
from .simd import (
    LANES,
    at_most,
    ceiling,
    equal,
    first_lane,
    greater,
    greatest_lane,
    lane_sum,
    least_lane,
    lesser,
    load,
    load_one,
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


def draw_seeds(backend: NumbaBackend, grid: Grid, nearest: Array, newest: Array, luck: Array) -> tuple[Array, Array]:
    batch, d, n = grid.columns.shape
    drawn = np.empty(newest.shape, np.int64)
    strips = np.empty((*newest.shape, -(-n // STRIP)))
    arrays = grid.columns, np.array(newest, order="C"), luck, 2.0**grid.bits, nearest, strips, drawn
    backend.launch(_draw_seeds, batch * len(luck), *arrays, cost=n * (1 + d / 8))
    return drawn, nearest


def _draw_seeds(
    first: int, stop: int, columns: Array, newest: Array, luck: Array, top: float, nearest: Array,
    strips: Array, drawn: Array,
) -> None:  # fmt: skip
    for item in range(first, stop):
        b, run = divmod(item, len(luck))
        distance, weights = nearest[b, run], strips[b, run]
        scale = top / max(_lower_distances(columns[b], newest[b, run], distance), TINY)
        total = 0.0
        for strip in range(len(weights)):
            weights[strip] = _weight(distance[strip * STRIP : (strip + 1) * STRIP], scale)
            total += weights[strip]
        left, row = np.floor(total * luck[run]), 0
        if left < total:
            while left >= weights[row // STRIP]:
                left, row = left - weights[row // STRIP], row + STRIP
            while left >= np.ceil(distance[row] * scale):
                left, row = left - np.ceil(distance[row] * scale), row + 1
        drawn[b, run] = row


def _lower_distances(columns: Array, seed: int, distance: Array) -> float:
    """Returns the greatest that remains."""
    d, n = columns.shape
    most = splat(f64(0))
    for i in range(0, n - 15, 16):
        low = high = splat(f64(0))
        for f in range(d):
            value = load_one(columns, f * n + seed)
            p, q = value - load(columns, f * n + i), value - load(columns, f * n + i + 8)
            low, high = low + p * p, high + q * q
        low, high = lesser(low, load(distance, i)), lesser(high, load(distance, i + 8))
        store(distance, i, low)
        store(distance, i + 8, high)
        most = greater(most, greater(low, high))
    greatest = greatest_lane(most)
    for i in range(n & -16, n):
        total = 0.0
        for f in range(d):
            total += (columns[f, seed] - columns[f, i]) ** 2
        distance[i] = min(distance[i], total)
        greatest = max(greatest, distance[i])
    return greatest


def _weight(distance: Array, scale: float) -> float:
    lanes = splat(f64(0))
    for i in range(0, len(distance) - 7, 8):
        lanes = lanes + ceiling(load(distance, i) * splat(scale))
    total = lane_sum(lanes)
    for i in range(len(distance) & -8, len(distance)):
        total += np.ceil(distance[i] * scale)
    return total


def lloyd(backend: NumbaBackend, grid: Grid, centres: Array, turns: Array) -> Runs:
    state = means.start(backend, grid, centres, turns)
    packed, (runs, k, d) = state.packed, state.centres.shape
    work = packed.width * k * d
    expiry = np.zeros((runs, packed.width // LEAF))
    data = packed.blocks, packed.slack, packed.frame.rough_caps, packed.x, grid.limbs, state.restarts
    held = state.labels, state.centres, state.rough, state.sums, state.turns, state.moved, state.drift, expiry

    def run(first: int, stop: int) -> None:
        choice = np.empty(LEAF, i32)
        while compiled(iterate)(first, stop, data, held, choice, max(1, int(WORK_PER_CALL / work))):
            backend.workers.check()

    backend.split(run, runs, cost=packed.width * 20 + work)
    return means.finish(backend, grid, state)


def iterate(first: int, stop: int, data: tuple, held: tuple, choice: Array, most_turns: int) -> bool:
    """Returns whether any run is unfinished. A block is looked at once the drift reaches its `expiry`."""
    blocks, slack, caps, x, limbs, restarts = data
    labels, centres, rough, sums, turns, moved, drift, expiry = held
    n, width = limbs.shape[1], limbs.shape[2]
    unfinished = False
    for run in range(first, stop):
        b = run // restarts
        for _ in range(most_turns):
            if turns[run, 0] >= turns[run, 1]:
                break
            changed = False
            for at in range(expiry.shape[1]):
                if expiry[run, at] > drift[run]:
                    continue
                block = b * expiry.shape[1] + at
                lead, close = rank_centres(blocks, slack, block, rough, run, caps, choice)
                expiry[run, at] = drift[run] + lead
                while close:
                    choice[first_lane(close)] = nearest_centre(x, block * LEAF + first_lane(close), centres, run)
                    close &= close - 1
                start = run * labels.shape[1] + at * LEAF
                stays = equal(load(labels, start), load(choice, 0))
                stays |= equal(load(labels, start + LANES), load(choice, LANES)) << LANES
                moves = ~stays & lanes_below(n - at * LEAF)
                while moves:
                    lane = first_lane(moves)
                    i, moves, changed = at * LEAF + lane, moves & (moves - 1), True
                    old, labels[run, i] = labels[run, i], choice[lane]
                    add_row(sums, (run * sums.shape[1] + choice[lane]) * (width + 1), limbs, (b * n + i) * width, 1.0)
                    if old >= 0:
                        add_row(sums, (run * sums.shape[1] + old) * (width + 1), limbs, (b * n + i) * width, -1.0)
            for c in range(centres.shape[1]):
                moved[run, c] = recentre(sums, centres, rough, run, c)
            end_turn(turns, moved, drift, run, changed)
        unfinished |= turns[run, 0] < turns[run, 1]
    return unfinished


def add_row(sums: Array, at: int, limbs: Array, row: int, sign: float) -> None:
    width = limbs.shape[2]
    for f in range(0, width - 7, 8):
        store(sums, at + f, load(sums, at + f) + load(limbs, row + f) * splat(sign))
    for f in range(width & -8, width):
        sums.flat[at + f] += limbs.flat[row + f] * sign
    sums.flat[at + width] += sign


def rank_centres(
    blocks: Array, slack: Array, block: int, rough: Array, run: int, caps: Array, choice: Array
) -> tuple[float, int]:
    """Put each row's roughly nearest centre in `choice`. Returns the least lead, and the mask of close calls."""
    _, k, d = rough.shape
    far, none = splat(ROUGH_FAR), splat(i32(0))
    low = high = (far, far, none)
    for c in range(0, k, 2):
        at = (run * k + c) * d
        found = tile_of(blocks, block, rough, at, at + d if c + 1 < k else at, 1, caps, 0, SQUARES)
        low, high = _consider(low, found[0], c), _consider(high, found[1], c)
        if c + 1 < k:
            low, high = _consider(low, found[2], c + 1), _consider(high, found[3], c + 1)
    store(choice, 0, low[2])
    store(choice, LANES, high[2])
    low_lead = _lead(low[0], low[1], load(slack, block * LEAF), d)
    high_lead = _lead(high[0], high[1], load(slack, block * LEAF + LANES), d)
    zero = splat(f32(0))
    return least_lane(lesser(low_lead, high_lead)), at_most(low_lead, zero) | at_most(high_lead, zero) << LANES


def _consider(ranking: Any, found: Any, c: int) -> Any:
    best, second, label = ranking
    return lesser(best, found), lesser(second, greater(best, found)), where_less(found, best, splat(i32(c)), label)


def _lead(best: Any, second: Any, slack: Any, d: int) -> Any:
    """`means.lead`, for 16 rows."""
    relative = f32(2 * d + 16) * EPS
    return root(second) * splat(f32(1) - relative) - root(best) - slack
