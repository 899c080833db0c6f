"""The tie rule for duplicates, whose row numbers stand in ascending runs of `members`.

Such a run is a binary trie, so the least xor is found without trying every pair.
"""

from __future__ import annotations

from ..protocol import Array
from .dialect import i64

NO_KEY = i64(1 << 62)


def pair_key(i: int, j: int) -> int:
    """(i xor j, min(i, j)) as one number."""
    return (i64(i ^ j) << 31) | i64(min(i, j))


def top_bit(value: int) -> int:
    value |= value >> 1
    value |= value >> 2
    value |= value >> 4
    value |= value >> 8
    value |= value >> 16
    return value - (value >> 1)


def lower_bound(members: Array, low: int, high: int, value: int) -> int:
    """The first place in [low, high) that holds `value` or more. Quickest when it is near `low`."""
    step = 1
    while low + step <= high and members[low + step - 1] < value:
        low += step
        step *= 2
    while step > 1:
        step >>= 1
        if low + step <= high and members[low + step - 1] < value:
            low += step
    return low


def by_xor(members: Array, low: int, high: int, i: int, rank: int) -> int:
    """The row in [low, high) with the least xor with i, or for a `rank` above 0 the next ones."""
    while high - low > 1:
        bit = top_bit(members[low] ^ members[high - 1])
        split = lower_bound(members, low, high, members[high - 1] & -bit)
        upper = (i & bit) != 0
        closer = high - split if upper else split - low
        if rank >= closer:
            rank -= closer
            upper = not upper
        if upper:
            low = split
        else:
            high = split
    return members[low]


def least_pair(members: Array, first: int, stop: int, low: int, high: int, floor: int) -> int:
    """The least key between runs [first, stop) and [low, high), whose xors are known to be `floor` or more."""
    if stop - first > high - low:
        first, stop, low, high = low, high, first, stop
    if high - low == 1:
        return pair_key(members[first], members[low])
    best = NO_KEY
    above = low
    for at in range(first, stop):
        i = members[at]
        above = lower_bound(members, above, high, i)
        # The members just below and above i share the most leading bits with it, as its best partner does.
        nearby = min(i ^ members[max(above - 1, low)], i ^ members[min(above, high - 1)])
        if top_bit(nearby) <= (best >> 31):
            best = min(best, pair_key(i, by_xor(members, low, high, i, 0)))
            if (best >> 31) <= floor:
                break
    return best
