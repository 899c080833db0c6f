"""Exact tiles of distances, and the farthest row, on the CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..compiled.float32_filter import LEAF, caps_of, distance, fit_scaling, least_rival, pack, term
from ..protocol import Array, Norm
from .product_filter import ProductFilter
from .product_search import farthest_by_products
from .simd import LANES, at_most, first_lane, splat
from .tile import lanes_below, offset_of, tile

if TYPE_CHECKING:
    from . import NumbaBackend

STRIP = 1024
"""Rows whose running sums stay in the first-level cache."""


def distances(backend: NumbaBackend, queries: Array, columns: Array, norm: Norm) -> Array:
    (batch, m, d), n = queries.shape, columns.shape[2]
    out = np.empty((batch, m, n))
    caps = caps_of(backend, queries, norm)
    arrays = map(np.ascontiguousarray, (queries, columns, caps))
    backend.launch(_distances, batch * m * -(-n // STRIP), *arrays, norm.power, out, cost=d * min(n, STRIP) / 4)
    return out


def _distances(first: int, stop: int, queries: Array, columns: Array, caps: Array, power: int, out: Array) -> None:
    _, m, n = out.shape
    strips = (n + STRIP - 1) // STRIP
    for item in range(first, stop):
        b, low, q = item // (m * strips), item // m % strips * STRIP, item % m
        total = out[b, q, low : low + STRIP]
        for j in range(len(total)):
            total[j] = 0.0
        for f in range(columns.shape[1]):
            column, value, cap = columns[b, f, low : low + STRIP], queries[b, q, f], caps[b, f]
            for j in range(len(total)):
                total[j] += term(value - column[j], cap, power)


def farthest(backend: NumbaBackend, points: Array, first: Array, stop: Array, floor: Array, norm: Norm) -> Array:
    _, n, d = points.shape
    scaling = fit_scaling(backend, points, norm)
    out = np.repeat(floor[:, None], n, axis=1)
    if backend.prefers_products(n, d, scaling.form) and all(
        farthest_by_products(backend, ProductFilter(backend, x, scaling, b), first[b], stop[b], out[b])
        for b, x in enumerate(points)
    ):
        return out
    packed = pack(backend, points, scaling)
    approx = packed.blocks, packed.abs_error, scaling.scale, scaling.approx_caps, scaling.form
    ranges = np.stack([first, stop], axis=2)
    cost = 100 + d * float(np.max(stop - first))
    backend.launch(_farthest, len(packed.blocks), ranges, approx, packed.x, scaling.caps, norm.power, out, cost=cost)
    return out


def _farthest(
    first: int, stop: int, ranges: Array, approx: tuple, x: Array, caps: Array, power: int, out: Array
) -> None:
    """An item is a block of rows, which share each block that they are measured against."""
    blocks, abs_error, scale, approx_caps, form = approx
    n, d = out.shape[1], x.shape[1]
    per_subset = (n + LEAF - 1) >> 5
    for item in range(first, stop):
        b, low = item // per_subset, item % per_subset * LEAF
        high, start, begin, end = min(low + LEAF, n), b * per_subset * LEAF, n, 0
        for i in range(low, high):
            if ranges[b, i, 0] < ranges[b, i, 1]:
                begin, end = min(begin, ranges[b, i, 0]), max(end, ranges[b, i, 1])
        for column in range(begin & -LEAF, end, LEAF):
            for i in range(low, high, 2):
                j = min(i + 1, high - 1)
                at_i, at_j = offset_of(blocks, start + i), offset_of(blocks, start + j)
                found = tile(blocks, (start + column) >> 5, blocks, at_i, at_j, LEAF, approx_caps, b, form)
                for row, lower_half, upper_half in ((i, found[0], found[1]), (j, found[2], found[3])):
                    near = splat(least_rival(out[b, row], scale[b], abs_error[start + row], d, power))
                    rivals = at_most(near, lower_half) | at_most(near, upper_half) << LANES
                    if rivals:
                        rivals &= lanes_below(ranges[b, row, 1] - column) & ~lanes_below(ranges[b, row, 0] - column)
                    while rivals:
                        exact = distance(x, start + row, start + column + first_lane(rivals), caps, b, power)
                        out[b, row] = max(out[b, row], exact)
                        rivals &= rivals - 1
