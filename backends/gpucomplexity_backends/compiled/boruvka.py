"""The minimum spanning tree of unique points by Boruvka's algorithm, and the trees among each point's copies.

In a round, every component takes its least edge to another. Each point keeps a list of its nearest points
outside its component, and is searched again only when the list is used up and what lies beyond it could
still be that edge. A round waits for the device once. Minima are taken on the bits of distances.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..arrays import to_host
from ..lazy_points import LazyPoints
from ..protocol import Array, Edges
from .block_search import search_points
from .dialect import FAR, atomic_add, i32, i64, lift, lower, thread, threads, u64
from .float32_filter import distance
from .search import Search, new_lists, point_key
from .ties import NO_KEY, least_pair, lower_bound, top_bit
from .union_find import find_root, roots_of, unite
from .unique_points import FIRST, STOP, SUBSET, UniquePoints

if TYPE_CHECKING:
    from . import CompiledBackend

MAX_ROUNDS = 64
"""All components but one join another in every round, so 33 would do."""
NO_TREE = "the spanning tree did not come together; please report this"


def spanning_tree(backend: CompiledBackend, unique: UniquePoints, join: Callable | None = None) -> Edges:
    """The tree of all rows. A backend may `join` the unique points in another way than `join_points`."""
    xp, launch, spans, (batch, n) = backend.xp, backend.launch, unique.spans, unique.inverse.shape
    edge_key, edge_dist = xp.empty(batch * n, dtype=i64), xp.zeros(batch * n)
    if unique.duplicates:
        launch(_join_copies, batch * n, unique.inverse.ravel(), spans, unique.members, edge_key, cost=100)
    comp = (join or join_points)(backend, unique, edge_key, edge_dist)
    tree = Edges(xp.empty((batch, n - 1), dtype=i64), xp.empty((batch, n - 1), dtype=i64), xp.empty((batch, n - 1)))
    launch(_collect_edges, tree.u.size, comp, spans, unique.width, edge_key, edge_dist, *tree, cost=3)
    return tree


def join_points(backend: CompiledBackend, unique: UniquePoints, edge_key: Array, edge_dist: Array) -> Array:
    """Give `put_edge` the edge of every unique point but one in each subset, its root. Returns each point's root."""
    xp, launch, batch, count, spans = backend.xp, backend.launch, len(unique.sizes), unique.count, unique.spans
    comp, parent, target, size = xp.empty((4, count), dtype=i32)
    (length, bound), key, largest = xp.empty((2, count)), xp.empty(count, dtype=u64), xp.zeros(batch, dtype=u64)
    near, dist, floor = new_lists(backend, count, backend.neighbours_kept(unique))
    todo, point_of = xp.empty((batch, unique.width), dtype=i32), unique.of_rows(backend)
    step, bound_bits, offers = step_lengths(backend, unique), bound.view(u64), (comp, target, length.view(u64))
    lists = near, dist.view(u64), floor.view(u64)

    def search(counts: Array, most: int, bound: Array) -> None:
        search_points(backend, unique, Search(todo, counts, most, comp, 0, bound, 0, near, dist, floor))
        launch(_take_up, batch * most, todo, counts, most, *offers, *lists, bound_bits)

    launch(_singletons, count, comp, parent, todo.ravel(), target, size, length, bound, key, cost=3)
    search(unique.sizes, unique.width, bound[:0])
    for counts in xp.zeros((MAX_ROUNDS, batch + 1), dtype=i32):
        launch(_choose, count, *offers, bound_bits, spans, unique.members, largest, key)
        launch(_hook, count, comp, key, bound, spans, point_of, parent, edge_key, edge_dist)
        launch(_merge, count, comp, parent, size, bound, key, spans, largest)
        launch(_propose, count, *offers, *lists, step.view(u64), bound_bits)
        launch(_find_stale, count, *offers, bound_bits, largest, unique.sizes, spans, todo, counts)
        *waiting, unfinished = to_host(counts).tolist()
        if not unfinished:
            return comp
        if max(waiting):
            search(counts[:batch], max(waiting), bound)
    raise RuntimeError(NO_TREE)


def put_edge(spans: Array, point: int, key: int, length: float, edge_key: Array, edge_dist: Array) -> None:
    """Note the edge by which a root stops being one, in the place of its last row."""
    edge_key[spans[point, STOP] - 1], edge_dist[spans[point, STOP] - 1] = key, length


