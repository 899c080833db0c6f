"""The spanning tree of sites, by Boruvka's rounds, and the trees within sites.

In a round, every component takes its least edge to another. Each site keeps a list of its nearest sites
outside its component, and is searched again only when the list is used up and what lies beyond it could
still be that edge. A round waits for the device once.

Non-negative floats order as their bits, on which the minima here are taken.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import to_host
from ..protocol import Array, Edges
from .dialect import FAR, atomic_add, atomic_cas, atomic_max, i32, i64, lower, thread, threads, u64
from .float32_filter import distance
from .search import Search, new_lists, point_key
from .ties import NO_KEY, least_pair, lower_bound, top_bit
from .unique_points import FIRST, STOP, SUBSET, UniquePoints

if TYPE_CHECKING:
    from . import CompiledBackend

MAX_ROUNDS = 64
"""All components but one join another in every round, so 33 would do."""


def spanning_tree(backend: CompiledBackend, unique: UniquePoints) -> Edges:
    xp, launch, packed = backend.xp, backend.launch, unique.packed
    (batch, n), count, spans = unique.inverse.shape, unique.count, unique.spans
    comp, parent = xp.arange(count, dtype=i32), xp.arange(count, dtype=i32)
    near, dist, floor = new_lists(backend, count, backend.neighbours_kept(unique))
    target, length, step = xp.empty(count, dtype=i32), xp.empty(count), xp.empty(count)
    size, bound = xp.ones(count, dtype=i32), backend.full((count,), FAR)
    key, largest = backend.full((count,), NO_KEY, u64), xp.zeros(batch, dtype=u64)
    todo, point_of = comp.reshape(batch, -1).copy(), unique.of_rows(backend)
    edge_key, edge_dist = backend.full((batch * n,), -1, i64), xp.zeros(batch * n)
    bound_bits, offers = bound.view(u64), (comp, target, length.view(u64))
    lists = near, dist.view(u64), floor.view(u64)

    def search(counts: Array, most: int, bound: Array) -> None:
        backend.search(unique, Search(todo, counts, most, comp, 0, bound, 0, near, dist, floor))
        launch(_take_up, batch * most, todo, counts, most, *offers, *lists, bound_bits)

    launch(_step_lengths, count, spans, packed.x, packed.scaling.caps, packed.scaling.power, step, cost=20)
    if unique.duplicates:
        launch(_join_copies, batch * n, unique.inverse.ravel(), spans, unique.members, edge_key, cost=100)
    target[:], length[:] = -1, FAR
    search(unique.sizes, unique.width, bound[:0])
    for _ in range(MAX_ROUNDS):
        launch(_choose, count, *offers, bound_bits, spans, unique.members, largest, key)
        launch(_hook, count, comp, key, bound, spans, point_of, parent, edge_key, edge_dist)
        launch(_merge, count, comp, parent, size, bound, key, spans, largest)
        counts = xp.zeros(batch + 1, dtype=i32)
        launch(_propose, count, *offers, *lists, step.view(u64), bound_bits)
        launch(_find_stale, count, *offers, bound_bits, largest, unique.sizes, spans, todo, counts)
        *waiting, unfinished = to_host(counts).tolist()
        if not unfinished:
            break
        if max(waiting):
            search(counts[:batch], max(waiting), bound)
    else:
        raise RuntimeError("the spanning tree did not come together; please report this")

    real = xp.flatnonzero(edge_key >= 0).reshape(batch, n - 1)
    keys = edge_key[real]
    u = keys & 0x7FFFFFFF
    return Edges(u, u ^ (keys >> 31), edge_dist[real])


def _step_lengths(first: int, stop: int, spans: Array, x: Array, caps: Array, power: int, step: Array) -> None:
    """From each site to the next, which bounds a component that has no other edge yet."""
    for point in range(first + thread(), stop, threads()):
        step[point] = FAR
        if point + 1 < step.shape[0] and spans[point + 1, SUBSET] == spans[point, SUBSET]:  # noqa: SIM102
            if spans[point + 1, FIRST] < spans[point + 1, STOP]:
                step[point] = distance(x, point, point + 1, caps, spans[point, SUBSET], power)


def _join_copies(first: int, stop: int, inverse: Array, spans: Array, members: Array, edge_key: Array) -> None:
    """Copies join by least xor: one edge at each branch of their trie, that is between two neighbours.

    It takes the earlier one's place in `edge_key`. The last place of a site is for the site's own edge.
    """
    for at in range(first + thread(), stop, threads()):
        point = inverse[at]
        if at + 1 < spans[point, STOP]:
            bit = top_bit(members[at] ^ members[at + 1])
            split = members[at + 1] & -bit
            low = lower_bound(members, max(spans[point, FIRST], at + 1 - bit), at, split - bit)
            high = lower_bound(members, at + 1, spans[point, STOP], split + bit)
            edge_key[at] = least_pair(members, low, at + 1, at + 1, high, bit)


def _advance(point: int, comp: Array, target: Array, length: Array, near: Array, dist: Array, floor: Array) -> None:
    """Aim a site at its first listed neighbour in another component; or at -1, with the floor for a length."""
    found, bits = i32(-1), floor[point]
    for at in range(near.shape[1] - 1, -1, -1):
        other = near[point, at]
        outside = comp[other if other >= 0 else point] != comp[point]
        found, bits = other if outside else found, dist[point, at] if outside else bits
    target[point], length[point] = found, bits


def _take_up(
    first: int, stop: int, todo: Array, counts: Array, most: int, comp: Array, target: Array, length: Array,
    near: Array, dist: Array, floor: Array, bound: Array,
) -> None:  # fmt: skip
    """After a search, bring each bound down to its component's shortest edge."""
    for item in range(first + thread(), stop, threads()):
        b = item // most
        if item - b * most < counts[b]:
            point = todo[b, item - b * most]
            _advance(point, comp, target, length, near, dist, floor)
            if target[point] >= 0:
                lower(bound, comp[point], length[point])


