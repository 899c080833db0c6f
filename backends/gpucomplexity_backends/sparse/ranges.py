"""Values within the ranges of classes, for sparse columns whose background is 0."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..cpu.jit import compiled
from ..protocol import Array
from .rows import SparseRows

if TYPE_CHECKING:
    from ..cpu import NumbaBackend


def _table(columns: SparseRows, labels: Array, n_classes: int) -> tuple:
    return *columns.arrays(), np.array(labels[0], np.int64), np.bincount(labels[0], minlength=n_classes)


def overlap_counts(backend: NumbaBackend, columns: SparseRows, labels: Array, n_classes: int) -> Array:
    table, out = _table(columns, labels, n_classes), np.zeros((columns.shape[1], n_classes, n_classes), np.int64)
    compiled(_overlap_counts)(table, np.empty((3, n_classes)), out)
    return out[None]


def ranges_holding(backend: NumbaBackend, columns: SparseRows, labels: Array, n_classes: int) -> Array:
    """(rows,): how many classes' closed ranges hold a row's values, over all the (1, features, rows) `columns`."""
    out = np.zeros(columns.shape[2], np.int64)
    of_zeros = compiled(_ranges_holding)(_table(columns, labels, n_classes), np.empty((3, n_classes)), out)
    return out + of_zeros


def _find_ranges(table: tuple, f: int, found: Array) -> None:
    """Set (3, classes) `found` to each class's least and greatest value of feature f, and its count of zeros."""
    starts, rows, values, labels, sizes = table
    for c in range(len(sizes)):
        found[0, c], found[1, c], found[2, c] = np.inf, -np.inf, sizes[c]
    for at in range(starts[f], starts[f + 1]):
        c = labels[rows[at]]
        found[0, c], found[1, c] = min(found[0, c], values[at]), max(found[1, c], values[at])
        found[2, c] -= 1
    for c in range(len(sizes)):
        if found[2, c]:
            found[0, c], found[1, c] = min(found[0, c], 0.0), max(found[1, c], 0.0)


def _holds(found: Array, c: int, value: float) -> Array:
    return np.int64((found[0, c] <= value) & (value <= found[1, c]))


def _overlap_counts(table: tuple, found: Array, out: Array) -> None:
    starts, rows, values, labels, sizes = table
    for f in range(len(out)):
        _find_ranges(table, f, found)
        for a in range(len(sizes)):
            for b in range(len(sizes)):
                out[f, a, b] = np.int64(found[2, a]) * _holds(found, b, 0.0)
        for at in range(starts[f], starts[f + 1]):
            for b in range(len(sizes)):
                out[f, labels[rows[at]], b] += _holds(found, b, values[at])


def _ranges_holding(table: tuple, found: Array, out: Array) -> int:
    """Returns the count for a row of zeros, and adds to `out` what each row's differs from that."""
    starts, rows, values, _, sizes = table
    total = 0
    for f in range(len(starts) - 1):
        _find_ranges(table, f, found)
        of_zero = 0
        for c in range(len(sizes)):
            of_zero += _holds(found, c, 0.0)
        total += of_zero
        for at in range(starts[f], starts[f + 1]):
            count = -of_zero
            for c in range(len(sizes)):
                count += _holds(found, c, values[at])
            out[rows[at]] += count
    return total
