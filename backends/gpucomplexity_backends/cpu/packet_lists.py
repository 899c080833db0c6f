"""The neighbour lists of a packet's 16 queries side by side, one in each lane, kept by a sorting network.

No step branches on a distance, so with few features this is several times quicker than `neighbour_lists`. An entry is
a float32 distance whose last bits number its point. One entry more than is wanted shows whether the others are
surely the nearest. A query for which it does not, as with ties, is left to `neighbour_lists`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..compiled.dialect import FAR, f32, i32, u32
from ..compiled.float32_filter import APPROX_FAR, LEAF, SQUARES, distance
from ..compiled.search import first_threshold
from ..compiled.unique_points import PLACE
from ..protocol import Array
from .simd import (
    LANES,
    aligned,
    blend,
    equal,
    first_lane,
    greater,
    lesser,
    load,
    load_one,
    splat,
    store,
    with_last_bits,
)
from .tile import add_term, offset_of

NUMBER_BITS = 10
MAX_POINTS = (1 << NUMBER_BITS) - LEAF
"""That a packet may have entered before its last leaf."""


def new_packet_lists(k: int) -> tuple:
    """The entries, also as bits; the distances that are about to enter; and the point behind each number."""
    room = aligned((LEAF + k + 4 - k % 4, LANES), f32)
    return room[LEAF:], room[LEAF:].view(i32), room[:LEAF], np.empty(MAX_POINTS + LEAF, i32)


def begin_packet(lists: tuple) -> None:
    for at in range(0, lists[0].size, LANES):
        store(lists[0], at, splat(APPROX_FAR))


def offer_points(
    lists: tuple, entered: int, block: int, chosen: int, packet: Array, points: tuple, b: int, group: Array, own: Any,
    alike: int,
) -> int:  # fmt: skip
    """Offer the `chosen` points of a block to every query that seeks them. Returns how many have now entered."""
    entries, _, waiting, numbered = lists
    blocks, _, _, caps, form = points
    count = 0
    while chosen:
        point, chosen = block * LEAF + first_lane(chosen), chosen & (chosen - 1)
        if form == SQUARES:  # a constant form lets the compiler take the branches out of the loop
            found = _to_point(packet, blocks, point, caps, b, SQUARES)
        else:
            found = _to_point(packet, blocks, point, caps, b, form)
        sought = equal(own, load_one(group, point)) ^ (alike - 1)
        store(waiting, count * LANES, blend(sought, with_last_bits(found, NUMBER_BITS, entered), splat(APPROX_FAR)))
        numbered[u32(entered)], entered, count = point, entered + 1, count + 1
    for top in range(0, entries.size, 4 * LANES):
        _sift(entries, top, waiting, count)
    return entered


def _to_point(packet: Array, blocks: Array, point: int, caps: Array, b: int, form: int) -> Any:
    d, at, total = len(packet), offset_of(blocks, point), splat(f32(0))
    for f in range(d):
        side = load(packet, f * LANES) - load_one(blocks, at + f * LEAF)
        total = add_term(total, side, load_one(caps, b * d + f), form)
    return total


def _sift(entries: Array, top: int, waiting: Array, count: int) -> None:
    """Pass the waiting keys through four places of the lists. What drops out at the end waits for the next four."""
    a, b = load(entries, top), load(entries, top + LANES)
    c, d = load(entries, top + 2 * LANES), load(entries, top + 3 * LANES)
    for at in range(0, count * LANES, LANES):
        key = load(waiting, at)
        a, key = lesser(a, key), greater(a, key)
        b, key = lesser(b, key), greater(b, key)
        c, key = lesser(c, key), greater(c, key)
        d, key = lesser(d, key), greater(d, key)
        store(waiting, at, key)
    for at, place in enumerate((a, b, c, d)):
        store(entries, top + at * LANES, place)


def packet_threshold(lists: tuple, k: int) -> Any:
    """No point outside a query's first k entries is nearer than this."""
    return with_last_bits(load(lists[0], k * LANES), NUMBER_BITS, 0)


def settle(
    lists: tuple, lane: int, threshold: float, q: int, b: int, abs_error: float, scale: float, near: Array,
    dist: Array, exact: tuple,
) -> bool:  # fmt: skip
    """Copy a lane to its query's `near` and `dist`. Returns whether that list is surely right."""
    entries, bits, _, numbered = lists
    spans, _, x, caps, power = exact
    k, place, last = len(near), spans[q, PLACE], -FAR
    if entries[k - 1, lane] >= APPROX_FAR:
        return False
    for at in range(k):
        point = numbered[bits[at, lane] & ((1 << NUMBER_BITS) - 1)]
        found = distance(x, place, point, caps, b, power)
        if found <= last:
            return False
        near[at], dist[at], last = point, found, found
    return first_threshold(last, scale, abs_error, x.shape[1], power) < threshold
