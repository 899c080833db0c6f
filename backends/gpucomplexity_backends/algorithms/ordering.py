"""The canonical order of rows, on which the tie rule rests.

Rows are sorted by content and label, then shuffled by a permutation that depends on their number alone.
The order in the file then cannot matter, and ties favour no label. Labels only decide which of several exact
duplicates stands where, so the points, and every search among them, are the same under any labels.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..protocol import PADDING_LABEL, Array, Backend, Rows


def scramble(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64's outputs at these positions. Unlike NumPy's generators, they can never change."""
    z = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@lru_cache(maxsize=4)
def fixed_shuffle(n: int) -> np.ndarray:
    """A permutation of n rows that depends on n alone."""
    return np.argsort(scramble(np.arange(n)))


def canonical_rows(backend: Backend, points: Array, labels: Array, sort: tuple[Array, Array] | None = None) -> Rows:
    """(batch, rows, features) points in canonical order. `sort` is their `Backend.sort_rows`, if that is known."""
    xp = backend.xp
    order, is_first = sort or backend.sort_rows(points, labels)
    unique_id = xp.cumulative_sum(xp.astype(is_first, xp.int64), axis=1) - 1
    backend.workers.check()
    shuffle = backend.asarray(fixed_shuffle(points.shape[1]))
    order, unique_id, is_first = (xp.take(array, shuffle, axis=1) for array in (order, unique_id, is_first))
    return Rows(backend.take_rows(points, order), backend.take_rows(labels, order), order, unique_id, is_first)


def relabelled(backend: Backend, rows: Rows, labels: Array) -> Rows:
    """What `canonical_rows` gives for the same points under other `labels`, without reading the points."""
    xp, order = backend.xp, rows.order
    if not bool(xp.all(rows.is_first)):
        unique_id = backend.take_rows(rows.unique_id, xp.argsort(order, axis=1, stable=False))
        order = xp.argsort(unique_id * PADDING_LABEL + labels, axis=1, stable=True)
        order = xp.take(order, backend.asarray(fixed_shuffle(order.shape[1])), axis=1)
    return rows._replace(labels=backend.take_rows(labels, order), order=order)
