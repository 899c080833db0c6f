"""Greedy covers by balls, in rounds that take many balls at once.

A round takes every ball whose turn nothing else can change, so the cover is the one that taking balls one at
a time gives. Whatever is covered leaves the lists, and no list of a ball's rows is ever held.

Both covers take (batch, rows) radii, equal for copies, and return which rows are centres. A ball of radius 0
covers its centre alone, without the copies. Ties go to the row whose first copy is first in canonical order.
"""

from __future__ import annotations

from .arrays import take_rows
from .balls import Spots, centres, chosen
from .protocol import PADDING, Array

LEAST_FIELD, FIELD_SHARE = 512, 8
"""Only the best eighth of many balls contend in a round. The others seldom win, and would triple the time."""


def cover_by_gain(spots: Spots, radius: Array, ties: Array | None = None) -> Array:
    """Again and again, take the uncovered row whose ball holds the most uncovered rows.

    Gains only fall, so a ball that is the best of all those that hold any of its rows will be taken as it is.
    Among equal gains the least of `ties` wins, before the order of rows counts. It should take few values:
    balls whose `ties` rise along a line are taken one in a round.
    """
    backend, xp, meeting = spots.backend, spots.xp, spots.cloud.meeting
    live, (_, n) = spots.balls(radius), radius.shape
    rank = ranks = _ranks(spots, ties)
    # One sum carries both a ball's rows, in units of n + 1, and its spots. Rows are at most 2 ** 26, so it is exact.
    weight = spots.weights * (n + 1) + 1
    held = xp.maximum(meeting(live, spots.points, weight), weight)
    taken = backend.full(radius.shape, 0, xp.int64)
    while bool(xp.any(real := live.labels < PADDING)):
        whole = xp.astype(held, xp.int64)
        size, key = whole % (n + 1), xp.astype(whole // (n + 1) * n + rank, xp.float64)
        field = real & (key >= _cut(spots, key, real & (size > 1)))
        rivals, keys = chosen(backend, field & (size > 1), live, key)
        best = meeting(centres(xp, live), rivals, keys, greatest=True)
        owner = xp.where(real, xp.astype(xp.maximum(best, key), xp.int64) % n, n)
        wins = field & (take_rows(backend, backend.tally(owner, n), rank) == size)
        taken = taken + backend.tally(xp.where(wins, rank, n), n)
        covered = take_rows(backend, taken, owner % n) > 0
        gone = chosen(backend, covered, centres(xp, live), weight)
        live, rank, weight, held = chosen(backend, ~covered, live, rank, weight, held)
        held = held - meeting(live, *gone)
    return _centres_of(spots, radius, take_rows(backend, taken, ranks))


def cover_by_size(spots: Spots, radius: Array, sizes: Array) -> Array:
    """Visit the rows by falling `sizes`, and take each that is in no ball taken before."""
    backend, xp, meeting = spots.backend, spots.xp, spots.cloud.meeting
    live, (_, n) = spots.balls(radius), radius.shape
    rank = ranks = _ranks(spots, None)
    key = spots.at_spots(sizes) * n + xp.astype(rank, xp.float64)
    taken = backend.full(radius.shape, 0, xp.int64)
    while bool(xp.any(real := live.labels < PADDING)):
        field, their_rank, their_key = chosen(backend, key >= _cut(spots, key, real), live, rank, key)
        wins = (field.labels < PADDING) & (meeting(centres(xp, field), field, their_key, greatest=True) <= their_key)
        taken = taken + backend.tally(xp.where(wins, their_rank, n), n)
        winners, their_key = chosen(backend, wins, field, their_key)
        free = meeting(centres(xp, live), winners, their_key, greatest=True) <= key
        live, rank, key = chosen(backend, free & (take_rows(backend, taken, rank) == 0), live, rank, key)
    return _centres_of(spots, radius, take_rows(backend, taken, ranks))


def _cut(spots: Spots, key: Array, counted: Array) -> Array | float:
    """The least key that contends in this round. It changes the number of rounds, and never the cover."""
    xp, width = spots.xp, key.shape[1]
    if width <= LEAST_FIELD:
        return 0.0
    place = width - max(LEAST_FIELD, width // FIELD_SHARE)
    return xp.sort(xp.where(counted, key, 0.0), axis=1, stable=False)[:, place : place + 1]


def _ranks(spots: Spots, ties: Array | None) -> Array:
    """For each spot a different number below the number of rows. The higher wins a tie."""
    xp, last = spots.xp, spots.of_row.shape[1] - 1
    if ties is None:
        return last - spots.points.rows
    return last - spots.at_spots(xp.argsort(xp.argsort(ties, axis=1, stable=True), axis=1, stable=False))


def _centres_of(spots: Spots, radius: Array, taken: Array) -> Array:
    first_copy = spots.at_rows(spots.points.rows) == spots.backend.arange(radius.shape[1])
    return (spots.at_rows(taken) > 0) & (first_copy | (radius == 0))
