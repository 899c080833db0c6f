"""Far outliers, such as 99999 for "not measured", found by the gap between them and the rest (as in Dixon's Q test).

A column's *core* is the narrowest run of its sorted values that holds three quarters of the rows and MIN_DISTINCT
distinct values, and beyond each end of which lies either nothing or a gap of over GAP times its range.
"""

from __future__ import annotations

import numpy as np

from gpucomplexity_backends import Array, Backend, tiles, to_host

from ...data.sparsity import is_sparse
from .columns import chosen_columns
from .summary import Summary, is_rounding, pivots

GAP = 3
"""Outliers lie beyond a gap of over this many times the range of the core."""
MIN_DISTINCT = 5
"""A column with fewer distinct values holds flags or grades, and a rare large one among them is not an error."""


def may_have_outliers(columns: Array, summary: Summary) -> np.ndarray:
    """(features,) bool: a quick screen on the summary, which is False only for columns that surely have no outliers.

    A core leaves out at most a quarter of the rows, so it holds both pivots if more than that many lie at or
    beyond each. No gap in the column is wider than the gap in the sample that it lies in.
    """
    if is_sparse(columns):
        return _may_have_sparse_outliers(columns)
    known = np.column_stack([summary.low, summary.ordered, summary.high])
    first, second = pivots(summary.ordered)
    below = known[:, :-1]
    above = known[:, 1:]
    has_gap = (below >= second) & (above - below > GAP * (below - first))
    has_gap |= (above <= first) & (above - below > GAP * (second - above))
    # A sample of a few values cannot rule out others between them, unless the counts leave no room for any.
    at_ends = (first[:, 0] == summary.low) & (second[:, 0] == summary.high)
    has_few = at_ends & (summary.n_low + summary.n_high + MIN_DISTINCT - 2 > summary.n_rows)
    return ~has_few & (has_gap.any(axis=1) | (np.minimum(summary.n_low, summary.n_high) <= summary.n_rows // 4))


def _may_have_sparse_outliers(columns: Array) -> np.ndarray:
    """The screen for sparse columns.

    If over a quarter of a column is zeros, its core holds 0. A value beyond a gap is then over GAP times its neighbour.
    """
    width, n = columns.shape
    stored = np.diff(columns.indptr)
    feature = np.repeat(np.arange(width), stored)
    ordered = columns.data[np.lexsort((columns.data, feature))]
    steps = (feature[1:] == feature[:-1]) & (ordered[1:] != ordered[:-1])
    first = np.abs(ordered[:-1])
    second = np.abs(ordered[1:])
    jumps = steps & (np.maximum(first, second) >= GAP * np.minimum(first, second))
    n_steps = np.bincount(feature[1:][steps], minlength=width)
    n_jumps = np.bincount(feature[1:][jumps], minlength=width)
    return ((n_steps >= MIN_DISTINCT - 1) & (n_jumps > 0)) | (n - stored <= n // 4)


def cores(backend: Backend, columns: Array, suspects: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features among `suspects` that have outliers, and the lowest and the highest value of each one's core."""
    xp = backend.xp
    n = columns.shape[1]
    parts = [_possible_ends(backend, columns, suspects[tile]) for tile in tiles(backend, len(suspects), 8 * n)]
    feature, position, value, gap, distinct = to_host(xp.concat(parts, axis=1))
    starts = np.flatnonzero(position <= n // 4)
    stops = np.flatnonzero(position > n // 4)
    # Pair every start with every stop of its column. Each further one lies four times as far out, so they are few.
    first_stop, end_stop = (np.searchsorted(feature[stops], feature[starts], side) for side in ("left", "right"))
    counts = end_stop - first_stop
    start = np.repeat(starts, counts)
    stop = stops[np.repeat(end_stop - np.cumsum(counts), counts) + np.arange(len(start))]
    size = position[stop] - position[start] + 1
    extent = value[stop] - value[start]
    is_core = (size < n) & (4 * size >= 3 * n) & (distinct[stop] - distinct[start] + 1 >= MIN_DISTINCT)
    is_core &= (np.minimum(gap[start], gap[stop]) > GAP * extent) & ~is_rounding(value[start], value[stop])
    order = np.flatnonzero(is_core)[np.argsort(size[is_core], kind="stable")]
    found, narrowest = np.unique(feature[start[order]], return_index=True)
    return found.astype(np.int64), value[start[order[narrowest]]], value[stop[order[narrowest]]]


def _possible_ends(backend: Backend, columns: Array, features: np.ndarray) -> Array:
    """(5, ends): the places where a core could start or stop, by feature and then by position in the sorted column.

    Each has its feature, position, value, the gap beyond it, and how many distinct values lie before it.
    """
    xp = backend.xp
    n = columns.shape[1]
    ids = backend.asarray(features)
    tail = n // 4
    ordered = xp.sort(chosen_columns(backend, columns, features), axis=1, stable=False)
    steps = ordered[:, 1:] - ordered[:, :-1]
    edge = backend.full((len(features), 1), np.inf)
    distinct = xp.cumulative_sum(xp.astype(steps > 0, xp.float64), axis=1, include_initial=True)
    last = n - 1 - tail
    gaps = xp.concat([edge, steps[:, :tail], steps[:, last:], edge], axis=1)
    min_extents = (
        ordered[:, last : last + 1] - ordered[:, : tail + 1],
        ordered[:, last:] - ordered[:, tail : tail + 1],
    )
    row, slot = xp.nonzero(gaps > GAP * xp.concat(min_extents, axis=1))
    position = xp.where(slot <= tail, slot, slot + (last - tail - 1))

    def at(table: Array, place: Array) -> Array:
        return xp.take(xp.reshape(table, (-1,)), row * table.shape[1] + place)

    whole_numbers = [xp.astype(part, xp.float64) for part in (xp.take(ids, row), position)]
    return xp.stack([*whole_numbers, at(ordered, position), at(gaps, slot), at(distinct, position)])
