"""A summary of a table's columns, from one pass. For an ordinary table it is all that fitting a scaling needs."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from gpucomplexity_backends import Array, Backend, reduce_rows, tiles, to_host

from ...data.sparsity import is_sparse
from .columns import is_row_major, without_float16

SAMPLE_ROWS = 256
"""With this many rows, a sample's 3/8 quantile is below the column's 1/4 quantile once in 100,000 columns."""


class Summary(NamedTuple):
    """Each column's range and a sample of its values, on the host.

    The sample depends on the order of the rows, so it may be used to skip work, but never to decide a result.
    """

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
    """Two (features, 1) arrays: the 3/8 and 5/8 quantiles of a sorted sample."""
    first = 3 * (ordered.shape[1] - 1) // 8
    second = ordered.shape[1] - 1 - first
    return ordered[:, first : first + 1], ordered[:, second : second + 1]


def summarise(backend: Backend, columns: Array, sampled: bool) -> Summary:
    """The summary of (features, rows) `columns`, in one transfer. Unless `sampled`, it has only the ranges."""
    xp = backend.xp
    width, n = columns.shape
    if is_sparse(columns):  # their screen for outliers needs no counts
        low = columns.min(axis=1).toarray().ravel()
        high = columns.max(axis=1).toarray().ravel()
        return Summary(n, low, high, columns[:, :4].toarray(), np.empty((width, 0)), np.empty(0), np.empty(0))
    sample = without_float16(xp, columns[:, :: -(-n // SAMPLE_ROWS)])
    ordered = xp.sort(sample, axis=1, stable=False) if sampled else None

    def scan(features: slice, rows: slice) -> Array:
        """(features, 2 or 4): each column's `low` and `high` in a block, and its `n_low` and `n_high`."""
        block = without_float16(xp, columns[features, rows])
        parts = [reduce_rows(xp, end, block)[:, None] for end in (xp.min, xp.max)]
        if ordered is not None:
            first, second = pivots(ordered[features, :])
            parts += [_count(backend, block <= first), _count(backend, block >= second)]
        return xp.astype(xp.concat(parts, axis=1), xp.float64, copy=False)

    # The host gains from blocks that stay in its cache over the four passes.
    if is_row_major(columns):
        found = reduce(partial(_merged, xp), (scan(slice(0, width), strip) for strip in tiles(backend, n, 4 * width)))
    else:
        parts = tiles(backend, width, 8 * n) if xp is np else [slice(0, width)]
        found = xp.concat([scan(part, slice(0, n)) for part in parts])
    table = to_host(xp.concat([found, sample, ordered], axis=1) if sampled else found)
    sample, ordered = np.hsplit(table[:, 4:], 2)
    return Summary(n, table[:, 0], table[:, 1], sample, ordered, table[:, 2:3].ravel(), table[:, 3:4].ravel())


def _merged(xp: Any, one: Array, other: Array) -> Array:
    """Combine the scans of two strips of rows."""
    ends = xp.minimum(one[:, :1], other[:, :1]), xp.maximum(one[:, 1:2], other[:, 1:2])
    return xp.concat([*ends, one[:, 2:] + other[:, 2:]], axis=1)


def _count(backend: Backend, flags: Array) -> Array:
    """(features, 1) float64: the flags that are set in each line.

    Against `count_nonzero` along an axis, NumPy counts a whole array ten times as fast, and 16-bit sums thrice.
    """
    xp = backend.xp
    if xp is np and len(flags) == 1:
        return np.full((1, 1), np.count_nonzero(flags), np.float64)
    if xp is np and flags.shape[1] < 1 << 16:
        return flags.view(np.uint8).sum(axis=1, dtype=np.uint16, keepdims=True).astype(np.float64)
    return xp.astype(xp.count_nonzero(flags, axis=1, keepdims=True), xp.float64)


def is_rounding(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whether values from `low` to `high` differ by no more than the rounding errors of a short calculation.

    That is 16 machine epsilons of float64, or 4 of float32 if both ends are float32 numbers below 2**16. Larger ones
    may be exact, as whole numbers and Julian dates are.
    """
    ends = np.stack([low, high])
    with np.errstate(over="ignore", under="ignore"):
        is_single = ((ends.astype(np.float32) == ends) & (np.abs(ends) < 2**16)).all(axis=0)
    tolerance = np.where(is_single, 4 * float(np.finfo(np.float32).eps), 16 * np.finfo(np.float64).eps)
    return high - low <= tolerance * np.abs(ends).max(axis=0)
