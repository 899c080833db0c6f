"""Counting within balls that hold rows of their own label, on top of `NeighbourIndex.radius_reduce`."""

from __future__ import annotations

from typing import Any

from ..protocol import PADDING_LABEL, Array, Backend, Balls, NeighbourIndex, Norm


def length_of(xp: Any, distance: Array, norm: Norm) -> Array:
    """Distances in the units of radii, in which they obey the triangle inequality."""
    return xp.sqrt(distance) if norm.power == 2 else distance


def label_ranges(backend: Backend, ours: Balls, theirs: Balls) -> tuple[Array, Array]:
    """For each of our balls, where their balls of its label start and stop. Both ascend; padding gets none."""
    xp, (batch, m) = backend.xp, theirs.labels.shape
    subset = backend.arange(batch)[:, None]
    keys = xp.reshape(theirs.labels + subset * (2 * PADDING_LABEL), (-1,))
    sought = xp.reshape(
        xp.where(ours.labels < PADDING_LABEL, ours.labels, PADDING_LABEL - 1) + subset * (2 * PADDING_LABEL), (-1,)
    )
    first, stop = (xp.reshape(xp.searchsorted(keys, sought, side=side), (batch, -1)) for side in ("left", "right"))
    return first - subset * m, stop - subset * m


def chosen(backend: Backend, wanted: Array, balls: Balls, *more: Array) -> tuple[Any, ...]:
    """The `wanted` balls, padded to one width of 1 or more; then the same entries of each further array."""
    xp = backend.xp
    wanted = wanted & (balls.labels < PADDING_LABEL)
    counts = xp.count_nonzero(wanted, axis=1)
    width = max(1, int(xp.max(counts)))
    index = xp.argsort(xp.astype(~wanted, xp.int8), axis=1, stable=True)[:, :width]
    rows, labels, radius, *rest = (backend.take_rows(array, index) for array in (*balls, *more))
    return Balls(rows, xp.where(backend.arange(width) < counts[:, None], labels, PADDING_LABEL), radius), *rest


def centres(xp: Any, balls: Balls) -> Balls:
    return balls._replace(radius=xp.zeros_like(balls.radius))


class UniqueLabelledPoints:
    """The distinct labelled points of each subset. Copies share one, so they cost no distance.

    Methods take and return (batch, rows) arrays; a radius must be the same for all copies of a row.
    """

    def __init__(self, backend: Backend, neighbour_index: NeighbourIndex, labels: Array) -> None:
        self.backend, self.xp, self.neighbour_index = backend, backend.xp, neighbour_index
        xp, keys = self.xp, labels * PADDING_LABEL + neighbour_index.places()
        order = xp.argsort(keys, axis=1, stable=True)
        keys = backend.take_rows(keys, order)
        steps = keys[:, 1:] != keys[:, :-1]
        numbers = xp.cumulative_sum(xp.astype(steps, xp.int64), axis=1, include_initial=True)
        self.of_row = backend.take_rows(numbers, xp.argsort(order, axis=1, stable=False))
        is_first = xp.concat([backend.full((labels.shape[0], 1), True, xp.bool), steps], axis=1)
        rows = Balls(order, keys // PADDING_LABEL, backend.full(labels.shape, 0.0))
        self.points: Balls = chosen(backend, is_first, rows)[0]
        """The first copy of each, by label and then by place."""
        self.copies = backend.bincount(numbers, self.points.rows.shape[1])
        self.weights = xp.astype(self.copies, xp.float64)

    def at_unique(self, values: Array) -> Array:
        return self.backend.take_rows(values, self.points.rows)

    def at_rows(self, values: Array) -> Array:
        return self.backend.take_rows(values, self.of_row)

    def balls(self, radius: Array) -> Balls:
        return self.points._replace(radius=self.at_unique(radius))

    def largest(self, values: Array) -> Array:
        """For each row, the greatest value among its copies."""
        xp, backend = self.xp, self.backend
        order = xp.argsort(values, axis=1, stable=False)
        order = backend.take_rows(order, xp.argsort(backend.take_rows(self.of_row, order), axis=1, stable=True))
        last = self.at_rows(xp.cumulative_sum(self.copies, axis=1)) - 1
        return backend.take_rows(values, backend.take_rows(order, last))

    def count_within(self, radius: Array) -> Array:
        """How many rows each row's open ball holds."""
        return self.at_rows(self.neighbour_index.radius_reduce(self.balls(radius), self.points, self.weights))

    def count_holders(self, radius: Array) -> Array:
        """How many of the open balls hold each row."""
        return self.at_rows(self.neighbour_index.radius_reduce(self.points, self.balls(radius), self.weights))

    def swallowed(self, radius: Array) -> Array:
        """Whether each row's ball lies strictly inside another."""
        balls = self.balls(radius)
        outer, weights = chosen(self.backend, balls.radius > 0, balls, self.weights)
        return self.at_rows(
            self.neighbour_index.radius_reduce(balls._replace(radius=-balls.radius), outer, weights, True) > 0
        )
