"""The last steps from scaled columns to points: rows of unit length, and a unit in which squares are safe."""

from __future__ import annotations

import numpy as np

from gpucomplexity_backends import Array, Backend, Norm, reduce_rows

SAFE_EXPONENT = 60
"""Points whose largest value is within 2 ** +-this need no other unit."""
TOP_EXPONENT = 470
"""Where another unit puts the largest value: sums of squares fit, and so do squares of far smaller ones."""
VANISHING = 2.0**-460
"""Smaller values become zero, so that points which differ are never at distance zero."""


def extremes(backend: Backend, columns: Array) -> Array:
    """(2, n_subsets) of (n_subsets, width, rows) columns: the largest magnitude, and 1 if any is vanishing."""
    xp = backend.xp
    magnitude = xp.abs(columns)
    tiny = reduce_rows(xp, xp.any, (magnitude < VANISHING) & (magnitude > 0))
    return xp.stack([reduce_rows(xp, xp.max, magnitude), xp.astype(tiny, xp.float64)])


def safe_unit(largest: np.ndarray, tiny: np.ndarray) -> tuple[np.ndarray, bool]:
    """Given their `extremes`, the power of two that is each subset's unit, and whether any needs `in_unit`."""
    exponent = np.frexp(largest)[1]
    unsafe = (np.abs(exponent) > SAFE_EXPONENT) | (tiny > 0)
    return np.ldexp(1.0, np.maximum(exponent - TOP_EXPONENT, -1000) * unsafe), bool(unsafe.any())


def in_unit(backend: Backend, values: Array, unit: Array) -> Array:
    values = values / unit
    return backend.xp.where(backend.xp.abs(values) < VANISHING, 0.0, values)


def row_sizes(backend: Backend, columns: Array) -> tuple[Array, Array]:
    """(n_subsets, 1, rows) each: a row's largest magnitude, and its length in units of that. A row of zeros has 0."""
    xp = backend.xp
    largest = xp.max(xp.abs(columns), axis=1, keepdims=True)
    origin = backend.full((columns.shape[0], 1, columns.shape[1]), 0.0)
    return largest, xp.sqrt(backend.distances(origin, columns / xp.where(largest == 0, 1.0, largest), Norm()))


def divided(backend: Backend, columns: Array, largest: Array, length: Array) -> Array:
    """Columns whose rows are divided by their two `row_sizes`. Rows of zeros stay."""
    xp = backend.xp
    columns = columns / xp.where(largest == 0, 1.0, largest)
    columns /= xp.where(largest == 0, 1.0, length)
    return columns


def unit_rows(backend: Backend, columns: Array) -> Array:
    """Rows scaled to length 1. A row of zeros gets a direction of its own, at right angles to all the others."""
    xp, (largest, length) = backend.xp, row_sizes(backend, columns)
    columns = divided(backend, columns, largest, length)
    if bool(xp.any(largest == 0)):
        columns = xp.concat([columns, xp.astype(largest == 0, xp.float64)], axis=1)
    return columns
