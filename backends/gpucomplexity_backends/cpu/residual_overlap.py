"""`Backend.residual_overlap`, one problem at a time, with its rows in vectors."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..algorithms.svm import ROW_MULTIPLE
from ..portable import residual_overlap as portable
from ..protocol import Array
from .simd import at_most, count_lanes, greater, greatest_lane, least_lane, lesser, load, splat, where_less

if TYPE_CHECKING:
    from . import NumbaBackend


def residual_overlap(backend: NumbaBackend, columns: Array, signs: Array) -> Array:
    batch, width, n = columns.shape
    if n % ROW_MULTIPLE:
        return portable.residual_overlap(backend, columns, signs)
    signs, used = np.array(signs, order="C"), np.zeros((batch, width), bool)
    backend.launch(
        _residual_overlap, batch, np.ascontiguousarray(columns), signs, used, cost=n * width * min(width, 8) / 4
    )
    return np.stack([np.count_nonzero(signs > 0, axis=1), np.count_nonzero(signs < 0, axis=1)], axis=1).astype(float)


def _residual_overlap(first: int, stop: int, columns: Array, signs: Array, used: Array) -> None:
    _, width, n = columns.shape
    for p in range(first, stop):
        sign, positive, negative = signs[p], 0, 0
        for i in range(n):
            positive, negative = positive + (sign[i] > 0), negative + (sign[i] < 0)
        while positive and negative:
            best, fewest, low, high = -1, positive + negative, 0.0, 0.0
            for f in range(width):
                if not used[p, f]:
                    count, lo, hi = _overlap(columns[p, f], sign)
                    if count < fewest:
                        best, fewest, low, high = f, count, lo, hi
            if best < 0:
                break
            used[p, best], positive, negative = True, 0, 0
            for i in range(n):
                sign[i] *= (low <= columns[p, best, i]) & (columns[p, best, i] <= high)
                positive, negative = positive + (sign[i] > 0), negative + (sign[i] < 0)


def _overlap(values: Array, sign: Array) -> tuple[int, float, float]:
    """The rows in the overlap of the two ranges, and its ends."""
    zero, top, bottom = splat(0.0), splat(np.inf), splat(-np.inf)
    low_a, low_b, high_a, high_b = top, top, bottom, bottom
    for i in range(0, len(values), ROW_MULTIPLE):
        x, s = load(values, i), load(sign, i)
        low_a, high_a = lesser(low_a, where_less(zero, s, x, top)), greater(high_a, where_less(zero, s, x, bottom))
        low_b, high_b = lesser(low_b, where_less(s, zero, x, top)), greater(high_b, where_less(s, zero, x, bottom))
    low, high = max(least_lane(low_a), least_lane(low_b)), min(greatest_lane(high_a), greatest_lane(high_b))
    count = 0
    for i in range(0, len(values), ROW_MULTIPLE):
        x, s = load(values, i), load(sign, i)
        count += count_lanes(at_most(splat(low), x) & at_most(x, splat(high)) & at_most(splat(1.0), s * s))
    return count, low, high
