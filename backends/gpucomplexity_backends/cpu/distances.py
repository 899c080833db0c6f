"""Exact tiles of distances, and the farthest row, on the CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..compiled.float32_filter import (
    CAPPED_SQUARES,
    LEAF,
    SIDES,
    SQUARES,
    caps_of,
    distance,
    fit_scaling,
    form_of,
    least_rival,
    pack,
    term,
)
from ..protocol import Array, Norm
from .product_filter import ProductFilter
from .product_search import farthest_by_products
from .simd import LANES, absolute, at_most, first_lane, lesser, load, load_one, splat, store
from .tile import lanes_below, offset_of, tile

if TYPE_CHECKING:
    from . import NumbaBackend

STRIP = 256
"""Rows that stay in the first-level cache while the queries pass by."""


def distances(backend: NumbaBackend, queries: Array, columns: Array, norm: Norm) -> Array:
    (batch, m, d), n = queries.shape, columns.shape[2]
    out = np.empty((batch, m, n))
    caps = caps_of(backend, queries, norm)
    arrays = map(np.ascontiguousarray, (queries, columns, caps))
    backend.launch(
        _distances, batch * m * -(-n // STRIP), *arrays, form_of(norm), out, cost=10 + d * min(n, STRIP) / 16
    )
    return out


def _distances(first: int, stop: int, queries: Array, columns: Array, caps: Array, form: int, out: Array) -> None:
    """An item is one query and a strip of rows. Constant forms let the compiler take the branches out of the loop."""
    (_, m, n), d = out.shape, columns.shape[1]
    strips = (n + STRIP - 1) // STRIP
    for item in range(first, stop):
        b, low, q = item // (m * strips), item // m % strips * STRIP, item % m
        point, high = queries[b, q], min(low + STRIP, n)
        for j in range(low, high - 31, 32):
            if form == SQUARES:
                sums = _exact_sums(point, columns, b * d * n + j, caps[b], SQUARES)
            elif form == SIDES:
                sums = _exact_sums(point, columns, b * d * n + j, caps[b], SIDES)
            else:
                sums = _exact_sums(point, columns, b * d * n + j, caps[b], form)
            for at in range(4):
                store(out, (b * m + q) * n + j + 8 * at, sums[at])
        rest = out[b, q, high & -32 : high]
        for j in range(len(rest)):
            rest[j] = 0.0
        for f in range(d if len(rest) else 0):
            column, value, cap = columns[b, f, high & -32 : high], point[f], caps[b, f]
            for j in range(len(rest)):
                rest[j] += term(value - column[j], cap, 2 - (form & 1))


def _exact_sums(point: Array, columns: Array, at: int, caps: Array, form: int) -> Any:
    """Four vectors: the distances to the 32 rows whose first feature is at the flat offset `at`."""
    a = b = c = d = splat(0.0)
    for f in range(len(point)):
        value, cap, i = load_one(point, f), load_one(caps, f), at + f * columns.shape[2]
        a, b = a + _terms(value - load(columns, i), cap, form), b + _terms(value - load(columns, i + 8), cap, form)
        c = c + _terms(value - load(columns, i + 16), cap, form)
        d = d + _terms(value - load(columns, i + 24), cap, form)
    return a, b, c, d


def _terms(side: Any, cap: Any, form: int) -> Any:
    if form >= CAPPED_SQUARES:
        side = lesser(absolute(side), cap)
    return absolute(side) if form & 1 else side * side


def farthest(backend: NumbaBackend, points: Array, first: Array, stop: Array, floor: Array, norm: Norm) -> Array:
    _, n, d = points.shape
    scaling = fit_scaling(backend, points, norm)
    out = np.repeat(floor[:, None], n, axis=1)
    if backend.prefers_products(n, d, scaling.form) and all(
        farthest_by_products(backend, ProductFilter(backend, *subset), first[b], stop[b], out[b])
        for b, subset in enumerate(zip(points, scaling.centre, scaling.scale))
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
