"""Lexicographic order of rows on the CPU, by multikey quicksort (Bentley and Sedgewick, 1997)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..compiled.dialect import f64, i64, u64
from ..protocol import Array
from .jit import compiled

if TYPE_CHECKING:
    from . import NumbaBackend

SHORT_RUN = 6
"""Up to so many rows are sorted by insertion."""


def sort_rows(backend: NumbaBackend, points: Array, labels: Array) -> tuple[Array, Array]:
    """NumPy's vectorised sort orders the first feature, which leaves a kernel only the runs that tie."""
    points, labels = np.ascontiguousarray(points), np.array(labels, order="C")
    order = np.argsort(points[:, :, 0], axis=1)
    is_first, n = np.ones(order.shape, bool), order.shape[1]

    def run(first: int, stop: int) -> None:
        scratch = np.empty((2, n), np.int64), np.empty((n // 2 + 4, 3), np.int64)
        compiled(_sort_ties)(first, stop, points, labels, order, *scratch, is_first)

    backend.split(run, len(order), cost=50 * n)
    return order, is_first


def _key(points: Array, labels: Array, i: int, f: int) -> float:
    """A row's keys are its features, then its label, then its number."""
    return points[i, f] if f < points.shape[1] else f64(labels[i] if f == points.shape[1] else i)


def _first_difference(points: Array, labels: Array, i: int, j: int, f: int) -> int:
    while _key(points, labels, i, f) == _key(points, labels, j, f):
        f += 1
    return f


def _sort_ties(
    first: int, stop: int, points: Array, labels: Array, order: Array, spare: Array, stack: Array, is_first: Array
) -> None:
    _, n, d = points.shape
    for b in range(first, stop):
        x, y, rows, low = points[b], labels[b], order[b], 0
        for high in range(1, n + 1):
            if high == n or x[rows[high], 0] != x[rows[low], 0]:
                if high - low > 1:
                    _multikey_quicksort(x, y, rows[low:high], spare, stack)
                    for at in range(low + 1, high):
                        is_first[b, at] = _first_difference(x, y, rows[at - 1], rows[at], 1) < d
                low = high


def _multikey_quicksort(x: Array, y: Array, rows: Array, spare: Array, stack: Array) -> None:
    """Each entry of `stack` is a run of two rows or more, and the first key in which they may differ."""
    depth = _push(stack, 0, 0, len(rows), 1)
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
