"""Boruvka's algorithm on one core for each subset. The rounds are those of `compiled.boruvka`.

There every step of a round visits every point, as suits a GPU. Here a round visits lists that shrink as the
components grow: the points that still know of an edge, the points whose successor lies outside, and the roots.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..compiled.block_search import search_points
from ..compiled.boruvka import MAX_ROUNDS, NO_TREE, put_edge, step_lengths
from ..compiled.dialect import FAR, i32, u32
from ..compiled.search import Search, new_lists, point_key
from ..compiled.ties import NO_KEY
from ..compiled.union_find import find_root
from ..compiled.unique_points import UniquePoints
from ..protocol import Array

if TYPE_CHECKING:
    from . import NumbaBackend

LIVE, STEPS, ROOTS, LARGEST = range(4)
"""What is tallied for each subset: the lengths of the three lists, and the root of the largest component."""


def join_points(
    backend: NumbaBackend, unique: UniquePoints, edge_key: Array, edge_dist: Array, known: tuple | None = None
) -> Array:
    """As `compiled.boruvka.join_points`. Lists of each point's nearest that are `known` replace the first search."""
    batch, count, counts = len(unique.sizes), unique.count, unique.sizes.copy()
    comp, parent, todo, live, steps, roots = np.tile(np.arange(count, dtype=i32), (6, 1)).reshape(6, batch, -1)
    comp, parent, size, target = comp.ravel(), parent.ravel(), np.ones(count, i32), np.empty(count, i32)
    near, dist, floor = known or new_lists(backend, count, backend.neighbours_kept(unique))
    bound, key, tallies = np.full(count, FAR), np.full(count, NO_KEY), np.empty((batch, 4), np.int64)
    tallies[:, LIVE], tallies[:, STEPS], tallies[:, ROOTS], tallies[:, LARGEST] = 0, counts - 1, counts, -1
    points = near, dist, floor, np.zeros(count, i32), np.full(count, np.inf), step_lengths(backend, unique)
    components, lists = (comp, parent, size, bound, key, target), (todo, counts, live, steps, roots, tallies)
    edges = unique.spans, unique.members, edge_key, edge_dist

    if not known:
        search_points(backend, unique, Search(todo, counts, unique.width, comp, 0, bound[:0], 0, near, dist, floor))
    for _ in range(MAX_ROUNDS):
        backend.launch(_rounds, batch, unique.sizes, points, components, lists, edges, cost=20 * unique.width)
        if (tallies[:, ROOTS] == 1).all():
            return comp
        search_points(backend, unique, Search(todo, counts, int(counts.max()), comp, 0, bound, 0, near, dist, floor))
    raise RuntimeError(NO_TREE)


def _rounds(first: int, stop: int, sizes: Array, points: tuple, components: tuple, lists: tuple, edges: tuple) -> None:
    """Take up a search's results, and go on until the tree is whole or some points must be searched again.

    A live point's edge is entry `cursor` of its list. A point whose list is used up has its floor in `spent`.
    """
    _, _, _, cursor, spent, _ = points
    comp, parent, _, bound, _, _ = components
    todo, counts, live, steps, roots, tallies = lists
    for b in range(first, stop):
        tally, start, before = tallies[b], b * todo.shape[1], tallies[b, LIVE]
        for at in range(counts[b]):
            point = u32(todo[b, at])
            live[b, before + at], cursor[point], spent[point] = point, 0, np.inf
        tally[LIVE] += _propose(live[b, before : before + counts[b]], points, comp, bound)
        counts[b] = 0
        for _ in range(MAX_ROUNDS):
            if tally[ROOTS] == 1 or counts[b]:
                break
            _choose(live[b, : tally[LIVE]], tally[LARGEST], points, components, edges)
            tally[ROOTS], tally[LARGEST] = _merge(roots[b, : tally[ROOTS]], components, edges)
            for point in range(u32(start), u32(start + sizes[b])):
                comp[point] = parent[u32(comp[point])]
            tally[LIVE] = _propose(live[b, : tally[LIVE]], points, comp, bound)
            tally[STEPS] = _propose_steps(steps[b, : tally[STEPS]], points, comp, bound)
            stale, largest = u32(0), tally[LARGEST]
            for point in range(u32(start), u32(start + sizes[b])):
                todo[b, stale] = point
                stale += u32((spent[point] <= bound[u32(comp[point])]) & (comp[point] != largest))
            counts[b] = stale


def _propose(live: Array, points: tuple, comp: Array, bound: Array) -> int:
    """Move each cursor on to another component, and bound both ends by that edge. Returns how many points stay live."""
    near, dist, floor, cursor, spent, _ = points
    k, kept = near.shape[1], u32(0)
    for listed in live:
        point = u32(listed)
        own, found, other = u32(comp[point]), k, u32(comp[point])
        for at in range(k - 1, -1, -1):
            neighbour = near[point, u32(at)]
            theirs = u32(comp[u32(neighbour if neighbour >= 0 else listed)])
            found, other = (at, theirs) if theirs != own else (found, other)
        length = dist[point, u32(min(found, k - 1))] + (0.0 if found < k else np.inf)
        cursor[point], spent[point] = found, floor[point] + (np.inf if found < k else 0.0)
        bound[own] = min(bound[own], length)
        bound[other] = min(bound[other], length)
        live[kept], kept = listed, kept + u32(found < k)
    return kept


def _propose_steps(steps: Array, points: tuple, comp: Array, bound: Array) -> int:
    """Bound the components by the edges from each point to the next. Returns how many of those still cross."""
    lengths, kept = points[5], u32(0)
    for point in steps:
        steps[kept], kept = point, kept + u32(comp[u32(point)] != comp[u32(point + 1)])
    for point in steps[:kept]:
        for own in (u32(comp[u32(point)]), u32(comp[u32(point + 1)])):
            bound[own] = min(bound[own], lengths[u32(point)])
    return kept


def _choose(live: Array, largest: int, points: tuple, components: tuple, edges: tuple) -> None:
    """Find the least key among each component's shortest edges. The largest needs none, and was not searched."""
    near, dist, _, cursor, _, _ = points
    comp, _, _, bound, key, target = components
    for listed in live:
        point = u32(listed)
        own, at = u32(comp[point]), u32(cursor[point])
        if (dist[point, at] == bound[own]) & (comp[point] != largest):
            found = point_key(edges[0], edges[1], point, u32(near[point, at]))
            if found < key[own]:
                key[own], target[own] = found, comp[u32(near[point, at])]


def _merge(roots: Array, components: tuple, edges: tuple) -> tuple[int, int]:
    """Hang each root on the other end of its edge. Returns how many roots are left, and that of the most points."""
    _, parent, size, bound, key, target = components
    spans, _, edge_key, edge_dist = edges
    for listed in roots:
        own = u32(listed)
        if key[own] != NO_KEY and (target[own] < listed or key[u32(target[own])] != key[own]):
            parent[own] = target[own]
            put_edge(spans, own, key[own], bound[own], edge_key, edge_dist)
    kept, largest = 0, roots[0]
    for listed in roots:
        own, root = u32(listed), find_root(parent, listed)
        parent[own], bound[own], key[own] = root, FAR, NO_KEY
        size[u32(root)] += size[own] * (root != listed)
        roots[kept], kept = listed, kept + (root == listed)
    for at in range(kept):
        largest = roots[at] if not at or size[roots[at]] > size[largest] else largest
    return kept, largest
