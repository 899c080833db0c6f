"""How far each row reaches: to its k-th nearest row, or to a fixed length."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .arrays import tiles, to_host, transposed
from .protocol import Array, Backend, Norm

NO_TIE = 1 << 16
"""Above every i xor j. Row numbers here fit 15 bits."""
MOST_BINS, WIDEST_RANGE = 1024, 1 << 55
"""A histogram covers at most the top eight octaves of its values, so that a zero does not stretch it."""


class Reach(NamedTuple):
    """Row i reaches j if (distance, i xor j) is at most (distance[i], key[i]). Both are (batch, rows).

    The key is NO_TIE where the distance alone decides.
    """

    distance: Array
    key: Array


def fixed_reach(backend: Backend, shape: tuple[int, int], within: Callable[[Array], Array]) -> Reach:
    """The greatest (batch,) distances that `within` accepts, by bisection on their bits."""
    bits = np.zeros(shape[0], np.int64)
    with np.errstate(over="ignore", invalid="ignore"):
        for place in range(62, -1, -1):
            trial = bits | 1 << place
            bits = np.where(to_host(within(backend.asarray(trial.view(np.float64)))), trial, bits)
    distance = backend.xp.broadcast_to(backend.asarray(bits.view(np.float64))[:, None], shape)
    return Reach(distance, backend.full(shape, NO_TIE, backend.xp.int32))


def nearest_reach(backend: Backend, points: Array, norm: Norm, k: int) -> Reach:
    """As far as each row's k-th nearest other row. Under the tie rule the row itself always comes first."""
    xp, (batch, n, _) = backend.xp, points.shape
    columns, select = transposed(xp, points), _by_histograms if backend.name == "numpy" else _by_partition
    parts = backend.workers.map(
        lambda tile: select(backend, backend.distances(points[:, tile, :], columns, norm), tile, k),
        list(tiles(backend, n, 8 * batch * n)),
    )
    return Reach(*(xp.concat(part, axis=1) for part in zip(*parts)))


def _by_partition(backend: Backend, found: Array, tile: slice, k: int) -> Reach:
    xp, n = backend.xp, found.shape[2]

    def split(values: Array) -> Array:
        """Each line with its k-th value in place and the greater ones after it."""
        return np.partition(values, k, axis=2) if xp is np else xp.sort(values, axis=2, stable=False)

    ranked = split(found)
    last = xp.asarray(ranked[:, :, k], copy=True)
    key = backend.full(last.shape, NO_TIE, xp.int32)
    if k + 1 < n and bool(xp.any(tied := xp.min(ranked[:, :, k + 1 :], axis=2) == last)):
        ids = xp.astype(backend.arange(n), xp.int32)
        side = xp.astype(found > last[:, :, None], xp.int32) - xp.astype(found < last[:, :, None], xp.int32)
        key = xp.where(tied, split(side * NO_TIE + (ids[tile, None] ^ ids))[:, :, k], key)
    return Reach(last, key)


def _by_histograms(backend: Any, found: Array, tile: slice, k: int) -> Reach:
    """NumPy's partition takes ten nanoseconds a value on some AVX-512 processors, and ties need two of them."""
    batch, m, n = found.shape
    last, key = np.empty((batch, m), np.int64), np.empty((batch, m), np.int32)
    scratch = np.empty(n, np.int64), np.empty(MOST_BINS, np.int32)
    backend.launch(_select, batch * m, found.view(np.int64), tile.start, k, *scratch, last, key)
    return Reach(last.view(np.float64), key)


def _select(
    first: int, stop: int, bits: Array, top: int, k: int, spare: Array, bins: Array, last: Array, key: Array
) -> None:
    """Non-negative floats order as their bits do."""
    for item in range(first, stop):
        b, row = divmod(item, bits.shape[1])
        line = bits[b, row]
        value, rank, equals = _ranked(line, len(line), k, spare, bins)
        last[b, row], key[b, row] = value, NO_TIE
        if rank + 1 < equals:
            count = 0
            for j in range(len(line)):
                spare[count] = (top + row) ^ j
                count += line[j] == value
            key[b, row] = _ranked(spare, count, rank, spare, bins)[0]


def _ranked(values: Array, count: int, rank: int, spare: Array, bins: Array) -> tuple[int, int, int]:
    """The value of this rank, its rank among its equals, and their number. Each round keeps one bin's values."""
    while True:
        low = high = values[0]
        for j in range(count):
            low, high = min(low, values[j]), max(high, values[j])
        if low == high:
            return low, rank, count
        low, shift, used = max(low, high - WIDEST_RANGE), 0, min(count, MOST_BINS)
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
