"""The spanning tree of few rows, by Prim's algorithm in float64. It meets each pair once and needs no set-up."""

from __future__ import annotations

import numpy as np

from ..compiled.float32_filter import caps_of
from ..compiled.ties import NO_KEY, pair_key
from ..protocol import Array, Edges
from .jit import compiled
from .neighbour_index import CpuIndex
from .simd import absolute, at_most, blend, first_lane, least_lane, lesser, load, load_one, splat, store

STEP = 16
"""Rows in the two vectors that are worked on together."""


class PrimIndex(CpuIndex):
    """A neighbour index whose spanning tree comes from Prim's algorithm."""

    def spanning_tree(self) -> Edges:
        points = np.ascontiguousarray(self.rows.points)
        batch, n, d = points.shape
        tree = Edges(np.empty((batch, n - 1), np.int64), np.empty((batch, n - 1), np.int64), np.empty((batch, n - 1)))
        norm = caps_of(self.backend, points, self.norm), self.norm.power, self.norm.caps is not None

        def run(first: int, stop: int) -> None:
            width = n + -n % STEP
            scratch = np.zeros((d, width)), np.empty(width), np.empty(width, np.int64), np.empty(width, np.int64)
            compiled(prim)(first, stop, points, *norm, *scratch, *tree)

        self.backend.split(run, batch, cost=n * (60 + n * (d + 3) / 16))
        return tree


def prim(
    first: int, stop: int, points: Array, caps: Array, power: int, capped: bool,
    columns: Array, best: Array, rows: Array, parent: Array, u: Array, v: Array, length: Array,
) -> None:  # fmt: skip
    """An item is one subset's tree. Rows still outside it stand at the front of `columns`, `best`, `rows`, `parent`."""
    _, n, d = points.shape
    for b in range(first, stop):
        for i in range(len(best)):
            best[i], rows[i], parent[i] = np.inf, i, 0
            for f in range(d if i < n else 0):
                columns[f, i] = points[b, i, f]
        at = 0
        for left in range(n - 1, 0, -1):
            newest = rows[at]
            best[at], rows[at], parent[at] = best[left], rows[left], parent[left]
            for f in range(d):
                columns[f, at] = columns[f, left]
            if power == 2 and not capped:  # constants let the compiler take the branches out of the loop
                least = _relax(points[b, newest], newest, caps[b], 2, False, columns, best, rows, parent, left)
            else:
                least = _relax(points[b, newest], newest, caps[b], power, capped, columns, best, rows, parent, left)
            at = _winner(least, best, rows, parent, left)
            u[b, left - 1], v[b, left - 1], length[b, left - 1] = rows[at], parent[at], least


def _relax(
    point: Array, newest: int, caps: Array, power: int, capped: bool,
    columns: Array, best: Array, rows: Array, parent: Array, left: int,
) -> float:  # fmt: skip
    """Offer each row its edge to the newest one. Returns the shortest edge into the tree."""
    least = splat(np.inf)
    for i in range(0, left, STEP):
        low = high = splat(0.0)
        for f in range(len(point)):
            value, at = load_one(point, f), f * columns.shape[1] + i
            p, q = value - load(columns, at), value - load(columns, at + 8)
            if capped:
                p, q = lesser(absolute(p), load_one(caps, f)), lesser(absolute(q), load_one(caps, f))
            low, high = (low + p * p, high + q * q) if power == 2 else (low + absolute(p), high + absolute(q))
        inside = (1 << min(left - i, STEP)) - 1
        least = lesser(least, _offer(low, inside, newest, best, rows, parent, i))
        least = lesser(least, _offer(high, inside >> 8, newest, best, rows, parent, i + 8))
    return least_lane(least)


def _offer(found: Array, inside: int, newest: int, best: Array, rows: Array, parent: Array, i: int) -> Array:
    """Give 8 rows the edge to the newest one where it beats their best, by the tie rule too. Returns their lengths."""
    old = load(best, i)
    kept = at_most(old, found)
    ties = kept & at_most(found, old) & inside
    while ties:
        lane = first_lane(ties)
        kept ^= ((rows[i + lane] ^ newest) < (rows[i + lane] ^ parent[i + lane])) << lane
        ties &= ties - 1
    store(parent, i, blend(kept, load(parent, i), splat(newest)))
    lowered = blend(inside, lesser(old, found), splat(np.inf))
    store(best, i, lowered)
    return lowered


def _winner(least: float, best: Array, rows: Array, parent: Array, left: int) -> int:
    """The place of the row whose edge has the `least` length and, among equals, the least key."""
    winner, winning_key = 0, NO_KEY
    for i in range(0, left, STEP):
        tied = at_most(load(best, i), splat(least)) | at_most(load(best, i + 8), splat(least)) << 8
        while tied:
            at = i + first_lane(tied)
            if pair_key(rows[at], parent[at]) < winning_key:
                winner, winning_key = at, pair_key(rows[at], parent[at])
            tied &= tied - 1
    return winner
