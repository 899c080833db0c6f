"""The rows of each class within each class's range, on the CPU, in two linear passes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..protocol import Array

if TYPE_CHECKING:
    from . import NumbaBackend


def overlap_counts(backend: NumbaBackend, columns: Array, labels: Array, n_classes: int) -> Array:
    batch, width, n = columns.shape
    ranges = np.empty((batch, width, 2, n_classes))
    counts = np.zeros((batch, width, n_classes, n_classes), np.int64)
    arrays = np.ascontiguousarray(columns), np.array(labels, order="C"), ranges, counts
    backend.launch(_count_overlap, batch * width, *arrays, cost=n * (5 + n_classes / 4))
    return counts


def _count_overlap(first: int, stop: int, columns: Array, labels: Array, ranges: Array, counts: Array) -> None:
    for item in range(first, stop):
        b, f = divmod(item, columns.shape[1])
        values, low, high = columns[b, f], ranges[b, f, 0], ranges[b, f, 1]
        for c in range(len(low)):
            low[c], high[c] = np.inf, -np.inf
        for i in range(len(values)):
            c = labels[b, i]
            low[c], high[c] = min(low[c], values[i]), max(high[c], values[i])
        for i in range(len(values)):
            inside, value = counts[b, f, labels[b, i]], values[i]
            for c in range(len(low)):
                inside[c] += (low[c] <= value) & (value <= high[c])
