"""How many classes' ranges hold each row's values, for a wide table on the CPU, in vectors along its rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..protocol import Array
from .jit import compiled

if TYPE_CHECKING:
    from . import NumbaBackend

ROWS = 16
"""They share each class's ranges while those are in the first-level cache."""


def ranges_holding_rows(backend: NumbaBackend, values: Array, labels: Array, n_classes: int) -> Array:
    """(rows,): the closed ranges that hold a row's values, over all classes and all of (rows, features) `values`."""
    low, high = (np.full((n_classes, values.shape[1]), end, values.dtype) for end in (np.inf, -np.inf))
    out = np.zeros(len(values), np.int64)
    compiled(_find_ranges)(values, labels, low, high)
    backend.launch(_count, len(values), values, low, high, out, cost=low.size / 8)
    return out


def _find_ranges(values: Array, labels: Array, low: Array, high: Array) -> None:
    for i in range(len(values)):
        row, least, most = values[i], low[labels[i]], high[labels[i]]
        for f in range(len(row)):
            least[f], most[f] = min(least[f], row[f]), max(most[f], row[f])


def _count(first: int, stop: int, values: Array, low: Array, high: Array, out: Array) -> None:
    for top in range(first, stop, ROWS):
        for c in range(len(low)):
            least, most = low[c], high[c]
            for i in range(top, min(top + ROWS, stop)):
                row, count = values[i], np.int32(0)
                for f in range(len(row)):
                    count = np.int32(count + ((least[f] <= row[f]) & (row[f] <= most[f])))
                out[i] += count
