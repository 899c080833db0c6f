"""The CPU's neighbour index, in which one search for k neighbours spares most of the work of the others."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..compiled import boruvka
from ..compiled.dialect import FAR
from ..compiled.float32_filter import form_of
from ..compiled.neighbour_index import TreeIndex
from ..compiled.search import new_lists
from ..compiled.unique_points import FIRST, STOP, SUBSET
from ..protocol import Array, Balls, Edges, Neighbours, Norm, Rows
from .boruvka import join_points
from .hamming_tree import hamming_tree
from .product_radius import reduce_by_products
from .product_search import filter_of
from .product_tiles import Sought

if TYPE_CHECKING:
    from . import NumbaBackend

MAX_FIRST_NEIGHBOURS = 12
"""Longer lists slow each round of Boruvka's algorithm more than they spare searches."""
MAX_MEAN_COPIES = 1.1
"""Of a row, with itself. More are worth merging, since they add products and ties."""


class CpuIndex(TreeIndex):
    """A `TreeIndex` that starts from the neighbours it has found, and has the CPU's own trees and range counts."""

    backend: NumbaBackend

    def __init__(self, backend: NumbaBackend, rows: Rows, norm: Norm, known: Neighbours | None = None) -> None:
        super().__init__(backend, rows, norm)
        self._known = known
        """The longest lists of neighbours that were given, or that `nearest` has found."""

    def _point_ids(self) -> Array:
        """A few copies among wide rows stay points of their own, since merging them would copy the whole table."""
        ids, (_, n, d) = self.rows.unique_id, self.rows.points.shape
        if self.backend.orders(n, d, form_of(self.norm)) or not self.backend.prefers_products(n, d, form_of(self.norm)):
            return ids
        copies = self.backend.bincount(ids, n)
        return (
            ids if np.vecdot(copies, copies).max() > MAX_MEAN_COPIES * n else np.broadcast_to(np.arange(n), ids.shape)
        )

    def places(self) -> Array:
        """Copies get one place, also where they are separate points."""
        places = np.empty(self.rows.unique_id.shape, np.int64)
        np.put_along_axis(places, self.rows.unique_id, super().places(), axis=1)
        return self.backend.take_rows(places, self.rows.unique_id)

    def nearest(self, k: int) -> Neighbours:
        found = super().nearest(k)
        if self._known is None or self._known.index.shape[2] < k:
            self._known = found
        return found

    def spanning_tree(self) -> Edges:
        return hamming_tree(self.backend, self.rows, self.norm) or boruvka.spanning_tree(
            self.backend, self.unique, partial(join_points, known=self._first_lists())
        )

    def _first_lists(self) -> tuple | None:
        """The known neighbours of the rows, as lists of unique points."""
        if self._known is None:
            return None
        backend, unique = self.backend, self.unique
        k = min(max(self._known.index.shape[2], backend.neighbours_kept(unique)), MAX_FIRST_NEIGHBOURS)
        lists = new_lists(backend, unique.count, k)
        layout = unique.spans, unique.members, unique.of_rows(backend), unique.duplicates
        backend.launch(_rows_to_points, unique.count, *self._known, *layout, *lists, cost=5 * k)
        return lists

    def _by_label(self, labels: Array, alike: int, needed: Array | None = None) -> Neighbours:
        """Only rows whose known neighbours hold no friend, or no enemy, are searched."""
        if self._known is None:
            return super()._by_label(labels, alike, needed)
        index = self._known.index
        fits = ((self.backend.take_rows(labels, index) == labels[:, :, None]) == alike) & (index >= 0)
        first, needed = fits.argmax(axis=2)[:, :, None], ~fits.any(axis=2)
        listed = Neighbours._make(np.take_along_axis(array, first, axis=2) for array in self._known)
        if not needed.any():
            return listed
        found = super()._by_label(labels, alike, needed)
        return Neighbours._make(np.where(needed[:, :, None], new, old) for new, old in zip(found, listed))

    def reduce_ranges(self, ours: Balls, theirs: Balls, ranges: Array, values: Array, greatest: bool) -> Array:
        backend, unique, results = self.backend, self.unique, []
        if backend.prefers_products(unique.width, unique.packed.points.shape[1], unique.packed.scaling.form):
            (first, stop), places = ranges, self.places() % unique.width
            for b, place in enumerate(places):
                mine, others = (Balls(place[side.rows[b]], side.labels[b], side.radius[b]) for side in (ours, theirs))
                points, sought = filter_of(backend, unique, b), Sought(first[b], stop[b])
                found = reduce_by_products(backend, points, mine, others, sought, values[b], greatest)
                if found is None:
                    break
                results.append(found)
            else:
                return np.stack(results)
        return super().reduce_ranges(ours, theirs, ranges, values, greatest)


def _rows_to_points(
    first: int, stop: int, index: Array, distance: Array, spans: Array, members: Array, point_of: Array,
    duplicates: bool, near: Array, dist: Array, floor: Array,
) -> None:  # fmt: skip
    """Give each point the neighbours of its first row.

    Ties between points with copies are settled by all their rows, so there a list ends before its first tie.
    """
    k = index.shape[2]
    for point in range(first, stop):
        b, row, count = spans[point, SUBSET], members[spans[point, FIRST]], 0
        for at in range(k if spans[point, FIRST] < spans[point, STOP] else 0):
            floor[point] = min(distance[b, row, at], FAR)
            if index[b, row, at] < 0 or count == near.shape[1]:
                break
            other = point_of[b, index[b, row, at]]
            if duplicates and at + 1 < k and point_of[b, index[b, row, at + 1]] == other:
                continue
            if duplicates and (at + 1 == k or distance[b, row, at + 1] == distance[b, row, at]):
                break
            if other != point:
                near[point, count], dist[point, count] = other, distance[b, row, at]
                count += 1
