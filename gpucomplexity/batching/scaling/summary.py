"""What one look at a table's columns brings to the host, so that an ordinary table needs no second look."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpucomplexity_backends import Array, Backend, tiles, to_host

SAMPLE_ROWS = 256
"""The 3/8 quantile of so many rows is below the column's 1/4 quantile once in 100,000 columns."""


class Summary(NamedTuple):
    """Of each column, on the host. The sample depends on the order of the rows, so it may only spare work."""

    n_rows: int
    low: np.ndarray
    high: np.ndarray
    sample: np.ndarray
    """(features, some rows)."""
    ordered: np.ndarray
    """The sample with each column sorted."""
    n_low: np.ndarray
    """How many of all rows are at or below the first of `pivots`."""
    n_high: np.ndarray
    """How many are at or above the second."""


def pivots(ordered: Array) -> tuple[Array, Array]:
    """(features, 1) each: the 3/8 and 5/8 quantiles of a sorted sample."""
    first = 3 * (ordered.shape[1] - 1) // 8
    second = ordered.shape[1] - 1 - first
    return ordered[:, first : first + 1], ordered[:, second : second + 1]


def summarise(backend: Backend, columns: Array, sampled: bool) -> Summary:
    """The summary of (features, rows) `columns`, in one transfer. Unless `sampled`, it has only the ends."""
    xp, (width, n) = backend.xp, columns.shape
    step, found = -(-n // SAMPLE_ROWS), []
    # The host gains from tiles that stay in its cache over the four passes, but only if a column lies in one piece.
    whole = xp is not np or not columns.flags.c_contiguous
    for tile in [slice(0, width)] if whole else tiles(backend, width, 8 * n):
        block = columns[tile, :]
        parts = [xp.min(block, axis=1, keepdims=True), xp.max(block, axis=1, keepdims=True)]
        if sampled:
            ordered = xp.sort(block[:, ::step], axis=1, stable=False)
            first, second = pivots(ordered)
            parts += [_count(backend, block <= first), _count(backend, block >= second), block[:, ::step], ordered]
        found.append(xp.concat(parts, axis=1))
    table = to_host(xp.concat(found))
    sample, ordered = np.hsplit(table[:, 4:], 2)
    return Summary(n, table[:, 0], table[:, 1], sample, ordered, table[:, 2:3].ravel(), table[:, 3:4].ravel())


def _count(backend: Backend, flags: Array) -> Array:
    """(features, 1) float64. NumPy counts a whole array ten times as fast as along an axis."""
    xp = backend.xp
    if xp is np and len(flags) == 1:
        return np.full((1, 1), np.count_nonzero(flags), np.float64)
    return xp.astype(xp.count_nonzero(flags, axis=1, keepdims=True), xp.float64)


def is_rounding(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whether values from `low` to `high` differ by no more than the rounding errors of a short calculation.

    That is 16 machine epsilons of float64, or 4 of float32 if both ends are float32 numbers and one is a fraction.
    """
    ends = np.stack([low, high])
    with np.errstate(over="ignore", under="ignore"):
        is_single = (ends.astype(np.float32) == ends).all(axis=0) & (ends != np.floor(ends)).any(axis=0)
    tolerance = np.where(is_single, 4 * float(np.finfo(np.float32).eps), 16 * np.finfo(np.float64).eps)
    return high - low <= tolerance * np.abs(ends).max(axis=0)
