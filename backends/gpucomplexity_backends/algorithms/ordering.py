"""The canonical order of rows, on which the tie rule rests.

Rows are sorted by content and label, then shuffled by a permutation that depends on their number alone.
The order in the file then cannot matter, and ties favour no label.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..arrays import take_rows
from ..protocol import Array, Backend, Rows


def scramble(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64's outputs at these positions. Unlike NumPy's generators, they can never change."""
    z = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@lru_cache(maxsize=4)
def fixed_shuffle(n: int) -> np.ndarray:
    return np.argsort(scramble(np.arange(n)))


def canonical_rows(backend: Backend, points: Array, labels: Array) -> Rows:
    xp = backend.xp
    order, is_first = backend.sort_rows(points, labels)
    unique_id = xp.cumulative_sum(xp.astype(is_first, xp.int64), axis=1) - 1
    backend.workers.check()
    shuffle = backend.asarray(fixed_shuffle(points.shape[1]))
    order, unique_id, is_first = (xp.take(array, shuffle, axis=1) for array in (order, unique_id, is_first))
    return Rows(take_rows(backend, points, order), take_rows(backend, labels, order), order, unique_id, is_first)
