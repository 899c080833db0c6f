"""Lexicographic order of rows on the GPU, by a merge sort in which each row finds its place by binary search.

Rows travel with their first feature, and only a tie in that reads the others.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from cupyx import jit

from ..compiled.dialect import f64, i32, thread, threads
from ..protocol import Array
from .intrinsics import block, block_thread, max_registers

if TYPE_CHECKING:
    from . import CupyBackend

WAYS = 4
"""Sorted runs that one pass merges."""
TILE = WAYS**5
"""Rows that one block sorts in shared memory."""


def sort_rows(backend: CupyBackend, points: Array, labels: Array) -> tuple[Array, Array]:
    xp, (batch, n, _) = backend.xp, points.shape
    table = xp.ascontiguousarray(points), xp.asarray(labels, dtype=xp.int64)
    now, spare = ((xp.empty(batch * n), xp.empty(batch * n, dtype=i32)) for _ in range(2))
    backend.launch_blocks(_sort_tiles, batch * -(-n // TILE), min(TILE, n + -n % 32), *table, *now)
    size = TILE
    while size < n:
        backend.launch(_merge_runs, batch * n, *table, size, *now, *spare)
        now, spare, size = spare, now, size * WAYS
    order, is_first = xp.empty((batch, n), dtype=xp.int64), xp.empty((batch, n), dtype=xp.bool)
    backend.launch(_mark_first, batch * n, table[0], *now, order, is_first)
    return order, is_first


def _first_difference(points: Array, b: int, i: int, j: int) -> int:
    f = 1
    while f < points.shape[2] and points[b, i, f] == points[b, j, f]:
        f += 1
    return f


def _precedes(points: Array, labels: Array, b: int, i: int, j: int) -> bool:
    """Of two rows with the same first feature."""
    f = _first_difference(points, b, i, j)
    if f < points.shape[2]:
        return points[b, i, f] < points[b, j, f]
    return labels[b, i] < labels[b, j] or (labels[b, i] == labels[b, j] and i < j)


def _merged_place(
    points: Array, labels: Array, b: int, keys: Array, rows: Array, start: int, count: int, size: int, at: int
) -> int:
    """Where entry `at` of the `count` from `start` goes when its run of `size` is merged with its neighbours."""
    key, row, group = keys[start + at], rows[start + at], at & -(WAYS * size)
    place = group + (at & (size - 1))
    for run in range(group, min(group + WAYS * size, count), size):
        low, high = run, run if run == at & -size else min(run + size, count)
        while low < high:
            middle = (low + high) >> 1
            theirs = keys[start + middle]
            if theirs < key or (theirs == key and _precedes(points, labels, b, rows[start + middle], row)):
                low = middle + 1
            else:
                high = middle
        place += low - run
    return start + place


def _sort_tiles(points: Array, labels: Array, keys: Array, rows: Array) -> None:
    max_registers(64)
    tile_keys, tile_rows = jit.shared_memory(f64, TILE), jit.shared_memory(i32, TILE)
    t, n = block_thread(), i32(points.shape[1])
    b = block() // ((n + TILE - 1) // TILE)
    start = (block() - b * ((n + TILE - 1) // TILE)) * TILE
    count, row, place, size = min(n - start, TILE), min(start + t, n - 1), t + 0, 1
    key = points[b, row, 0]
    while size < count:
        jit.syncthreads()
        tile_keys[place], tile_rows[place] = key, row
        jit.syncthreads()
        if t < count:
            key, row = tile_keys[t], tile_rows[t]
            place = _merged_place(points, labels, b, tile_keys, tile_rows, 0, count, size, t)
        size *= WAYS
    if t < count:
        keys[b * n + start + place], rows[b * n + start + place] = key, row


def _merge_runs(
    first: int, stop: int, points: Array, labels: Array, size: int, keys: Array, rows: Array,
    merged_keys: Array, merged_rows: Array,
) -> None:  # fmt: skip
    n = i32(points.shape[1])
    for item in range(first + thread(), stop, threads()):
        b = item // n
        place = _merged_place(points, labels, b, keys, rows, b * n, n, size, item - b * n)
        merged_keys[place], merged_rows[place] = keys[item], rows[item]


def _mark_first(first: int, stop: int, points: Array, keys: Array, rows: Array, order: Array, is_first: Array) -> None:
    n = i32(points.shape[1])
    for item in range(first + thread(), stop, threads()):
        b = item // n
        differs = item == b * n or keys[item - 1] != keys[item]
        differs = differs or _first_difference(points, b, rows[item - 1], rows[item]) < points.shape[2]
        order[b, item - b * n], is_first[b, item - b * n] = rows[item], differs
