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
from .kdtree import bounding_boxes, tree_order
from .rough import LEAF, Frame, Packed, pack

if TYPE_CHECKING:
    from . import CompiledBackend

PLACE, FIRST, STOP, MEMBER = range(4)


@dataclass(frozen=True)
class Sites:
    """Site p of member b has the number ``b * width + p``. Other queries are numbered after the sites."""

    packed: Packed
    sizes: Array
    """(batch,): the sites of each member. The rest of its width is padding."""
    spans: Array
    """For each number: its PLACE in `packed`, its run FIRST to STOP in `members`, and its MEMBER."""
    members: Array
    """Row numbers: n for each member, grouped by site; then 0 .. n - 1, for queries that are single rows."""
    duplicates: bool
    home: Array
    """(batch, n): the site that each entry of `members` belongs to."""
    boxes: Array
    axes: Array
    """No boxes and no axes mean a search by brute force."""

    @property
    def width(self) -> int:
        return self.packed.width

    def of_rows(self, backend: CompiledBackend) -> Array:
        """(batch, n): each row's site."""
        sites = backend.xp.empty_like(self.home)
        rows = self.members[: sites.size].reshape(sites.shape)
        sites[backend.arange(len(sites))[:, None], rows] = self.home
        return sites

    @property
    def count(self) -> int:
        return len(self.sizes) * self.width


def find_sites(backend: CompiledBackend, points: Array, content: Array, frame: Frame) -> Sites:
    """One site for each value of (batch, n) `content`."""
    xp = backend.xp
    batch, n, d = points.shape
    rows = xp.arange(n, dtype=xp.int64)
    members, starts, sizes, duplicates = _runs(backend, content)
    most = starts.shape[1] - 1
    if duplicates:
        points = take_rows(backend, points, take_rows(backend, members, xp.minimum(starts[:, :-1], n - 1)))

    width = most + -most % LEAF
    order = backend.full((batch, width), 0, xp.int64)
    order[:, :most] = tree_order(backend, points, sizes, frame) if backend.orders(most, d) else rows[:most]
    packed = pack(backend, take_rows(backend, points, order), frame)

    member = backend.arange(batch)[:, None]
    real = backend.arange(width) < sizes[:, None]
    first = take_rows(backend, starts, order) + member * n
    stop = xp.where(real, take_rows(backend, starts, order + 1) + member * n, first)
    spans = _spans(backend, backend.arange(batch * width).reshape(batch, width), first, stop)
    home = xp.empty(batch * n, dtype=i32)
    backend.launch(_find_homes, len(spans), spans, home)
    no_tree = xp.empty((batch, 0, d, 2), dtype=f32), xp.empty((batch, 0), dtype=i32)
    tree = bounding_boxes(backend, packed, sizes) if backend.prefers_tree(most, d) else no_tree
    members = xp.concat([members.ravel(), rows]).astype(i32)
    return Sites(packed, sizes, spans, members, duplicates, home.reshape(batch, n), *tree)


def _runs(backend: CompiledBackend, content: Array) -> tuple[Array, Array, Array, bool]:
    """Row numbers grouped by content, where each group starts (then n), how many, and if any is shared."""
    xp = backend.xp
    batch, n = content.shape
    rows = xp.arange(n + 1, dtype=xp.int64)
    sizes = (content.max(axis=1) + 1).astype(i32)
    least, most = to_host(xp.stack([sizes.min(), sizes.max()])).tolist()
    if least == n:
        return xp.tile(rows[:n], (batch, 1)), xp.tile(rows, (batch, 1)), sizes, False
    bits = n.bit_length()
    members = xp.sort((content << bits) | rows[:n], axis=1, stable=False) & ((1 << bits) - 1)
    starts = xp.cumulative_sum(backend.tally(content, most), axis=1, include_initial=True)
    return members, starts, sizes, True


def with_rows(backend: CompiledBackend, sites: Sites) -> tuple[Sites, Array]:
    """Add a query for each row. Also returns (batch, n): which row each stands for."""
    xp = backend.xp
    batch, n = sites.home.shape
    order = xp.argsort(sites.home, axis=1, stable=False)  # neighbouring queries walk the tree alike
    rows = take_rows(backend, sites.members[: batch * n].reshape(batch, n), order)
    return _with_queries(backend, sites, take_rows(backend, sites.home, order), rows), rows


def with_guests(backend: CompiledBackend, sites: Sites, guests: Array) -> tuple[Sites, Array]:
    """Add a query for each of (batch, m, features) points. Also returns which point each stands for."""
    batch, m, _ = guests.shape
    frame = sites.packed.frame
    order = tree_order(backend, guests, backend.full((batch,), m, i32), frame)
    more = pack(backend, take_rows(backend, guests, order), frame)
    places = sites.count + backend.arange(batch)[:, None] * more.width + backend.arange(m)
    return _with_queries(backend, replace(sites, packed=sites.packed.joined(backend.xp, more)), places, order), order


def _with_queries(backend: CompiledBackend, sites: Sites, places: Array, rows: Array) -> Sites:
    first = rows + sites.home.size
    return replace(sites, spans=backend.xp.concat([sites.spans, _spans(backend, places, first, first + 1)]))


def _spans(backend: CompiledBackend, place: Array, first: Array, stop: Array) -> Array:
    spans = backend.xp.empty((*place.shape, 4), dtype=i32)
    for column, values in enumerate((place, first, stop, backend.arange(len(place))[:, None])):
        spans[:, :, column] = values
    return spans.reshape(-1, 4)


def _find_homes(first: int, stop: int, spans: Array, home: Array) -> None:
    for site in range(first + thread(), stop, threads()):
        for at in range(spans[site, FIRST], spans[site, STOP]):
            home[at] = site
