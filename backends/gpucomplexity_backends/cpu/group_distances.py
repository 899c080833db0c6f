"""Sums of distances for each group of rows, on the CPU.

Narrow points go 32 rows in the lanes, against one row after another. Wide ones go through matrix products.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import sample_median
from ..compiled.dialect import f64
from ..compiled.group_distances import Cells, both_means, cells_of, put_all_means, put_means
from ..protocol import Array
from .jit import compiled
from .simd import aligned, lane_sum, load, load_one, mul_add, root, splat, store

if TYPE_CHECKING:
    from . import NumbaBackend

SLOTS = 32
"""Four vectors of float64."""
WIDE = 48
"""Features from which matrix products, which look at each pair once, overtake the differences."""
SIDE = 512
"""Rows on each side of a product. It is fixed, since it sets the order of the sums."""
TOLERANCE = 1e-10
"""A squared distance from a product is kept only if its relative error is provably less."""


def group_distances(backend: NumbaBackend, points: Array, groupings: Array) -> tuple[Array, Array]:
    (n, d), cells = points.shape, cells_of(backend, points, groupings)
    out = np.empty((2, *groupings.shape))
    if d >= max(WIDE, len(cells.sizes)):  # so the sums of all rows take no more room than the points
        sums = _sums_by_products(backend, np.ascontiguousarray(points), cells)
        put_all_means(backend, cells, sums, 0, out)
        return both_means(backend, out)

    def run(first: int, stop: int) -> None:
        compiled(_sum_blocks)(first, stop, tuple(cells), aligned((d, SLOTS)), aligned((len(cells.sizes), SLOTS)), out)

    cost = n * (12 + 1.5 * d) + 4 * len(groupings) * int(cells.ends.sum()) + SLOTS * len(cells.sizes)
    backend.split(run, -(-n // SLOTS), cost)
    return both_means(backend, out)


def _sum_blocks(first: int, stop: int, cells: tuple, block: Array, sums: Array, out: Array) -> None:
    """An item is 32 rows, one in each lane, whose distances to all rows are summed by group."""
    x, groups, ends, firsts, sizes, order = cells
    n, d = x.shape
    zero = splat(f64(0))
    for low in range(first * SLOTS, stop * SLOTS, SLOTS):
        for slot in range(SLOTS):
            for f in range(d):
                block[f, slot] = x[min(low + slot, n - 1), f]
        for at in range(0, sums.size, 8):
            store(sums, at, zero)
        cell = zero, zero, zero, zero
        for j in range(0, n, 2):
            upper = lower = zero, zero, zero, zero
            second = min(j + 1, n - 1)
            for f in range(d):
                values = _four(block, f * SLOTS)
                upper = _add_squares(upper, values, load_one(x, j * d + f))
                lower = _add_squares(lower, values, load_one(x, second * d + f))
            cell = _add_row(cell, upper, j, groups, ends, sums)
            if second > j:
                cell = _add_row(cell, lower, second, groups, ends, sums)
        for row in range(low, min(low + SLOTS, n)):
            put_means(sums, row - low, groups, firsts, sizes, order, row, out)


def _four(array: Array, at: int) -> Any:
    return load(array, at), load(array, at + 8), load(array, at + 16), load(array, at + 24)


def _add_squares(totals: Any, values: Any, value: Any) -> Any:
    a, b, c, d = values[0] - value, values[1] - value, values[2] - value, values[3] - value
    return mul_add(a, a, totals[0]), mul_add(b, b, totals[1]), mul_add(c, c, totals[2]), mul_add(d, d, totals[3])


def _add_row(cell: Any, squares: Any, j: int, groups: Array, ends: Array, sums: Array) -> Any:
    """The cell's totals with row j's distances, or zeros once they have gone to its groups."""
    a, b = cell[0] + root(squares[0]), cell[1] + root(squares[1])
    c, d = cell[2] + root(squares[2]), cell[3] + root(squares[3])
    if ends[j]:
        for grouping in range(groups.shape[1]):
            at = groups[j, grouping] * SLOTS
            before = _four(sums, at)
            store(sums, at, before[0] + a)
            store(sums, at + 8, before[1] + b)
            store(sums, at + 16, before[2] + c)
            store(sums, at + 24, before[3] + d)
        a = b = c = d = splat(f64(0))
    return a, b, c, d


def _sums_by_products(backend: NumbaBackend, x: Array, cells: Cells) -> Array:
    """(groups, rows). Each tile above the diagonal adds to the sums of its rows and of its columns."""
    centred, n = cells.points, len(x)
    centred -= sample_median(np, centred[None])
    squares = np.vecdot(centred, centred)
    members, sums = np.zeros((2, len(cells.sizes), n))
    members[cells.groups, np.arange(n)[:, None]] = 1

    def add_tile(i: int, j: int) -> Array:
        rows, columns = slice(i, i + SIDE), slice(j, j + SIDE)
        lengths = centred[rows] @ centred[columns].T
        compiled(_to_lengths)(lengths, x, cells.order, squares, i, j)
        if i != j:
            sums[:, columns] += members[:, rows] @ lengths
        return members[:, columns] @ lengths.T

    for i in range(0, n, SIDE):
        sums[:, i : i + SIDE] += sum(backend.workers.map(partial(add_tile, i), range(i, n, SIDE)))
    return sums


def _to_lengths(products: Array, x: Array, order: Array, squares: Array, top: int, left: int) -> None:
    """Turn a tile of products into Euclidean lengths in place, and measure anew those that cancellation spoils.

    The error of ``a.a + b.b - 2 a.b`` is at most (2 d + 8) roundoffs of ``a.a + b.b``.
    """
    least_sure, theirs = (2 * x.shape[1] + 8) * 2.0**-53 / TOLERANCE, squares[left:]
    for i in range(len(products)):
        lengths, mine, n_unsure = products[i], squares[top + i], 0
        for j in range(len(lengths)):
            both = mine + theirs[j]
            square = both - 2 * lengths[j]
            unsure = square < least_sure * both
            lengths[j] = -1.0 if unsure else np.sqrt(abs(square))
            n_unsure += unsure
        for j in range(len(lengths) if n_unsure else 0):
            if lengths[j] < 0:
                lengths[j] = _length(x, order[top + i], order[left + j])


def _length(x: Array, i: int, j: int) -> float:
    d, lanes = x.shape[1], splat(f64(0))
    for f in range(0, d - 7, 8):
        side = load(x, i * d + f) - load(x, j * d + f)
        lanes = mul_add(side, side, lanes)
    total = lane_sum(lanes)
    for f in range(d & -8, d):
        total += (x[i, f] - x[j, f]) ** 2
    return np.sqrt(total)
