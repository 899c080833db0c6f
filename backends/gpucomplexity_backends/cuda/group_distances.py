"""Sums of distances for each group of rows, on the GPU.

A thread holds one row and measures it against eight at a time, which all threads of a warp read together.
A short table cannot fill the card that way, so the other rows are also divided into parts. Each part has
sums of its own: there are no atomics, and a result repeats exactly.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import f64, i32, sqrt, thread, threads, unfused
from ..compiled.group_distances import both_means, cells_of, put_all_means
from ..protocol import Array

if TYPE_CHECKING:
    from . import CupyBackend

BUSY = 1 << 18
"""Threads that fill the largest cards."""
SHORTEST_PART = 32
FLOAT64_COST = 16
"""The work of a float64 term: a T4 does them 32 times more slowly than float32 ones."""


def group_distances(backend: CupyBackend, points: Array, groupings: Array) -> tuple[Array, Array]:
    xp, (n, d), cells = backend.xp, points.shape, cells_of(backend, points, groupings)
    count = len(cells.sizes)
    work = FLOAT64_COST * n * (d + 8)
    parts = max(1, min(BUSY // min(n, max(32, backend.launch_work // work)), n // max(SHORTEST_PART, count)))
    columns = xp.zeros((d, n + 8))
    columns[:, :n] = cells.points.T
    out = xp.empty((2, *groupings.shape))
    for low, high in backend.strips(n, work, 8 * count * parts, multiple=32):
        sums = xp.zeros((parts, count, high - low))
        backend.launch(_sum_parts, parts * sums.shape[2], columns, cells.groups, cells.ends, low, -(-n // parts), sums)
        put_all_means(backend, cells, sums.sum(axis=0), low, out)
    return both_means(backend, out)


def _sum_parts(
    first: int, stop: int, columns: Array, groups: Array, ends: Array, low: int, length: int, sums: Array
) -> None:
    """An item is one row against one part, which has `length` rows."""
    slots, zero = i32(sums.shape[2]), f64(0)
    for item in range(first + thread(), stop, threads()):
        part = item // slots
        slot, end, cell = item - part * slots, min((part + 1) * length, i32(ends.shape[0])), zero
        for j in range(part * length, end, 8):
            a0, a1, a2, a3, b0, b1, b2, b3 = zero, zero, zero, zero, zero, zero, zero, zero
            for f in range(i32(columns.shape[0])):
                z = columns[f, low + slot]
                a0, a1, a2, a3 = _add_squares(a0, a1, a2, a3, z, columns, f, j)
                b0, b1, b2, b3 = _add_squares(b0, b1, b2, b3, z, columns, f, j + 4)
            for row in range(j, min(j + 8, end)):
                cell += sqrt(a0)
                a0, a1, a2, a3, b0, b1, b2 = a1, a2, a3, b0, b1, b2, b3
                if ends[row] > 0 or row == end - 1:
                    for grouping in range(i32(groups.shape[1])):
                        sums[part, groups[row, grouping], slot] += cell
                    cell = zero


def _add_squares(s0: float, s1: float, s2: float, s3: float, z: float, columns: Array, f: int, j: int) -> tuple:
    t0, t1, t2, t3 = z - columns[f, j], z - columns[f, j + 1], z - columns[f, j + 2], z - columns[f, j + 3]
    return s0 + unfused(t0, t0), s1 + unfused(t1, t1), s2 + unfused(t2, t2), s3 + unfused(t3, t3)
