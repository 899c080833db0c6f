"""Trees and neighbours of rows, from searches over their unique points."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..algorithms.radius_counts import label_ranges
from ..algorithms.range_blocks import RangeStep, range_steps
from ..arrays import to_host
from ..lazy_points import LazyPoints
from ..properties import cached_property
from ..protocol import PADDING_LABEL, Array, Balls, Edges, Neighbours, Norm, Rows
from . import boruvka
from .block_search import search_points
from .dialect import FAR, i32, thread, threads
from .float32_filter import fit_scaling, fits
from .grouping import by_group
from .radius_reduce import RadiusQuery, side_of
from .search import Search, new_lists
from .ties import by_xor
from .unique_points import FIRST, STOP, SUBSET, UniquePoints, find_unique_points, with_new_points, with_rows

if TYPE_CHECKING:
    from . import CompiledBackend

NO_GROUP = -3


class TreeIndex:
    """The `NeighbourIndex` of a backend with kernels: every answer comes from its one `search` or `scan_balls`."""

    def __init__(self, backend: CompiledBackend, rows: Rows, norm: Norm) -> None:
        self.backend, self.xp, self.rows, self.norm = backend, backend.xp, rows, norm
        self.is_lazy = isinstance(rows.points, LazyPoints)
        self._by_class: tuple[Array, UniquePoints] | None = None

    @cached_property
    def unique(self) -> UniquePoints:
        return self._unique_beside(None)

    def _unique_beside(self, others: Array) -> UniquePoints:
        """The unique points, under a float32 scaling that suits any `others` too."""
        scaling = fit_scaling(self.backend, self.rows.points, self.norm, others)
        return find_unique_points(self.backend, self.rows.points, self._point_ids(), scaling)

    def _point_ids(self) -> Array:
        """(batch, rows): equal for the rows that form one point."""
        return self.rows.unique_id

    def _unique_with_labels(self, labels: Array) -> UniquePoints:
        """Unique points whose rows share a label as well."""
        if not self.unique.duplicates:
            return self.unique
        xp, rows = self.xp, self.rows
        keys = rows.unique_id * PADDING_LABEL + labels
        order = xp.argsort(keys, axis=1, stable=False)
        keys = self.backend.take_rows(keys, order)
        rank = xp.cumulative_sum((keys[:, 1:] != keys[:, :-1]).astype(xp.int64), axis=1, include_initial=True)
        unique_id = self.backend.take_rows(rank, xp.argsort(order, axis=1, stable=False))
        return find_unique_points(self.backend, rows.points, unique_id, self.unique.packed.scaling)

    def _unique_by_class(self, labels: Array) -> UniquePoints:
        """The unique labelled points, in the order that suits a search for friends or enemies."""
        if self._by_class is None or self._by_class[0] is not labels:
            unique = self._unique_with_labels(labels)
            shape = unique.width, self.rows.points.shape[2]
            if not self.is_lazy and self.backend.groups_classes(*shape, unique.packed.scaling.form):
                unique = by_group(self.backend, unique, _labels_of(unique, labels))
            self._by_class = labels, unique
        return self._by_class[1]

    def spanning_tree(self) -> Edges:
        return boruvka.spanning_tree(self.backend, self.unique)

    def components(self, tree: Edges, keep: Array) -> Array:
        return boruvka.components(self.backend, tree, keep)

    def nearest(self, k: int) -> Neighbours:
        unique, rows = with_rows(self.backend, self.unique)
        return self._search(unique, rows, self._no_groups(unique), alike=0, k=k, skip_self=1)

    def nearest_enemy(self, labels: Array) -> Neighbours:
        return Neighbours._make(array[:, :, 0] for array in self._by_label(labels, alike=0))

    def nearest_friend(self, labels: Array) -> Array:
        return self._by_label(labels, alike=1).distance[:, :, 0]

    def query(self, points: Array, k: int, tie_ids: Array) -> Neighbours:
        unique = self.unique
        if not self.is_lazy and not fits(self.backend, points, unique.packed.scaling):
            unique = self._unique_beside(points)
        unique, order = with_new_points(self.backend, unique, points, tie_ids)
        return self._search(unique, order, self._no_groups(unique), alike=0, k=k, skip_self=0)

    def places(self) -> Array:
        return self.unique.of_rows(self.backend).astype(self.xp.int64)

    def radius_reduce(self, ours: Balls, theirs: Balls, values: Array, greatest: bool = False) -> Array:
        reduce = self._reduce_in_blocks if self.is_lazy else self.reduce_ranges
        return reduce(ours, theirs, self.xp.stack(label_ranges(self.backend, ours, theirs)), values, greatest)

    def reduce_ranges(self, ours: Balls, theirs: Balls, ranges: Array, values: Array, greatest: bool) -> Array:
        """`radius_reduce`, where (2, batch, m) `ranges` say which of their balls each of ours may meet."""
        return self.backend.scan_balls(self.radius_query(ours, theirs, ranges, values, greatest))

    def _reduce_in_blocks(self, ours: Balls, theirs: Balls, ranges: Array, values: Array, greatest: bool) -> Array:
        """`reduce_ranges` for lazy points, with an index for each pair of blocks."""
        backend = self.backend
        xp = self.xp
        n_theirs = theirs.rows.shape[1]
        are_same = ours.rows.shape == theirs.rows.shape and bool(xp.all(ours.rows == theirs.rows))
        rows_at_once = backend.search_rows(self.rows.points.n_features, 1, ours.rows.shape[1], self.norm)
        out = backend.full(ours.radius.shape, 0.0)

        def reduce(step: RangeStep) -> None:
            mine = backend.asarray(step.ours)
            others = backend.asarray(step.theirs)
            rows = ours.rows[0, mine]
            if step.theirs is not step.ours:
                rows = xp.concat([rows, theirs.rows[0, others]])
            ids = backend.arange(len(rows))[None, :]
            index = type(self)(backend, Rows(self.rows.points.read(backend, rows), ids, ids, ids, ids >= 0), self.norm)
            found = index.reduce_ranges(
                Balls(ids[:, : len(mine)], ours.labels[:, mine], ours.radius[:, mine]),
                Balls(ids[:, -len(others) :], theirs.labels[:, others], theirs.radius[:, others]),
                backend.asarray(np.stack([step.first, step.stop])[:, None, :]),
                values[:, others],
                greatest,
            )
            out[:, mine] = (xp.maximum if greatest else xp.add)(out[:, mine], found)

        first, stop = to_host(ranges)[:, 0]
        for step in range_steps(backend, first, stop, n_theirs, are_same, rows_at_once):
            reduce(step)
        return out

    def radius_query(self, ours: Balls, theirs: Balls, ranges: Array, values: Array, greatest: bool) -> RadiusQuery:
        backend, xp, scaling = self.backend, self.xp, self.unique.packed.scaling
        points = xp.ascontiguousarray(self.rows.points)
        ranges = ranges.astype(i32)
        sides = side_of(backend, points, scaling, ours), side_of(backend, points, scaling, theirs)
        weights = backend.full(sides[1].radius.shape, 0.0)
        weights[:, : values.shape[1]] = values
        return RadiusQuery(*sides, ranges, weights, int(greatest), points.reshape(-1, points.shape[2]))

    def _no_groups(self, unique: UniquePoints) -> Array:
        group = self.xp.zeros(len(unique.spans), dtype=i32)
        group[unique.count :] = NO_GROUP
        return group

    def _by_label(self, labels: Array, alike: int, needed: Array | None = None) -> Neighbours:
        unique, rows = with_rows(self.backend, self._unique_by_class(labels))
        return self._search(unique, rows, _labels_of(unique, labels).astype(i32), alike, 1, alike, needed)

    def _search(
        self,
        unique: UniquePoints,
        rows: Array,
        group: Array,
        alike: int,
        k: int,
        skip_self: int,
        needed: Array | None = None,
    ) -> Neighbours:
        """A row's k nearest rows are all among its k nearest unique points, or k + 1 with its own.

        Given (batch, rows) flags, only the `needed` rows get neighbours.
        """
        backend, xp = self.backend, self.xp
        batch, m = rows.shape
        todo = xp.arange(unique.count, len(unique.spans), dtype=i32).reshape(batch, m)
        near, dist, floor = new_lists(backend, batch * m, k + skip_self)
        counts, most = backend.full((batch,), m, i32), m
        if needed is not None:
            needed = backend.take_rows(needed, rows)
            todo, counts = backend.take_rows(todo, xp.argsort(~needed, axis=1, stable=True)), needed.sum(1, dtype=i32)
            most = int(counts.max())
        search = Search(todo, counts, most, group, alike, floor[:0], unique.count, near, dist, floor)
        search_points(backend, unique, search)
        index, distance = backend.full((batch, m, k), -1, xp.int64), backend.full((batch, m, k), FAR)
        lists = xp.ascontiguousarray(rows, i32).ravel(), near, dist, unique.count, unique.spans, unique.members
        backend.launch(_points_to_rows, batch * m, *lists, skip_self, index, distance, cost=10 * k)
        xp.copyto(distance, xp.inf, where=index < 0)
        return Neighbours(index, distance)


def _labels_of(unique: UniquePoints, labels: Array) -> Array:
    return labels[unique.spans[:, SUBSET], unique.members[unique.spans[:, FIRST]]]


def _points_to_rows(
    first: int, stop: int, slots: Array, near: Array, dist: Array, base: int, spans: Array, members: Array,
    skip_self: int, index: Array, distance: Array,
) -> None:  # fmt: skip
    """Merge the rows of each query's points by (distance, xor)."""
    k = i32(index.shape[2])
    for query in range(first + thread(), stop, threads()):
        b, i, slot = spans[base + query, SUBSET], members[spans[base + query, FIRST]], slots[query]
        filled = i32(0)
        for place in range(near.shape[1]):
            point, found = near[query, place], dist[query, place]
            if point < 0 or found > distance[b, slot, k - 1]:
                break
            for rank in range(min(spans[point, STOP] - spans[point, FIRST], k + skip_self)):
                j = by_xor(members, spans[point, FIRST], spans[point, STOP], i, rank)
                if skip_self and j == i:
                    continue
                at, filled = filled, min(filled + 1, k)
                while at > 0:
                    theirs = distance[b, slot, at - 1]
                    if theirs < found or (theirs == found and (index[b, slot, at - 1] ^ i) < (j ^ i)):
                        break
                    if at < k:
                        index[b, slot, at], distance[b, slot, at] = index[b, slot, at - 1], theirs
                    at -= 1
                if at < k:
                    index[b, slot, at], distance[b, slot, at] = j, found