def step_lengths(backend: CompiledBackend, unique: UniquePoints) -> Array:
    """The distance from each point to the next, which bounds a component that has no other edge yet."""
    if isinstance(unique.packed.points, LazyPoints):  # among wide rows that bound is too loose to repay reading them
        return backend.full((unique.count,), FAR)
    step, x, scaling = backend.xp.empty(unique.count), unique.packed.x, unique.packed.scaling
    backend.launch(_step_lengths, unique.count, unique.spans, x, scaling.caps, scaling.power, step, cost=x.shape[1] + 9)
    return step


def _collect_edges(
    first: int, stop: int, comp: Array, spans: Array, width: int, edge_key: Array, edge_dist: Array,
    u: Array, v: Array, length: Array,
) -> None:  # fmt: skip
    """Turn keys into edges. Every place in `edge_key` has one, but the last place of each subset's root."""
    m = i32(u.shape[1])
    for item in range(first + thread(), stop, threads()):
        b = item // m
        at = item + b + (1 if item + b >= spans[comp[b * width], STOP] - 1 else 0)
        low = edge_key[at] & 0x7FFFFFFF
        u[b, item - b * m], v[b, item - b * m], length[b, item - b * m] = low, low ^ (edge_key[at] >> 31), edge_dist[at]


def _singletons(
    first: int, stop: int, comp: Array, parent: Array, todo: Array, target: Array, size: Array,
    length: Array, bound: Array, key: Array,
) -> None:  # fmt: skip
    """Every point is a component that knows of no edge."""
    for point in range(first + thread(), stop, threads()):
        comp[point], parent[point], todo[point], target[point], size[point] = point, point, point, -1, 1
        length[point], bound[point], key[point] = FAR, FAR, u64(NO_KEY)


def _step_lengths(first: int, stop: int, spans: Array, x: Array, caps: Array, power: int, step: Array) -> None:
    for point in range(first + thread(), stop, threads()):
        step[point] = FAR
        if point + 1 < step.shape[0] and spans[point + 1, SUBSET] == spans[point, SUBSET]:  # noqa: SIM102
            if spans[point + 1, FIRST] < spans[point + 1, STOP]:
                step[point] = distance(x, point, point + 1, caps, spans[point, SUBSET], power)


def _join_copies(first: int, stop: int, inverse: Array, spans: Array, members: Array, edge_key: Array) -> None:
    """Copies join by least xor: one edge at each branch of their trie, that is between two neighbours.

    It takes the earlier one's place in `edge_key`. The last place of a point is for the point's own edge.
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
    """Aim a point at its first listed neighbour in another component; or at -1, with the floor for a length."""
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
    """Bound the components at both ends of each point's best known edge."""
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
    """Whether a component is the largest, which needs no edge of its own and whose search would be the dearest."""
    return i64(largest[b] & u64(0xFFFFFFFF)) == own + 1


def _find_stale(
    first: int, stop: int, comp: Array, target: Array, length: Array, bound: Array,
    largest: Array, sizes: Array, spans: Array, todo: Array, counts: Array,
) -> None:  # fmt: skip
    """List the points to search again. The last of `counts` says whether any tree is unfinished."""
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
                put_edge(spans, own, chosen, bound[own], edge_key, edge_dist)


def _merge(
    first: int, stop: int, comp: Array, parent: Array, size: Array, bound: Array, key: Array,
    spans: Array, largest: Array,
) -> None:  # fmt: skip
    """Give each point its new root, and find each subset's largest component."""
    for point in range(first + thread(), stop, threads()):
        own = comp[point]
        root = find_root(parent, own)
        comp[point] = root
        if own == point:
            bound[point], key[point] = FAR, u64(NO_KEY)
            if root != point:
                total = i64(atomic_add(size, root, size[point]) + size[point])
                lift(largest, spans[point, SUBSET], u64((total << 32) | (root + 1)))


def components(backend: CompiledBackend, tree: Edges, keep: Array) -> Array:
    """`NeighbourIndex.components`, by union-find."""
    xp, (batch, m) = backend.xp, keep.shape
    parent = xp.arange(batch * (m + 1), dtype=i32)
    backend.launch(_unite_ends, keep.size, *map(xp.ascontiguousarray, (tree.u, tree.v, keep)), parent)
    return roots_of(backend, parent, batch)


def _unite_ends(first: int, stop: int, u: Array, v: Array, keep: Array, parent: Array) -> None:
    m = i32(u.shape[1])
    for edge in range(first + thread(), stop, threads()):
        b = edge // m
        if keep[b, edge - b * m]:
            unite(parent, i32(b * (m + 1) + u[b, edge - b * m]), i32(b * (m + 1) + v[b, edge - b * m]))
