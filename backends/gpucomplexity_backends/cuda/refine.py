"""The second step of a search over all pairs: from a row of lower bounds for each query to its list.

An *entry* of that row is a block of points, or in the form PRODUCTS a single point. Each lane of a query's warp
takes the least of every 32nd entry, and these are visited best first. Only if a lane's second least is within
the threshold too are its entries read again, and then by the whole warp.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import FORM, atomic_add, f32, f64, i32, u32, u64
from ..compiled.float32_filter import LEAF, SQUARES, to_approx
from ..compiled.search import Search, first_threshold, geometry
from ..compiled.unique_points import PLACE, UniquePoints
from ..protocol import Array
from .collectives import warp_item, warp_min, warp_sum
from .intrinsics import ballot, first_lane, fmax, fmin, from_lane, lane, max_registers
from .neighbour_lists import (
    NEVER,
    VISITED,
    begin,
    insert,
    lane_key,
    limit_of,
    list_threshold,
    settle,
    visit_block,
    within,
)  # fmt: skip

if TYPE_CHECKING:
    from . import CupyBackend

REGISTERS = 64
"""The kernel waits on memory, so more warps gain more than the spills in its rare exact comparisons lose."""
PRODUCTS = 4
"""A form beside those of `float32_filter`: the row holds products of points of length HALF_LENGTH."""
HALF_LENGTH = f32(256)
TWICE = f32(2 / 256**2)


def refine(
    backend: CupyBackend, unique: UniquePoints, search: Search, approx: Array, low: int, bounds: Array, first: int,
    shrink: float, form: int, *, visits: Array = None, ties: Array = None,
) -> None:  # fmt: skip
    """Bring the lists of the queries from `low` on up to date with (batch, m, entries) `bounds`.

    Products may come in tiles, of the points from `first` on; `approx` then carries the lists from one to the next.
    If given, `visits` counts the entries that are visited, and `ties` the points that tie with the last of a list.
    """
    packed, scaling, (batch, m, entries) = unique.packed, unique.packed.scaling, bounds.shape
    is_last = int(form != PRODUCTS or first + entries == unique.width)
    visits = backend.xp.empty(0, dtype=i32) if visits is None else visits
    ties = backend.xp.empty(0, dtype=i32) if ties is None else ties
    queries = search.todo, search.counts, low, bounds, first, is_last, visits, packed.norms, shrink
    points = packed.blocks.ravel(), packed.abs_error, scaling.scale, scaling.approx_caps, unique.sizes, unique.width
    wanted = search.group, search.alike, search.bound.view(u64)
    lists = search.base, search.near, approx, search.dist, search.floor
    backend.launch_warps(_refine, batch * m, *queries, *points, *wanted, *lists, *geometry(unique), ties, form=form)


def _lower_bound(
    bounds: Array, b: int, row: int, entry: int, start: int, norm: float, norms: Array, shrink: float,
    group: Array, own: int, alike: int,
) -> float:  # fmt: skip
    """Of an entry, less the query's own square."""
    value = bounds[b, row, entry]
    if FORM == PRODUCTS:
        theirs = norms[start + entry]
        value = theirs * (theirs * shrink - value * (norm * TWICE))
        value = value if (group[start + entry] == own) == (alike == 1) else NEVER
    return value


def _warp_distance(x: Array, i: int, j: int, scale: float) -> float:
    """An approximate Euclidean distance. Its float64 sum errs far less than the bound allows."""
    total = f64(0)
    for f in range(lane(), i32(x.shape[1]), 32):
        total += (x[i, f] - x[j, f]) * (x[i, f] - x[j, f])
    return to_approx(warp_sum(total), scale, 2)


def _refine(
    count: int, todo: Array, counts: Array, low: int, bounds: Array, first: int, is_last: int, visits: Array,
    norms: Array, shrink: float, blocks: Array, abs_errors: Array, scale: Array, approx_caps: Array,
    sizes: Array, width: int, group: Array, alike: int, bound: Array,
    base: int, near: Array, approx: Array, dist: Array, floor: Array,
    spans: Array, members: Array, x: Array, caps: Array, power: int, ties: Array,
) -> None:  # fmt: skip
    max_registers(REGISTERS)
    b = warp_item() // i32(bounds.shape[1])
    row, d, start = warp_item() - b * i32(bounds.shape[1]), i32(x.shape[1]), b * width + first
    if warp_item() >= count or low + row >= counts[b]:
        return
    q = todo[b, low + row]
    place, own, slot = spans[q, PLACE], group[q], q - base
    abs_error, norm, limit = abs_errors[place], norms[place], limit_of(bound, own)
    square, entries = f32(0), (sizes[b] + LEAF - 1) >> 5
    if FORM % PRODUCTS == SQUARES:
        square = norm * norm * shrink
    if FORM == PRODUCTS:
        entries = min(i32(bounds.shape[2]), sizes[b] - first)
    if first == 0:
        begin(slot, near, approx)
    threshold = first_threshold(limit, scale[b], abs_error, d, power)
    threshold = fmin(threshold, list_threshold(slot, approx, abs_error, d, power))

    least, second, best = NEVER, NEVER, 0
    for entry in range(lane(), entries, 32):
        value = _lower_bound(bounds, b, row, entry, start, norm, norms, shrink, group, own, alike)
        least, second, best = fmin(least, value), fmin(second, fmax(least, value)), entry if value < least else best

    key, entry, again, skipped, unread = lane_key(least + square), best, entries + 0, 0, ~u32(0)
    while True:
        top = warp_min(key)
        if within(top, threshold):
            key, chosen = VISITED if key == top else key, from_lane(entry, top & 31)
            if visits.size > 0 and lane() == 0:
                atomic_add(visits, 0, 1)
            if FORM == PRODUCTS:
                value = _warp_distance(x, place, start + chosen, scale[b])
                if value <= threshold:
                    value = insert(
                        value, start + chosen, q, abs_error, slot, near, approx, spans, members, x, caps, power, ties
                    )
                    threshold = fmin(threshold, value)
            else:
                threshold = visit_block(
                    start + chosen * LEAF, sizes[b] - chosen * LEAF, threshold, b, place, own,
                    blocks, approx_caps, group, alike, q, abs_error, slot, near, approx,
                    spans, members, x, caps, power, ties,
                )  # fmt: skip
            continue
        if again >= entries:
            unread &= ballot(second + square <= threshold)
            if not unread:
                break
            again = first_lane(unread)
            skipped, unread = from_lane(best, again), unread & (unread - u32(1))
        key, entry, again = VISITED, again + 32 * lane(), again + 32 * 32
        if entry < entries and entry != skipped:
            key = lane_key(_lower_bound(bounds, b, row, entry, start, norm, norms, shrink, group, own, alike) + square)
    if is_last:
        settle(q, own, limit, bound, slot, near, dist, floor, spans, x, caps, power)
