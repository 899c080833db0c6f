"""Greedy covers by balls, in rounds that take many balls at once.

A round takes every ball whose turn nothing else can change, so the cover is the one that taking balls one at
a time gives. Whatever is covered leaves the lists, and no list of a ball's rows is ever held.

Both covers take (batch, rows) radii, equal for copies, and return which rows are centres. A ball of radius 0
covers its centre alone, without the copies. Ties go to the row whose first copy is first in canonical order.
"""

from __future__ import annotations

from ..arrays import take_rows
from ..protocol import PADDING_LABEL, Array
from .radius_counts import UniqueLabelledPoints, centres, chosen

MIN_FIELD, FIELD_SHARE = 512, 8
"""Only the best eighth of many balls contend in a round. The others seldom win, and would triple the time."""


def cover_by_gain(unique: UniqueLabelledPoints, radius: Array, ties: Array | None = None) -> Array:
    """Again and again, take the uncovered row whose ball holds the most uncovered rows.

    Gains only fall, so a ball that is the best of all those that hold any of its rows will be taken as it is.
    Among equal gains the least of `ties` wins, before the order of rows counts. It should take few values:
    balls whose `ties` rise along a line are taken one in a round.
    """
    backend, xp, radius_reduce = unique.backend, unique.xp, unique.neighbour_index.radius_reduce
    live, (_, n) = unique.balls(radius), radius.shape
    rank = ranks = _ranks(unique, ties)
    # One sum carries both a ball's rows, in units of n + 1, and its spots. Rows are at most 2 ** 26, so it is exact.
    weight = unique.weights * (n + 1) + 1
    held = xp.maximum(radius_reduce(live, unique.points, weight), weight)
    taken = backend.full(radius.shape, 0, xp.int64)
    while bool(xp.any(real := live.labels < PADDING_LABEL)):
        whole = xp.astype(held, xp.int64)
        size, key = whole % (n + 1), xp.astype(whole // (n + 1) * n + rank, xp.float64)
        field = real & (key >= _cut(unique, key, real & (size > 1)))
        rivals, keys = chosen(backend, field & (size > 1), live, key)
        best = radius_reduce(centres(xp, live), rivals, keys, greatest=True)
        owner = xp.where(real, xp.astype(xp.maximum(best, key), xp.int64) % n, n)
        wins = field & (take_rows(backend, backend.bincount(owner, n), rank) == size)
        taken = taken + backend.bincount(xp.where(wins, rank, n), n)
        covered = take_rows(backend, taken, owner % n) > 0
        gone = chosen(backend, covered, centres(xp, live), weight)
        live, rank, weight, held = chosen(backend, ~covered, live, rank, weight, held)
        held = held - radius_reduce(live, *gone)
    return _centres_of(unique, radius, take_rows(backend, taken, ranks))


def cover_by_size(unique: UniqueLabelledPoints, radius: Array, sizes: Array) -> Array:
    """Visit the rows by falling `sizes`, and take each that is in no ball taken before."""
    backend, xp, radius_reduce = unique.backend, unique.xp, unique.neighbour_index.radius_reduce
    live, (_, n) = unique.balls(radius), radius.shape
    rank = ranks = _ranks(unique, None)
    key = unique.at_unique(sizes) * n + xp.astype(rank, xp.float64)
    taken = backend.full(radius.shape, 0, xp.int64)
    while bool(xp.any(real := live.labels < PADDING_LABEL)):
        field, their_rank, their_key = chosen(backend, key >= _cut(unique, key, real), live, rank, key)
        wins = (field.labels < PADDING_LABEL) & (
            radius_reduce(centres(xp, field), field, their_key, greatest=True) <= their_key
        )
        taken = taken + backend.bincount(xp.where(wins, their_rank, n), n)
        winners, their_key = chosen(backend, wins, field, their_key)
        free = radius_reduce(centres(xp, live), winners, their_key, greatest=True) <= key
        live, rank, key = chosen(backend, free & (take_rows(backend, taken, rank) == 0), live, rank, key)
    return _centres_of(unique, radius, take_rows(backend, taken, ranks))


def _cut(unique: UniqueLabelledPoints, key: Array, counted: Array) -> Array | float:
    """The least key that contends in this round. It changes the number of rounds, and never the cover."""
    xp, width = unique.xp, key.shape[1]
    if width <= MIN_FIELD:
        return 0.0
    place = width - max(MIN_FIELD, width // FIELD_SHARE)
    return xp.sort(xp.where(counted, key, 0.0), axis=1, stable=False)[:, place : place + 1]


def _ranks(unique: UniqueLabelledPoints, ties: Array | None) -> Array:
    """For each spot a different number below the number of rows. The higher wins a tie."""
    xp, last = unique.xp, unique.of_row.shape[1] - 1
    if ties is None:
        return last - unique.points.rows
    return last - unique.at_unique(xp.argsort(xp.argsort(ties, axis=1, stable=True), axis=1, stable=False))


def _centres_of(unique: UniqueLabelledPoints, radius: Array, taken: Array) -> Array:
    first_copy = unique.at_rows(unique.points.rows) == unique.backend.arange(radius.shape[1])
    return (unique.at_rows(taken) > 0) & (first_copy | (radius == 0))
