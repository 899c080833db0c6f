"""The k-th nearest row on the CPU, by bucket selection (radix select) on the bits of the distances."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..protocol import NO_TIE, Array, KthDistance

if TYPE_CHECKING:
    from . import NumbaBackend

MAX_BINS, WIDEST_RANGE = 1024, 1 << 55
"""A histogram covers at most the top eight octaves of its values, so that a zero does not stretch it."""


def kth_nearest(backend: NumbaBackend, found: Array, tile: slice, k: int) -> KthDistance:
    """`Backend.kth_nearest`. NumPy's partition takes 10 ns a value on some AVX-512 CPUs, and ties would need two."""
    batch, m, n = found.shape
    last, key = np.empty((batch, m), np.int64), np.empty((batch, m), np.int32)
    scratch = np.empty(n, np.int64), np.empty(MAX_BINS, np.int32)
    backend.launch(_select, batch * m, found.view(np.int64), tile.start, k, *scratch, last, key)
    return KthDistance(last.view(np.float64), key)


def _select(
    first: int, stop: int, bits: Array, top: int, k: int, spare: Array, bins: Array, last: Array, key: Array
) -> None:
    """An item is one row's k-th distance, and its key if that ties. Non-negative floats order as their bits do."""
    for item in range(first, stop):
        b, row = divmod(item, bits.shape[1])
        distances = bits[b, row]
        value, rank, equals = _ranked(distances, len(distances), k, spare, bins)
        last[b, row], key[b, row] = value, NO_TIE
        if rank + 1 < equals:
            count = 0
            for j in range(len(distances)):
                spare[count] = (top + row) ^ j
                count += distances[j] == value
            key[b, row] = _ranked(spare, count, rank, spare, bins)[0]


def _ranked(values: Array, count: int, rank: int, spare: Array, bins: Array) -> tuple[int, int, int]:
    """The value of this rank, its rank among its equals, and their number. Each round keeps one bin's values."""
    while True:
        low = high = values[0]
        for j in range(count):
            low, high = min(low, values[j]), max(high, values[j])
        if low == high:
            return low, rank, count
        low, shift, used = max(low, high - WIDEST_RANGE), 0, min(count, MAX_BINS)
        for step in (32, 16, 8, 4, 2, 1):
            shift += step * ((high - low) >> (shift + step - 1) >= used)
        for at in range(used):
            bins[at] = 0
        for j in range(count):
            bins[np.uint64(max(values[j] - low, 0) >> shift)] += 1
        at = 0
        while bins[at] <= rank:
            rank, at = rank - bins[at], at + 1
        least = low + (at << shift) if at else 0
        beyond, kept = low + ((at + 1) << shift), 0
        for j in range(count):
            spare[np.uint64(kept)] = value = values[j]
            kept += (least <= value) & (value < beyond)
        values, count = spare, kept
