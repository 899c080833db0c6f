"""Greedy covers by balls, in rounds that take many balls at once.

A round takes every ball whose choice no other can change, so the cover is the one that taking balls one at
a time gives. Whatever is covered leaves the lists, and no list of a ball's rows is ever held.
"""

from __future__ import annotations

from ..algorithms.radius_counts import UniqueLabelledPoints, centres, chosen
from ..protocol import PADDING_LABEL, Array, Backend, Balls

MIN_FIELD, FIELD_SHARE = 512, 8
"""Only the best eighth of many balls contend in a round. The others seldom win, and would triple the time."""


def greedy_cover(
    backend: Backend, unique: UniqueLabelledPoints, balls: Balls, rank: Array, sizes: Array | None
) -> Array:
    taken = _by_gain(unique, balls, rank) if sizes is None else _by_size(unique, balls, rank, sizes)
    return backend.take_rows(taken, rank) > 0


def weights_of(unique: UniqueLabelledPoints) -> Array:
    """One sum of these carries both a ball's rows, in units of n + 1, and its points. With n <= 2 ** 26 it is exact."""
    return unique.weights * (unique.of_row.shape[1] + 1) + 1


def _by_gain(unique: UniqueLabelledPoints, live: Balls, rank: Array) -> Array:
    """Gains only fall, so a ball that is the best of all those that hold any of its rows will be taken as it is."""
    backend, xp, radius_reduce = unique.backend, unique.xp, unique.neighbour_index.radius_reduce
    n, weight, taken = unique.of_row.shape[1], weights_of(unique), xp.zeros_like(unique.of_row)
    held = xp.maximum(radius_reduce(live, unique.points, weight), weight)
    while bool(xp.any(real := live.labels < PADDING_LABEL)):
        whole = xp.astype(held, xp.int64)
        size, key = whole % (n + 1), xp.astype(whole // (n + 1) * n + rank, xp.float64)
        field = real & (key >= _cut(backend, key, real & (size > 1)))
        rivals, keys = chosen(backend, field & (size > 1), live, key)
        best = radius_reduce(centres(xp, live), rivals, keys, greatest=True)
        owner = xp.where(real, xp.astype(xp.maximum(best, key), xp.int64) % n, n)
        wins = field & (backend.take_rows(backend.bincount(owner, n), rank) == size)
        taken = taken + backend.bincount(xp.where(wins, rank, n), n)
        covered = backend.take_rows(taken, owner % n) > 0
        gone = chosen(backend, covered, centres(xp, live), weight)
        live, rank, weight, held = chosen(backend, ~covered, live, rank, weight, held)
        held = held - radius_reduce(live, *gone)
    return taken


def _by_size(unique: UniqueLabelledPoints, live: Balls, rank: Array, sizes: Array) -> Array:
    """A ball is taken once no better one that is still in play holds its centre."""
    backend, xp, radius_reduce = unique.backend, unique.xp, unique.neighbour_index.radius_reduce
    n, taken = unique.of_row.shape[1], xp.zeros_like(unique.of_row)
    key = sizes * n + xp.astype(rank, xp.float64)
    while bool(xp.any(real := live.labels < PADDING_LABEL)):
        field, their_rank, their_key = chosen(backend, key >= _cut(backend, key, real), live, rank, key)
        best = radius_reduce(centres(xp, field), field, their_key, greatest=True)
        wins = (field.labels < PADDING_LABEL) & (best <= their_key)
        taken = taken + backend.bincount(xp.where(wins, their_rank, n), n)
        winners, their_key = chosen(backend, wins, field, their_key)
        free = radius_reduce(centres(xp, live), winners, their_key, greatest=True) <= key
        live, rank, key = chosen(backend, free & (backend.take_rows(taken, rank) == 0), live, rank, key)
    return taken


def _cut(backend: Backend, key: Array, counted: Array) -> Array | float:
    """The least key that contends in this round. It changes the number of rounds, and never the cover."""
    xp, width = backend.xp, key.shape[1]
    if width <= MIN_FIELD:
        return 0.0
    place = width - max(MIN_FIELD, width // FIELD_SHARE)
    return xp.sort(xp.where(counted, key, 0.0), axis=1, stable=False)[:, place : place + 1]
