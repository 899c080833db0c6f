"""How many classes' ranges hold each row's values, for a wide table on the CPU, in vectors along its rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..arrays import tiles
from ..protocol import Array
from .jit import compiled

if TYPE_CHECKING:
    from . import NumbaBackend

ROWS = 16
"""They share each class's ranges while those are in the first-level cache."""


def ranges_holding_rows(backend: NumbaBackend, values: Array, labels: Array, n_classes: int) -> Array:
    """(rows,): the closed ranges that hold a row's values, over all classes and all of (rows, features) `values`."""
    dtype = np.promote_types(values.dtype, np.float32)  # Numba has no float16
    low, high = (np.full((n_classes, values.shape[1]), end, dtype) for end in (np.inf, -np.inf))
    out = np.zeros(len(values), np.int64)
    strips = list(tiles(backend, len(values), 4 * values.shape[1]))
    for strip in strips:
        compiled(_find_ranges)(np.require(values[strip], dtype, ["C", "W"]), labels[strip], low, high)

    def count(strip: slice) -> None:
        compiled(_count)(np.require(values[strip], dtype, ["C", "W"]), low, high, out[strip])

    backend.workers.map(count, strips)
    return out


def _find_ranges(values: Array, labels: Array, low: Array, high: Array) -> None:
    for i in range(len(values)):
        row, least, most = values[i], low[labels[i]], high[labels[i]]
        for f in range(len(row)):
            least[f], most[f] = min(least[f], row[f]), max(most[f], row[f])


def _count(values: Array, low: Array, high: Array, out: Array) -> None:
    for top in range(0, len(values), ROWS):
        for c in range(len(low)):
            least, most = low[c], high[c]
            for i in range(top, min(top + ROWS, len(values))):
                row, count = values[i], np.int32(0)
                for f in range(len(row)):
                    count = np.int32(count + ((least[f] <= row[f]) & (row[f] <= most[f])))
                out[i] += count
