"""Greedy set covers of the rows by balls about them.

Both take (batch, rows) radii, equal for copies, and return which rows are centres. A ball of radius 0 covers its
centre alone, without the copies. Ties go to the row whose first copy is first in canonical order.
"""

from __future__ import annotations

from ..protocol import Array
from .radius_counts import UniqueLabelledPoints


def cover_by_gain(unique: UniqueLabelledPoints, radius: Array, ties: Array | None = None) -> Array:
    """Again and again, take the uncovered row whose ball holds the most uncovered rows.

    Among equal gains the least of `ties` wins, before the order of rows counts. It should take few values:
    balls whose `ties` rise along a chain are taken one in a round.
    """
    return _cover(unique, radius, ties, None)


def cover_by_size(unique: UniqueLabelledPoints, radius: Array, sizes: Array) -> Array:
    """Visit the rows by falling `sizes`, and take each that is in no ball taken before."""
    return _cover(unique, radius, None, unique.at_unique(sizes))


def _cover(unique: UniqueLabelledPoints, radius: Array, ties: Array | None, sizes: Array | None) -> Array:
    xp, backend, n = unique.xp, unique.backend, radius.shape[1]
    position = unique.points.rows
    if ties is not None:
        position = unique.at_unique(xp.argsort(xp.argsort(ties, axis=1, stable=True), axis=1, stable=False))
    taken = backend.greedy_cover(unique, unique.balls(radius), n - 1 - position, sizes)
    first_copy = unique.at_rows(unique.points.rows) == backend.arange(n)
    return unique.at_rows(taken) & (first_copy | (radius == 0))
