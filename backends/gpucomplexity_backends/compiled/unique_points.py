"""The distinct points of a batch, ready to be searched.

Duplicates would make every search quadratic, so all copies of a point form one *site*. It keeps their row
numbers, by which the tie rule orders it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..arrays import take_rows, to_host
from ..protocol import Array
from .dialect import f32, i32, thread, threads
from .float32_filter import LEAF, Float32Scaling, Packed, pack
from .kdtree import bounding_boxes, tree_order

if TYPE_CHECKING:
    from . import CompiledBackend

PLACE, FIRST, STOP, SUBSET = range(4)


@dataclass(frozen=True)
class UniquePoints:
    """Site p of member b has the number ``b * width + p``. Other queries are numbered after the sites."""

    packed: Packed
    sizes: Array
    """(batch,): the sites of each member. The rest of its width is padding."""
    spans: Array
    """For each number: its PLACE in `packed`, its run FIRST to STOP in `members`, and its MEMBER."""
    members: Array
    """Row numbers: n for each member, grouped by site; then 0 .. n - 1, for queries that are single rows."""
    duplicates: bool
    inverse: Array
    """(batch, n): the site that each entry of `members` belongs to."""
    boxes: Array
    axes: Array
    """No boxes and no axes mean a search by brute force."""

    @property
    def width(self) -> int:
        return self.packed.width

    def of_rows(self, backend: CompiledBackend) -> Array:
        """(batch, n): each row's site."""
        unique = backend.xp.empty_like(self.inverse)
        rows = self.members[: unique.size].reshape(unique.shape)
        unique[backend.arange(len(unique))[:, None], rows] = self.inverse
        return unique

    @property
    def count(self) -> int:
        return len(self.sizes) * self.width


def find_unique_points(
    backend: CompiledBackend, points: Array, unique_id: Array, scaling: Float32Scaling
) -> UniquePoints:
    """One site for each value of (batch, n) `unique_id`."""
    xp = backend.xp
    batch, n, d = points.shape
    rows = xp.arange(n, dtype=xp.int64)
    members, starts, sizes, duplicates = _runs(backend, unique_id)
    most = starts.shape[1] - 1
    if duplicates:
        points = take_rows(backend, points, take_rows(backend, members, xp.minimum(starts[:, :-1], n - 1)))

    width = most + -most % LEAF
    order = backend.full((batch, width), 0, xp.int64)
    order[:, :most] = tree_order(backend, points, sizes, scaling) if backend.orders(most, d) else rows[:most]
    packed = pack(backend, take_rows(backend, points, order), scaling)

    subset = backend.arange(batch)[:, None]
    real = backend.arange(width) < sizes[:, None]
    first = take_rows(backend, starts, order) + subset * n
    stop = xp.where(real, take_rows(backend, starts, order + 1) + subset * n, first)
    spans = _spans(backend, backend.arange(batch * width).reshape(batch, width), first, stop)
    inverse = xp.empty(batch * n, dtype=i32)
    backend.launch(_find_inverse, len(spans), spans, inverse)
    no_tree = xp.empty((batch, 0, d, 2), dtype=f32), xp.empty((batch, 0), dtype=i32)
    tree = bounding_boxes(backend, packed, sizes) if backend.prefers_tree(most, d) else no_tree
    members = xp.concat([members.ravel(), rows]).astype(i32)
    return UniquePoints(packed, sizes, spans, members, duplicates, inverse.reshape(batch, n), *tree)


def _runs(backend: CompiledBackend, unique_id: Array) -> tuple[Array, Array, Array, bool]:
    """Row numbers grouped by content, where each group starts (then n), how many, and if any is shared."""
    xp = backend.xp
    batch, n = unique_id.shape
    rows = xp.arange(n + 1, dtype=xp.int64)
    sizes = (unique_id.max(axis=1) + 1).astype(i32)
    least, most = to_host(xp.stack([sizes.min(), sizes.max()])).tolist()
    if least == n:
        return xp.tile(rows[:n], (batch, 1)), xp.tile(rows, (batch, 1)), sizes, False
    bits = n.bit_length()
    members = xp.sort((unique_id << bits) | rows[:n], axis=1, stable=False) & ((1 << bits) - 1)
    starts = xp.cumulative_sum(backend.bincount(unique_id, most), axis=1, include_initial=True)
    return members, starts, sizes, True


def with_rows(backend: CompiledBackend, unique: UniquePoints) -> tuple[UniquePoints, Array]:
    """Add a query for each row. Also returns (batch, n): which row each stands for."""
    xp = backend.xp
    batch, n = unique.inverse.shape
    order = xp.argsort(unique.inverse, axis=1, stable=False)  # neighbouring queries walk the tree alike
    rows = take_rows(backend, unique.members[: batch * n].reshape(batch, n), order)
    return _with_queries(backend, unique, take_rows(backend, unique.inverse, order), rows), rows


def with_new_points(
    backend: CompiledBackend, unique: UniquePoints, queries: Array, tie_ids: Array
) -> tuple[UniquePoints, Array]:
    """Add a query for each of (batch, m, features) points. Also returns which point each stands for."""
    batch, m, _ = queries.shape
    scaling = unique.packed.scaling
    order = tree_order(backend, queries, backend.full((batch,), m, i32), scaling)
    more = pack(backend, take_rows(backend, queries, order), scaling)
    places = unique.count + backend.arange(batch)[:, None] * more.width + backend.arange(m)
    unique = replace(unique, packed=unique.packed.joined(backend.xp, more))
    return _with_queries(backend, unique, places, take_rows(backend, tie_ids, order)), order


def _with_queries(backend: CompiledBackend, unique: UniquePoints, places: Array, rows: Array) -> UniquePoints:
    first = rows + unique.inverse.size
    return replace(unique, spans=backend.xp.concat([unique.spans, _spans(backend, places, first, first + 1)]))


def _spans(backend: CompiledBackend, place: Array, first: Array, stop: Array) -> Array:
    spans = backend.xp.empty((*place.shape, 4), dtype=i32)
    for column, values in enumerate((place, first, stop, backend.arange(len(place))[:, None])):
        spans[:, :, column] = values
    return spans.reshape(-1, 4)


def _find_inverse(first: int, stop: int, spans: Array, inverse: Array) -> None:
    for point in range(first + thread(), stop, threads()):
        for at in range(spans[point, FIRST], spans[point, STOP]):
            inverse[at] = point
