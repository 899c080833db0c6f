"""The components of a cut tree on the CPU, by peeling its leaves. Unlike union-find, that takes few branches."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..compiled.dialect import u32
from ..protocol import Array, Edges
from .jit import compiled

if TYPE_CHECKING:
    from . import NumbaBackend

DEGREE, NEIGHBOURS = range(2)
"""Of a row: how many edges it has left, and the xor of their other ends, which for a leaf is its parent."""


def tree_components(backend: NumbaBackend, tree: Edges, keep: Array) -> Array:
    """`NeighbourIndex.components`. The row that stands for a component is the last to be left of it."""
    batch, n = len(keep), keep.shape[1] + 1
    roots, edges = np.empty((batch, n), np.int64), tuple(map(np.ascontiguousarray, (tree.u, tree.v, keep)))

    def run(first: int, stop: int) -> None:
        compiled(_peel)(first, stop, *edges, np.empty((n, 2), u32), np.empty(n + 1, u32), roots)

    backend.split(run, batch, cost=8 * n)
    return roots


def _peel(first: int, stop: int, u: Array, v: Array, keep: Array, rows: Array, leaves: Array, roots: Array) -> None:
    for b in range(first, stop):
        for row in range(len(rows)):
            rows[row, DEGREE], rows[row, NEIGHBOURS], roots[b, row] = 0, 0, row
        for edge in range(keep.shape[1]):
            for end, other in (u32(u[b, edge]), u32(v[b, edge])), (u32(v[b, edge]), u32(u[b, edge])):
                rows[end, DEGREE] += keep[b, edge]
                rows[end, NEIGHBOURS] ^= other * keep[b, edge]
        done = listed = u32(0)
        for row in range(len(rows)):
            leaves[listed], listed = row, u32(listed + (rows[row, DEGREE] == 1))
        while done < listed:
            leaf, done = leaves[done], u32(done + 1)
            if rows[leaf, DEGREE]:
                parent = rows[leaf, NEIGHBOURS]
                rows[parent, DEGREE] -= 1
                rows[parent, NEIGHBOURS] ^= leaf
                leaves[listed], listed = parent, u32(listed + (rows[parent, DEGREE] == 1))
        for leaf in leaves[:listed][::-1]:
            if rows[leaf, DEGREE]:
                roots[b, leaf] = roots[b, rows[leaf, NEIGHBOURS]]
