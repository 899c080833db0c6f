"""What the kernels for sums of distances share.

A *cell* is the rows that all groupings keep together. With the rows sorted into cells, a kernel adds up
one cell's distances in a register and only then adds the total to that cell's group in each grouping.
Many groupings therefore cost hardly more than one. The groups of all groupings are numbered in one run.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import to_host
from ..protocol import Array, Backend
from .dialect import FAR, f64, i32, thread, threads

if TYPE_CHECKING:
    from . import CompiledBackend


class Cells(NamedTuple):
    """Rows sorted into cells, and their groups."""

    points: Array
    """Sorted by cell, as are the rows of all else."""
    groups: Array
    """(rows, groupings)."""
    ends: Array
    """(rows,): 1 for the last row of a cell."""
    firsts: Array
    """(groupings + 1,): where each grouping's groups begin."""
    sizes: Array
    order: Array
    """Where each row stood before."""


def cells_of(backend: Backend, points: Array, groupings: Array) -> Cells:
    labels = to_host(groupings)
    firsts, order = np.append(0, np.cumsum(labels.max(axis=1) + 1)), np.lexsort(labels)
    groups = np.ascontiguousarray(labels.T[order] + firsts[:-1])
    ends = np.append((groups[1:] != groups[:-1]).any(axis=1), True)
    whole = (backend.asarray(array.astype(i32)) for array in (groups, ends, firsts, np.bincount(groups.ravel()), order))
    return Cells(backend.xp.ascontiguousarray(points[backend.asarray(order)]), *whole)


def put_means(
    sums: Array, slot: int, groups: Array, firsts: Array, sizes: Array, order: Array, row: int, out: Array
) -> None:
    """Turn a row's column of (groups, slots) `sums` into its two means in (2, groupings, rows) `out`."""
    for at in range(groups.shape[1]):
        mine, least = groups[row, at], FAR
        for group in range(firsts[at], firsts[at + 1]):
            if group != mine and sums[group, slot] < least * f64(sizes[group]):
                least = sums[group, slot] / f64(sizes[group])
        out[0, at, order[row]] = sums[mine, slot] / f64(max(sizes[mine] - 1, 1))
        out[1, at, order[row]] = least


def put_all_means(backend: CompiledBackend, cells: Cells, sums: Array, low: int, out: Array) -> None:
    """`put_means` for the rows from `low` on, which have a slot each."""
    layout = cells.groups, cells.firsts, cells.sizes, cells.order
    backend.launch(_put_all_means, sums.shape[1], sums, *layout, low, out, cost=len(sums))


def _put_all_means(
    first: int, stop: int, sums: Array, groups: Array, firsts: Array, sizes: Array, order: Array, low: int, out: Array
) -> None:
    for slot in range(first + thread(), stop, threads()):
        put_means(sums, slot, groups, firsts, sizes, order, low + slot, out)


def both_means(backend: Backend, out: Array) -> tuple[Array, Array]:
    return out[0], backend.xp.where(out[1] == FAR, np.inf, out[1])
