"""Points that are made when they are read, for a table whose float64 copy would not fit the budget."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from .arrays import tiles
from .protocol import Array, Backend

Result = TypeVar("Result")


@dataclass(frozen=True)
class LazyPoints:
    """The (1, rows, features) points of one subset. Algorithms that accept them read a block of rows at a time."""

    make: Callable[[Backend, Array], Array]
    """Gives the (1, m, features) float64 points of (m,) rows of the table. It gives the same bits every time."""
    rows: Array
    """(rows,): the table's row behind each point."""
    n_features: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return 1, self.rows.shape[0], self.n_features

    def subset(self, backend: Backend, index: Array) -> LazyPoints:
        """The points at these (m,) positions, still lazy."""
        return replace(self, rows=backend.xp.take(self.rows, backend.asarray(index)))

    def read(self, backend: Backend, index: Array | slice = slice(None)) -> Array:
        """(1, m, features): the points at some positions, as an array. By default all of them."""
        return self.make(backend, self.rows[index] if isinstance(index, slice) else self.subset(backend, index).rows)

    def by_strip(self, backend: Backend, function: Callable[[Array], Result]) -> list[Result]:
        """`function` of the (1, some rows, features) points of each strip of rows, on all threads."""
        strips = list(tiles(backend, self.shape[1], 16 * self.n_features))
        return backend.workers.map(lambda strip: function(self.read(backend, strip)), strips)


def in_memory(backend: Backend, points: Array | LazyPoints) -> Array:
    """The points as an array."""
    return points.read(backend) if isinstance(points, LazyPoints) else points


def read_rows(backend: Backend, points: Array | LazyPoints, index: Array) -> Array:
    """`Backend.take_rows` of points that may be lazy, as an array."""
    if not isinstance(points, LazyPoints):
        return backend.take_rows(points, index)
    xp = backend.xp
    return xp.reshape(points.read(backend, xp.reshape(index, (-1,))), (*index.shape, points.n_features))


def select_rows(backend: Backend, points: Array | LazyPoints, index: Array) -> Array | LazyPoints:
    """`Backend.take_rows` with a (batch, m) index, under which lazy points stay lazy."""
    return points.subset(backend, index[0, :]) if isinstance(points, LazyPoints) else backend.take_rows(points, index)


def runs_of_groups(groups: np.ndarray, size: int) -> Iterator[slice]:
    """Cut rows with ascending `groups` into blocks of at most `size`, of about equal sizes.

    A block holds either whole groups or a part of a single one. Two blocks therefore share all their groups or none.
    """
    start = 0
    while start < len(groups):
        end_of_group = int(np.searchsorted(groups, groups[start], "right"))
        is_part = end_of_group - start > size or (start > 0 and groups[start - 1] == groups[start])
        left = (end_of_group if is_part else len(groups)) - start
        stop = start + math.ceil(left / math.ceil(left / size))
        if not is_part and stop < len(groups):
            stop = max(end_of_group, int(np.searchsorted(groups, groups[stop], "left")))
        yield slice(start, stop)
        start = stop
