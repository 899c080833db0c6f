"""The unique points of a batch, ready to be searched.

Duplicates would make every search quadratic, so all copies of a row form one *point*. It keeps their row
numbers, by which the tie rule orders it.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ..arrays import to_host
from ..lazy_points import LazyPoints, select_rows
from ..protocol import Array
from .dialect import f32, i32, thread, threads
from .float32_filter import LEAF, Float32Scaling, Packed, pack
from .kdtree import bounding_boxes, tree_order

if TYPE_CHECKING:
    from . import CompiledBackend

PLACE, FIRST, STOP, SUBSET = range(4)


@dataclass(frozen=True)
class UniquePoints:
    """The unique points of each subset. Point p of subset b has the number ``b * width + p``.

    Other queries are numbered after the points.
    """

    packed: Packed
    sizes: Array
    """(batch,): the points of each subset. The rest of its width is padding."""
    spans: Array
    """For each number: its PLACE in `packed`, its run FIRST to STOP in `members`, and its SUBSET."""
    members: Array
    """Row numbers: n for each subset, grouped by point; then 0 .. n - 1, for queries that are single rows."""
    duplicates: bool
    inverse: Array
    """(batch, n): the point that each entry of `members` belongs to."""
    boxes: Array
    axes: Array
    """The k-d tree. No boxes and no axes mean a search by brute force."""
    derived: dict[str, Any] = field(default_factory=dict, init=False)
    """What a backend's search has made of these points, for its next call."""

    @property
    def width(self) -> int:
        return self.packed.width

    @property
    def count(self) -> int:
        return len(self.sizes) * self.width

    def of_rows(self, backend: CompiledBackend) -> Array:
        """(batch, n): each row's point."""
        if not self.duplicates:
            return self.inverse
        points = backend.xp.empty_like(self.inverse)
        rows = self.members[: points.size].reshape(points.shape)
        points[backend.arange(len(points))[:, None], rows] = self.inverse
        return points


def find_unique_points(
    backend: CompiledBackend, points: Array, unique_id: Array, scaling: Float32Scaling, searched: bool = True
) -> UniquePoints:
    """One point for each value of (batch, n) `unique_id`. Unless they will be `searched`, they get no k-d tree."""
    xp = backend.xp
    batch, n, d = points.shape
    searched = searched and not isinstance(points, LazyPoints)  # each of their blocks gets its own
    sizes = (unique_id.max(axis=1) + 1).astype(i32)
    counts = to_host(sizes)
    most, duplicates = int(counts.max()), bool(counts.min() < n)
    members = xp.empty((batch + 1, n), dtype=i32)
    members[:] = backend.arange(n)
    if duplicates:
        bits = n.bit_length()
        keys = xp.sort((unique_id << bits) | backend.arange(n), axis=1, stable=False)
        members[:batch] = keys & ((1 << bits) - 1)
        starts = xp.cumulative_sum(backend.bincount(unique_id, most), axis=1, include_initial=True)
        first_rows = backend.take_rows(members[:batch], xp.minimum(starts[:, :-1], n - 1))
        points = select_rows(backend, points, first_rows)
    else:
        starts = xp.empty((batch, 0), dtype=xp.int64)

    if searched and backend.orders(most, d, scaling.form):
        order = tree_order(backend, points, sizes, scaling, width=most + -most % LEAF)
        points = backend.take_rows(points, order)
    else:
        order = xp.empty((batch, 0), dtype=xp.int64)
    packed = pack(backend, points, scaling)
    spans, numbers = xp.empty((batch * packed.width, 4), dtype=i32), xp.empty((batch, most), dtype=i32)
    backend.launch(_point_spans, len(spans), order, starts, sizes, n, packed.width, spans, numbers, cost=3)
    inverse = backend.take_rows(numbers, keys >> bits) if duplicates else numbers
    no_tree = xp.empty((batch, 0, d, 2), dtype=f32), xp.empty((batch, 0), dtype=i32)
    tree = bounding_boxes(backend, packed, sizes) if searched and backend.prefers_tree(most, d) else no_tree
    return UniquePoints(packed, sizes, spans, members.ravel(), duplicates, inverse, *tree)


def _point_spans(
    first: int, stop: int, order: Array, starts: Array, sizes: Array, n: int, width: int, spans: Array, numbers: Array
) -> None:
    """Fill `spans`, and `numbers` with the point of each unique id. An empty `order` or `starts` is the identity."""
    for point in range(first + thread(), stop, threads()):
        b = point // width
        at, low, high = point - b * width, b * n, b * n
        if at < sizes[b]:
            if order.size:
                at = i32(order[b, at])
            low += i32(starts[b, at]) if starts.size else i32(at)
            high += i32(starts[b, at + 1]) if starts.size else i32(at + 1)
            numbers[b, at] = point
        spans[point, PLACE], spans[point, FIRST], spans[point, STOP], spans[point, SUBSET] = point, low, high, b


def with_rows(backend: CompiledBackend, unique: UniquePoints) -> tuple[UniquePoints, Array]:
    """Add a query for each row. Also returns (batch, n): which row each stands for."""
    batch, n = unique.inverse.shape
    order = backend.xp.argsort(unique.inverse, axis=1, stable=False)  # neighbouring queries walk the tree alike
    rows = backend.take_rows(unique.members[: batch * n].reshape(batch, n), order)
    return _with_queries(backend, unique, backend.take_rows(unique.inverse, order), rows), rows


def with_new_points(
    backend: CompiledBackend, unique: UniquePoints, queries: Array, tie_ids: Array
) -> tuple[UniquePoints, Array]:
    """Add a query for each of (batch, m, features) points. Also returns which point each stands for."""
    batch, m, d = queries.shape
    scaling, order = unique.packed.scaling, backend.xp.broadcast_to(backend.arange(m), (batch, m))
    if backend.orders(unique.width, d, scaling.form):
        order = tree_order(backend, queries, backend.full((batch,), m, i32), scaling)
        queries, tie_ids = backend.take_rows(queries, order), backend.take_rows(tie_ids, order)
    more = pack(backend, queries, scaling)
    places = unique.count + backend.arange(batch)[:, None] * more.width + backend.arange(m)
    unique = replace(unique, packed=unique.packed.joined(more))
    return _with_queries(backend, unique, places, tie_ids), order


def _with_queries(backend: CompiledBackend, unique: UniquePoints, places: Array, rows: Array) -> UniquePoints:
    spans, first = backend.xp.empty((*places.shape, 4), dtype=i32), rows + unique.inverse.size
    for column, values in enumerate((places, first, first + 1, backend.arange(len(places))[:, None])):
        spans[:, :, column] = values
    return replace(unique, spans=backend.xp.concat([unique.spans, spans.reshape(-1, 4)]))
