"""Trees and neighbours of rows, from searches over their sites."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from ..arrays import take_rows
from ..balls import label_ranges
from ..canonical import Rows
from ..protocol import Array, Balls, Edges, Neighbours, Norm
from . import boruvka
from .dialect import FAR, i32, thread, threads
from .grouping import by_group
from .meeting import Meeting, side_of
from .rough import fits, frame_of
from .searching import Search, new_lists
from .sites import FIRST, MEMBER, STOP, Sites, find_sites, with_guests, with_rows
from .ties import by_xor

if TYPE_CHECKING:
    from . import CompiledBackend

NO_GROUP = -3


class SiteCloud:
    def __init__(self, backend: CompiledBackend, rows: Rows, norm: Norm) -> None:
        self.backend, self.xp, self.rows, self.norm = backend, backend.xp, rows, norm

    @cached_property
    def sites(self) -> Sites:
        return self._sites_around(self.rows.points)

    def _sites_around(self, points: Array) -> Sites:
        """The sites, in a frame that is made for `points`."""
        return find_sites(self.backend, self.rows.points, self.rows.content, frame_of(self.backend, points, self.norm))

    def _labelled_sites(self) -> Sites:
        """Sites whose rows share a label as well."""
        if not self.sites.duplicates:
            return self.sites
        xp, rows = self.xp, self.rows
        keys = rows.content * (int(rows.labels.max()) + 1) + rows.labels
        order = xp.argsort(keys, axis=1, stable=False)
        keys = take_rows(self.backend, keys, order)
        rank = xp.cumulative_sum((keys[:, 1:] != keys[:, :-1]).astype(xp.int64), axis=1, include_initial=True)
        content = take_rows(self.backend, rank, xp.argsort(order, axis=1, stable=False))
        return find_sites(self.backend, rows.points, content, self.sites.packed.frame)

    @cached_property
    def class_sites(self) -> Sites:
        """The labelled sites, in the order that suits a search for friends or enemies."""
        sites = self._labelled_sites()
        if not self.backend.groups_classes(sites.width, sites.packed.x.shape[1]):
            return sites
        return by_group(self.backend, sites, self._labels(sites))

    def spanning_tree(self) -> Edges:
        return boruvka.spanning_tree(self.backend, self.sites)

    def components(self, tree: Edges, keep: Array) -> Array:
        return boruvka.components(self.backend, tree, keep)

    def nearest(self, k: int) -> Neighbours:
        sites, rows = with_rows(self.backend, self.sites)
        return self._search(sites, rows, self._no_groups(sites), alike=0, k=k, skip_self=1)

    def nearest_enemy(self) -> Neighbours:
        return Neighbours._make(array[:, :, 0] for array in self._by_label(alike=0))

    def nearest_friend(self) -> Array:
        return self._by_label(alike=1).distance[:, :, 0]

    def nearest_to(self, guests: Array) -> Neighbours:
        sites = self.sites
        if not fits(self.backend, guests, sites.packed.frame):
            sites = self._sites_around(self.xp.concat([self.rows.points, guests], axis=1))
        sites, order = with_guests(self.backend, sites, guests)
        found = self._search(sites, order, self._no_groups(sites), alike=0, k=1, skip_self=0)
        return Neighbours._make(array[:, :, 0] for array in found)

    def places(self) -> Array:
        return self.sites.of_rows(self.backend).astype(self.xp.int64)

    def meeting(self, ours: Balls, theirs: Balls, values: Array, greatest: bool = False) -> Array:
        backend, xp, frame = self.backend, self.xp, self.sites.packed.frame
        points = xp.ascontiguousarray(self.rows.points)
        ranges = xp.stack(label_ranges(backend, ours, theirs)).astype(i32)
        sides = side_of(backend, points, frame, ours), side_of(backend, points, frame, theirs)
        weights = backend.full(sides[1].radius.shape, 0.0)
        weights[:, : values.shape[1]] = values
        return backend.meet(Meeting(*sides, ranges, weights, int(greatest), points.reshape(-1, points.shape[2])))

    def _no_groups(self, sites: Sites) -> Array:
        group = self.xp.zeros(len(sites.spans), dtype=i32)
        group[sites.count :] = NO_GROUP
        return group

    def _labels(self, sites: Sites) -> Array:
        return self.rows.labels[sites.spans[:, MEMBER], sites.members[sites.spans[:, FIRST]]]

    def _by_label(self, alike: int) -> Neighbours:
        sites, rows = with_rows(self.backend, self.class_sites)
        return self._search(sites, rows, self._labels(sites).astype(i32), alike=alike, k=1, skip_self=alike)

    def _search(self, sites: Sites, rows: Array, group: Array, alike: int, k: int, skip_self: int) -> Neighbours:
        """A row's k nearest rows are all among its k nearest sites, or k + 1 with its own."""
        backend, xp = self.backend, self.xp
        batch, m = rows.shape
        todo = xp.arange(sites.count, len(sites.spans), dtype=i32).reshape(batch, m)
        near, dist, floor = new_lists(backend, batch * m, k + skip_self)
        counts = backend.full((batch,), m, i32)
        backend.search(sites, Search(todo, counts, m, group, alike, floor[:0], sites.count, near, dist, floor))
        index, distance = backend.full((batch, m, k), -1, xp.int64), backend.full((batch, m, k), FAR)
        lists = near, dist, sites.count, sites.spans, sites.members
        backend.launch(_sites_to_rows, batch * m, *lists, skip_self, index, distance, cost=10 * k)
        return Neighbours(index, xp.where(index < 0, xp.inf, distance))


def _sites_to_rows(
    first: int, stop: int, near: Array, dist: Array, base: int, spans: Array, members: Array,
    skip_self: int, index: Array, distance: Array,
) -> None:  # fmt: skip
    """Merge the rows of each query's sites by (distance, xor)."""
    k = i32(index.shape[2])
    for line in range(first + thread(), stop, threads()):
        b, i = spans[base + line, MEMBER], members[spans[base + line, FIRST]]
        for place in range(near.shape[1]):
            site, found = near[line, place], dist[line, place]
            if site < 0 or found > distance[b, i, k - 1]:
                break
            for rank in range(min(spans[site, STOP] - spans[site, FIRST], k + skip_self)):
                j = by_xor(members, spans[site, FIRST], spans[site, STOP], i, rank)
                at = k + 0
                while at > 0 and not (skip_self and j == i):
                    theirs = distance[b, i, at - 1]
                    if theirs < found or (theirs == found and (index[b, i, at - 1] ^ i) < (j ^ i)):
                        break
                    if at < k:
                        index[b, i, at], distance[b, i, at] = index[b, i, at - 1], theirs
                    at -= 1
                if at < k:
                    index[b, i, at], distance[b, i, at] = j, found
