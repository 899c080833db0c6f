"""Triangle counts on the CPU, by the edge iterator on bit sets: an edge's triangles are its ends' common neighbours."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..protocol import Array
from .simd import count_lanes, first_lane

if TYPE_CHECKING:
    from . import NumbaBackend


def count_triangles(backend: NumbaBackend, joined: Array, at_every_corner: bool) -> Array:
    count, size, _ = joined.shape
    bits, out = np.zeros((count, size, -(-size // 64) * 8), np.uint8), np.empty((count, size))
    bits[:, :, : -(-size // 8)] = np.packbits(joined, axis=2, bitorder="little")
    cost = 20 + size * (1 + size / 1000)
    backend.launch(_count_triangles, count * size, bits.view("<i8"), at_every_corner, out, cost=cost)
    return out


def _count_triangles(first: int, stop: int, bits: Array, at_every_corner: bool, out: Array) -> None:
    """Row i's triangles are its pairs of joined neighbours j < k; for the first corner, those with i < j."""
    for item in range(first, stop):
        b, i = divmod(item, bits.shape[1])
        mine, total, start = bits[b, i], 0, 0 if at_every_corner else i
        for word in range(start >> 6, len(mine)):
            left, later = mine[word] & -1 << max(start - 64 * word, 0), mine[word + 1 :]
            while left:
                theirs, left = bits[b, 64 * word + first_lane(left), word:], left & (left - 1)
                total += count_lanes(left & theirs[0])
                for at in range(len(later)):
                    total += count_lanes(later[at] & theirs[at + 1])
        out[b, i] = total