def _propose(
    first: int, stop: int, comp: Array, target: Array, length: Array, near: Array, dist: Array, floor: Array,
    step: Array, bound: Array,
) -> None:  # fmt: skip
    """Bound the components at both ends of each site's best known edge."""
    for point in range(first + thread(), stop, threads()):
        own = comp[point]
        if target[point] >= 0:
            _advance(point, comp, target, length, near, dist, floor)
        other, bits = target[point], length[point]
        if other < 0:
            other, bits = min(point + 1, stop - 1), step[point]
        if comp[other] != own:
            lower(bound, own, bits)
            lower(bound, comp[other], bits)


def _rests(own: int, largest: Array, b: int) -> bool:
    """The largest component needs no edge of its own, and its search would be the dearest."""
    return i64(largest[b] & u64(0xFFFFFFFF)) == own + 1


def _find_stale(
    first: int, stop: int, comp: Array, target: Array, length: Array, bound: Array,
    largest: Array, sizes: Array, spans: Array, todo: Array, counts: Array,
) -> None:  # fmt: skip
    """List the sites to search again. The last of `counts` says whether any tree is unfinished."""
    for point in range(first + thread(), stop, threads()):
        own = comp[point]
        stale = (target[point] < 0) & (length[point] <= bound[own])
        if stale | (own == point):
            b = spans[point, SUBSET]
            if point - b * todo.shape[1] < sizes[b] and sizes[b] > 1 and not _rests(own, largest, b):
                counts[sizes.shape[0]] = 1
                if stale:
                    todo[b, atomic_add(counts, b, 1)] = point


def _choose(
    first: int, stop: int, comp: Array, target: Array, length: Array, bound: Array,
    spans: Array, members: Array, largest: Array, key: Array,
) -> None:  # fmt: skip
    """Find the least key among each component's shortest edges."""
    for point in range(first + thread(), stop, threads()):
        own = comp[point]
        if (length[point] == bound[own]) & (target[point] >= 0) and not _rests(own, largest, spans[point, SUBSET]):
            lower(key, own, u64(point_key(spans, members, point, target[point])))


def _hook(
    first: int, stop: int, comp: Array, key: Array, bound: Array, spans: Array, point_of: Array,
    parent: Array, edge_key: Array, edge_dist: Array,
) -> None:  # fmt: skip
    """Hang each component on the other end of its edge. Of two that chose the same edge, the lower stays a root."""
    for own in range(first + thread(), stop, threads()):
        chosen = i64(key[own])
        if chosen != NO_KEY:
            b, low = spans[own, SUBSET], i32(chosen & 0x7FFFFFFF)
            other = comp[point_of[b, low]] ^ comp[point_of[b, low ^ i32(chosen >> 31)]] ^ own
            if other < own or key[other] != key[own]:
                parent[own] = other
                edge_key[spans[own, STOP] - 1], edge_dist[spans[own, STOP] - 1] = chosen, bound[own]


def _root(parent: Array, at: int) -> int:
    """Shortens the path on its way. Only an ancestor is ever written, so other threads may do the same."""
    above = parent[at]
    while above != at:
        higher = parent[above]
        if higher != above:
            parent[at] = higher
        at, above = above, higher
    return i32(at)


def _merge(
    first: int, stop: int, comp: Array, parent: Array, size: Array, bound: Array, key: Array,
    spans: Array, largest: Array,
) -> None:  # fmt: skip
    for point in range(first + thread(), stop, threads()):
        own = comp[point]
        root = _root(parent, own)
        comp[point] = root
        if own == point:
            bound[point], key[point] = FAR, u64(NO_KEY)
            if root != point:
                rank = u64((i64(atomic_add(size, root, size[point]) + size[point]) << 32) | (root + 1))
                if rank > largest[spans[point, SUBSET]]:
                    atomic_max(largest, spans[point, SUBSET], rank)


def components(backend: CompiledBackend, tree: Edges, keep: Array) -> Array:
    xp = backend.xp
    batch, n = keep.shape[0], keep.shape[1] + 1
    start = backend.arange(batch)[:, None] * n
    ends = xp.stack([tree.u + start, xp.where(keep, tree.v, tree.u) + start]).astype(i32).reshape(2, -1)
    parent, roots = xp.arange(batch * n, dtype=i32), xp.empty(batch * n, dtype=i32)
    backend.launch(_unite, keep.size, ends, parent)
    backend.launch(_roots, batch * n, parent, roots)
    return roots.reshape(batch, n) - start


def _unite(first: int, stop: int, ends: Array, parent: Array) -> None:
    for edge in range(first + thread(), stop, threads()):
        a, b = _root(parent, ends[0, edge]), _root(parent, ends[1, edge])
        while a != b:
            low, high = min(a, b), max(a, b)
            seen = atomic_cas(parent, high, high, low)
            if seen == high:
                break
            a, b = _root(parent, seen), low  # another thread hung it first; `seen` is lower, so this ends


def _roots(first: int, stop: int, parent: Array, roots: Array) -> None:
    for at in range(first + thread(), stop, threads()):
        roots[at] = _root(parent, at)
