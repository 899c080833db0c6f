"""The last steps from scaled columns to points: rows of unit length, and a unit in which squares are safe."""

from __future__ import annotations

import numpy as np

from gpucomplexity_backends import Array, Backend, Norm, reduce_rows

SAFE_EXPONENT = 60
"""Points need no unit of their own if the binary exponent of their largest value is within this of 0."""
TOP_EXPONENT = 470
"""Other points get a unit that gives their largest value this exponent. Sums of squares then do not overflow, and the
squares of far smaller values do not underflow."""
MIN_MAGNITUDE = 2.0**-460
"""Smaller magnitudes are set to zero, so that two points that differ are never at distance zero."""


def extremes(backend: Backend, columns: Array) -> Array:
    """(2, n_subsets), from (n_subsets, width, rows) columns: the largest magnitude, and 1 if any is too small."""
    xp = backend.xp
    magnitude = xp.abs(columns)
    tiny = reduce_rows(xp, xp.any, (magnitude < MIN_MAGNITUDE) & (magnitude > 0))
    return xp.stack([reduce_rows(xp, xp.max, magnitude), xp.astype(tiny, xp.float64)])


def safe_unit(largest: np.ndarray, tiny: np.ndarray) -> tuple[np.ndarray, bool]:
    """From the subsets' `extremes`: each one's unit, and whether any of them needs `in_unit`."""
    exponent = np.frexp(largest)[1]
    unsafe = (np.abs(exponent) > SAFE_EXPONENT) | (tiny > 0)
    return np.ldexp(1.0, np.maximum(exponent - TOP_EXPONENT, -1000) * unsafe), bool(unsafe.any())


def in_unit(backend: Backend, values: Array, unit: Array) -> Array:
    """The values divided by their unit, with those that are too small set to zero."""
    values = values / unit
    return backend.xp.where(backend.xp.abs(values) < MIN_MAGNITUDE, 0.0, values)


def row_sizes(backend: Backend, columns: Array) -> tuple[Array, Array]:
    """Two (n_subsets, 1, rows) arrays: each row's largest magnitude, and its length once divided by that.

    Dividing first keeps the squares from overflowing. Both are 0 for a row of zeros.
    """
    xp = backend.xp
    largest = xp.max(xp.abs(columns), axis=1, keepdims=True)
    origin = backend.full((columns.shape[0], 1, columns.shape[1]), 0.0)
    return largest, xp.sqrt(backend.distances(origin, columns / xp.where(largest == 0, 1.0, largest), Norm()))


def normalised(backend: Backend, columns: Array, largest: Array, length: Array) -> Array:
    """The columns with each row divided by its two `row_sizes`, which gives it length 1. Rows of zeros stay."""
    xp = backend.xp
    columns = columns / xp.where(largest == 0, 1.0, largest)
    columns /= xp.where(largest == 0, 1.0, length)
    return columns


def unit_rows(backend: Backend, columns: Array) -> Array:
    """Rows scaled to length 1. A row of zeros gets a direction of its own, at right angles to all the others."""
    xp = backend.xp
    largest, length = row_sizes(backend, columns)
    columns = normalised(backend, columns, largest, length)
    if bool(xp.any(largest == 0)):
        columns = xp.concat([columns, xp.astype(largest == 0, xp.float64)], axis=1)
    return columns
