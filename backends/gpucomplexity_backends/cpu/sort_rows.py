"""Lexicographic order of rows on the CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..protocol import Array

if TYPE_CHECKING:
    from . import NumbaBackend


def sort_rows(backend: NumbaBackend, points: Array, labels: Array) -> tuple[Array, Array]:
    """NumPy's vectorised sort orders the first feature, which leaves a kernel only the runs that tie."""
    points, labels = np.ascontiguousarray(points), np.array(labels, order="C")
    order = np.argsort(points[:, :, 0], axis=1)
    is_first = np.ones(order.shape, bool)
    backend.launch(
        _sort_ties, len(order), points, labels, order, np.empty_like(order), is_first, cost=50 * order.shape[1]
    )
    return order, is_first


def _first_difference(points: Array, i: int, j: int) -> int:
    f = 1
    while f < points.shape[1] and points[i, f] == points[j, f]:
        f += 1
    return f


def _precedes(points: Array, labels: Array, i: int, j: int) -> bool:
    f = _first_difference(points, i, j)
    if f < points.shape[1]:
        return points[i, f] < points[j, f]
    return labels[i] < labels[j] or (labels[i] == labels[j] and i < j)


def _merge_sort(points: Array, labels: Array, rows: Array, spare: Array) -> None:
    size, n = 1, len(rows)
    while size < n:
        for low in range(0, n - size, 2 * size):
            left, right, high = 0, low + size, min(low + 2 * size, n)
            for at in range(size):
                spare[at] = rows[low + at]
            at = low
            while left < size:
                take_right = right < high and _precedes(points, labels, rows[right], spare[left])
                rows[at] = rows[right] if take_right else spare[left]
                at, left, right = at + 1, left + 1 - take_right, right + take_right
        size *= 2


def _sort_ties(
    first: int, stop: int, points: Array, labels: Array, order: Array, spare: Array, is_first: Array
) -> None:
    _, n, d = points.shape
    for b in range(first, stop):
        x, rows, low = points[b], order[b], 0
        for high in range(1, n + 1):
            if high == n or x[rows[high], 0] != x[rows[low], 0]:
                if high - low > 1:
                    _merge_sort(x, labels[b], rows[low:high], spare[b])
                    for at in range(low + 1, high):
                        is_first[b, at] = _first_difference(x, rows[at - 1], rows[at]) < d
                low = high
