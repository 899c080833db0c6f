"""Triangle counts of dense graphs, from tiles of the squared adjacency matrix."""

from __future__ import annotations

import math

import numpy as np

from ..algorithms import neighbour_graph
from ..protocol import Array, Backend

PRODUCT_SIDE = 384
"""Tiles of a product this wide run near BLAS's peak, and waste little beside the diagonal."""


def count_triangles(backend: Backend, joined: Array, at_every_corner: bool) -> Array:
    """An edge i < k is in as many triangles as there are paths i - j - k. Such counts are exact in float32."""
    xp, (count, size, _) = backend.xp, joined.shape
    large = xp is np and size >= neighbour_graph.LARGE_BLOCK  # so it becomes float32 a strip at a time
    ones = xp.astype(joined, xp.bool if large else xp.float32)
    side = PRODUCT_SIDE if xp is np else max(PRODUCT_SIDE, math.isqrt(backend.tile_bytes // (16 * count)))
    wide = xp.float32 if side * size < 1 << 24 else xp.float64
    spans = [slice(first, min(first + side, size)) for first in range(0, size, side)]
    if not at_every_corner:
        for span in spans:  # the tiles below the diagonal are never read
            ones[:, span, span] = xp.triu(ones[:, span, span])

    def of_tile(tile: tuple[slice, slice]) -> tuple[Array, Array]:
        first, last = tile
        between = slice(0, size) if at_every_corner else slice(first.start, last.stop)
        left, right = ones[:, first, between], ones[:, between, last]
        paths = xp.astype(left, xp.float32, copy=False) @ xp.astype(right, xp.float32, copy=False)
        paths *= ones[:, first, last]
        return xp.sum(paths, axis=2, dtype=wide), xp.sum(paths, axis=1, dtype=wide)

    upper = [(first, last) for at, first in enumerate(spans) for last in spans[at:]]
    total = backend.full((count, size), 0.0)
    for (first, last), (by_row, by_column) in zip(upper, backend.workers.map(of_tile, upper)):
        total[:, first] += xp.astype(by_row, xp.float64)
        if at_every_corner and first != last:
            total[:, last] += xp.astype(by_column, xp.float64)
    return total / 2 if at_every_corner else total
