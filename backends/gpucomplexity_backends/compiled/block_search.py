"""The search among `LazyPoints`, for which two blocks of rows are in memory at a time.

Each pair of blocks gets an ordinary search, whose lists are merged into the lists of the whole table. A block's points
keep their row numbers, so ties fall as they do in the whole table. Each query brings its k-th distance so far as a
limit, so later blocks yield few candidates. Where one product serves both points of a pair, a pair of blocks is
searched once, for the queries of both.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import to_host
from ..lazy_points import LazyPoints, runs_of_groups
from ..protocol import Array, Norm
from .dialect import FAR, i32, thread, threads
from .float32_filter import fit_scaling
from .search import Search, insert_point, new_lists
from .unique_points import FIRST, PLACE, STOP, UniquePoints, find_unique_points, with_new_points, with_rows

if TYPE_CHECKING:
    from . import CompiledBackend


class Block(NamedTuple):
    """Some points and some queries, numbered as in `UniquePoints`, on the host. Each is sorted by group.

    If a block has both, each query lies on the point in the same position.
    """

    points: np.ndarray
    queries: np.ndarray


class Step(NamedTuple):
    """One search in memory: for the queries of one block, among the points of another or of the same."""

    asking: Block
    among: Block
    both_ways: bool = False
    """Whether it also answers the queries of `among`. Every query then seeks every point of the other block."""

    @property
    def n_products(self) -> float:
        return len(self.asking.queries) * len(self.among.points) / (2 if self.asking is self.among else 1)


def search_points(backend: CompiledBackend, unique: UniquePoints, search: Search) -> None:
    """`CompiledBackend.search`, in blocks if the points are lazy."""
    if isinstance(unique.packed.points, LazyPoints):
        _BlockSearch(backend, unique, search).run()
    else:
        backend.search(unique, search)


class _BlockSearch:
    """One search among lazy points. It ignores `Search.bound`, which only spares work."""

    def __init__(self, backend: CompiledBackend, unique: UniquePoints, search: Search) -> None:
        scaling = unique.packed.scaling
        self.backend = backend
        self.unique = unique
        self.search = search
        self.points: LazyPoints = unique.packed.points
        self.norm = Norm(scaling.power, scaling.caps if scaling.has_caps else None)
        self.k = search.near.shape[1]
        self.todo = to_host(search.todo[0, : int(search.counts[0])])
        self.group = to_host(search.group)
        self.place = to_host(unique.spans[:, PLACE])
        self.seeks_nearby = search.seeks_nearby(self.group[: self.points.shape[1]], self.group[self.todo])

    def run(self) -> None:
        search = self.search
        slots = self.backend.asarray(self.todo - search.base)
        search.near[slots] = -1
        search.dist[slots] = FAR
        steps = [step for step in self._steps() if self._sought(step.asking, step.among) != "none"]
        for step in self.backend.workers.in_turn(steps, [step.n_products for step in steps]):
            self._search(step)
        search.floor[slots] = search.dist[slots, self.k - 1]

    def _steps(self) -> Iterator[Step]:
        """Steps in which each query meets each point once."""
        paired, queries, points = self._blocks()
        yield from (Step(block, block) for block in paired)
        for one, other in combinations(paired, 2):
            if self._sought(one, other) == self._sought(other, one) == "all":
                yield Step(one, other, both_ways=True)
            else:
                yield from (Step(one, other), Step(other, one))
        yield from (Step(*pair) for pair in product(paired + queries, points))
        yield from (Step(*pair) for pair in product(queries, paired))

    def _blocks(self) -> tuple[list[Block], list[Block], list[Block]]:
        """The blocks of points that are paired with a query; of the other queries; and of the other points."""
        _, n, d = self.points.shape
        rows_at_once = self.backend.search_rows(d, self.k, len(self.todo), self.norm)
        size = n if max(n, len(self.todo)) <= rows_at_once else rows_at_once // 2
        owner = np.full(n, -1, i32)
        if self.unique.packed.queries is None and self.backend.searches_both_ways(size, d, self.norm):
            owner[self.place[self.todo]] = self.todo  # one of the queries on each point
        paired = np.flatnonzero(owner >= 0).astype(i32)
        none = paired[:0]

        def cut(numbers: np.ndarray) -> list[np.ndarray]:
            numbers = numbers[np.argsort(self.group[numbers], kind="stable")]
            return [numbers[run] for run in runs_of_groups(self.group[numbers], size)]

        return (
            [Block(points, owner[points]) for points in cut(paired)],
            [Block(none, queries) for queries in cut(self.todo[~np.isin(self.todo, owner[paired])])],
            [Block(points, none) for points in cut(np.flatnonzero(owner < 0).astype(i32))],
        )

    def _sought(self, asking: Block, among: Block) -> str:
        """Whether the queries of one block seek "all" the points of another, "none", or perhaps "some"."""
        first, last = self.group[asking.queries[[0, -1]]]
        low, high = self.group[among.points[[0, -1]]]
        if last < low or high < first:
            return "none" if self.search.alike else "all"
        if first == last == low == high:
            return "all" if self.search.alike else "none"
        return "some"

    def _search(self, step: Step) -> None:
        """Do one step, and merge its lists into those of the whole table."""
        backend = self.backend
        xp = backend.xp
        whole = self.search
        local, numbers = self._in_memory(step)
        queries = numbers[local.count :]
        group = whole.group[numbers]
        if step.both_ways:  # the two blocks are the groups
            is_second = xp.zeros(len(numbers), dtype=i32)
            is_second[local.inverse[0, len(step.asking.points) :]] = 1
            group = is_second[local.spans[:, PLACE]]
        near, dist, floor = new_lists(backend, len(queries), self.k)
        search = Search(
            todo=xp.arange(local.count, len(numbers), dtype=i32)[None, :],
            counts=backend.full((1,), len(queries), i32),
            most=len(queries),
            group=group,
            alike=0 if step.both_ways else whole.alike,
            bound=floor[:0],
            base=local.count,
            near=near,
            dist=dist,
            floor=floor,
            limit=whole.dist[queries - whole.base, self.k - 1],
            is_nearby=self.seeks_nearby,
        )
        backend.search(local, search)
        lists = whole.base, whole.near, whole.dist, self.unique.spans, self.unique.members
        backend.launch(_merge_lists, len(queries), queries, numbers, near, dist, *lists, cost=20 * self.k)

    def _in_memory(self, step: Step) -> tuple[UniquePoints, Array]:
        """The step's points and queries, ready to be searched; and the number of each in the whole table."""
        backend = self.backend
        xp = backend.xp
        points = step.among.points
        queries = step.asking.queries
        if step.both_ways:
            points = np.concatenate([step.asking.points, points])
            queries = np.concatenate([queries, step.among.queries])
        x = self.points.read(backend, points)
        asked = None if step.both_ways or step.asking is step.among else self._points_of(queries)
        scaling = fit_scaling(backend, x, self.norm, asked)
        local = find_unique_points(backend, x, backend.arange(len(points))[None, :], scaling)
        if asked is None:
            local, order = with_rows(backend, local)
        else:
            local, order = with_new_points(backend, local, asked, backend.full(asked.shape[:2], 0, xp.int64))
        numbers = backend.full((len(local.spans),), int(points[-1]), i32)
        numbers[local.inverse[0]] = backend.asarray(points)
        numbers[local.count :] = backend.asarray(queries)[order[0]]
        local.spans[:, FIRST : STOP + 1] = self.unique.spans[numbers][:, FIRST : STOP + 1]
        return replace(local, members=self.unique.members), numbers

    def _points_of(self, queries: np.ndarray) -> Array:
        """(1, queries, features): where they lie."""
        outside = self.unique.packed.queries
        if outside is None:
            return self.points.read(self.backend, self.place[queries])
        return self.backend.take_rows(
            outside[None], self.backend.asarray(self.place[queries][None] - self.unique.count)
        )


def _merge_lists(
    first: int, stop: int, queries: Array, numbers: Array, found: Array, lengths: Array,
    base: int, near: Array, dist: Array, spans: Array, members: Array,
) -> None:  # fmt: skip
    """Insert what each query has `found` in a block into its list. `numbers` are those of the block's points."""
    k = i32(near.shape[1])
    for item in range(first + thread(), stop, threads()):
        q = queries[item]
        for at in range(k):
            if found[item, at] < 0 or lengths[item, at] > dist[q - base, k - 1]:
                break
            insert_point(q, numbers[found[item, at]], lengths[item, at], k, q - base, near, dist, spans, members)
