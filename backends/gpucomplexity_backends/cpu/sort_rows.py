"""Lexicographic order of rows on the CPU, by multikey quicksort (Bentley and Sedgewick, 1997)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..compiled.dialect import f64, i64, u64
from ..protocol import Array
from .jit import compiled
from .simd import at_most, count_lanes, equal, load, load_one, splat, store

if TYPE_CHECKING:
    from . import NumbaBackend

SHORT_RUN = 6
"""Up to so many rows are sorted by insertion."""
LEVELS = 16
"""Leading features with up to so many values each are packed into one key, as its digits."""


def sort_rows(backend: NumbaBackend, points: Array, labels: Array) -> tuple[Array, Array]:
    """NumPy's vectorised sort orders the leading features, which leaves a kernel only the runs that tie."""
    points, labels, (batch, n, d) = np.ascontiguousarray(points), np.array(labels, order="C"), points.shape
    keys, packed = np.empty((batch, n)), np.empty(batch, np.int64)

    def pack(first: int, stop: int) -> None:
        compiled(_pack_keys)(first, stop, points, np.empty((d, LEVELS)), np.empty(d, np.int64), keys, packed)

    backend.split(pack, batch, cost=2 * n)
    order, is_first = np.argsort(keys, axis=1), np.ones((batch, n), bool)

    def run(first: int, stop: int) -> None:
        scratch = np.empty((2, n), np.int64), np.empty((n // 2 + 4, 3), np.int64)
        compiled(_sort_ties)(first, stop, points, labels, keys, packed, order, *scratch, is_first)

    backend.split(run, batch, cost=50 * n)
    return order, is_first


def _pack_keys(first: int, stop: int, points: Array, values: Array, counts: Array, keys: Array, packed: Array) -> None:
    """Give each row a key that orders as its first `packed` features do."""
    for b in range(first, stop):
        x = points[b]
        width, combinations = _list_values(x, values, counts), 1
        packed[b] = 1
        for f in range(width):
            combinations *= counts[f]
            if combinations > 1 << 53:
                break
            packed[b] = f + 1
        for i in range(len(x)):
            key = 0
            for f in range(packed[b] if width else 0):
                value = load_one(x, i * x.shape[1] + f)
                above = at_most(load(values, f * LEVELS), value) | at_most(load(values, f * LEVELS + 8), value) << 8
                key = key * counts[f] + count_lanes(above) - 1
            keys[b, i] = key if width else x[i, 0]


def _list_values(x: Array, values: Array, counts: Array) -> int:
    """List the values of the leading features that have at most LEVELS, padded with NaN. Returns how many those are."""
    width = x.shape[1] if len(x) > LEVELS * LEVELS else 0  # few rows would not repay the search
    for f in range(width):
        counts[f] = 0
        store(values, f * LEVELS, splat(np.nan))
        store(values, f * LEVELS + 8, splat(np.nan))
    for i in range(len(x)):
        for f in range(width):
            value, low, high = load_one(x, i * x.shape[1] + f), load(values, f * LEVELS), load(values, f * LEVELS + 8)
            if not equal(low, value) | equal(high, value):
                if counts[f] == LEVELS:
                    width = f
                    break
                values[f, counts[f]], counts[f] = x[i, f], counts[f] + 1
        if not width:
            break
    return width


def _key(points: Array, labels: Array, i: int, f: int) -> float:
    """A row's keys are its features, then its label, then its number."""
    return points[i, f] if f < points.shape[1] else f64(labels[i] if f == points.shape[1] else i)


def _first_difference(points: Array, labels: Array, i: int, j: int, f: int) -> int:
    while _key(points, labels, i, f) == _key(points, labels, j, f):
        f += 1
    return f


def _sort_ties(
    first: int, stop: int, points: Array, labels: Array, keys: Array, packed: Array, order: Array, spare: Array,
    stack: Array, is_first: Array,
) -> None:  # fmt: skip
    _, n, d = points.shape
    for b in range(first, stop):
        x, y, rows, low = points[b], labels[b], order[b], 0
        for high in range(1, n + 1):
            if high == n or keys[b, rows[high]] != keys[b, rows[low]]:
                if high - low > 1:
                    _multikey_quicksort(x, y, rows[low:high], packed[b], spare, stack)
                    for at in range(low + 1, high):
                        is_first[b, at] = _first_difference(x, y, rows[at - 1], rows[at], packed[b]) < d
                low = high


def _multikey_quicksort(x: Array, y: Array, rows: Array, sorted_by: int, spare: Array, stack: Array) -> None:
    """Each entry of `stack` is a run of two rows or more, and the first key in which they may differ."""
    depth = _push(stack, 0, 0, len(rows), sorted_by)
    while depth:
        depth -= 1
        low, high, f = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        run = rows[low:high]
        if len(run) <= SHORT_RUN:
            _insertion_sort(x, y, run, f)
            continue
        some = (low + high) * 2654435761 % (len(run) // 3)  # scattered, so that no pattern of rows gives poor pivots
        a, b, c = _key(x, y, run[some], f), _key(x, y, run[len(run) // 3 + some], f), _key(x, y, run[-1 - some], f)
        pivot, less, same, more = max(min(a, b), min(max(a, b), c)), u64(0), u64(0), u64(0)
        for row in run:
            key = _key(x, y, u64(row), f)
            run[less] = spare[0, same] = spare[1, more] = row
            below, above = key < pivot, key > pivot
            less, same, more = less + u64(below), same + u64(below == above), more + u64(above)
        for at in range(same):
            run[less + at] = spare[0, at]
        for at in range(more):
            run[less + same + at] = spare[1, at]
        depth = _push(stack, depth, low, low + i64(less), f)
        depth = _push(stack, depth, low + i64(less), high - i64(more), f + 1)
        depth = _push(stack, depth, high - i64(more), high, f)


def _push(stack: Array, depth: int, low: int, high: int, f: int) -> int:
    stack[depth, 0], stack[depth, 1], stack[depth, 2] = low, high, f
    return depth + (high - low > 1)


def _insertion_sort(x: Array, y: Array, run: Array, f: int) -> None:
    for at in range(1, len(run)):
        row = run[at]
        while at:
            differs = _first_difference(x, y, row, run[at - 1], f)
            if _key(x, y, run[at - 1], differs) < _key(x, y, row, differs):
                break
            run[at], at = run[at - 1], at - 1
        run[at] = row
