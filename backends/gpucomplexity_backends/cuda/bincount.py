"""Counting on the GPU, with one counter for each id.

CuPy's `bincount` gives each of hundreds of blocks its own copy of all the counters. A batch has millions, so
that takes gigabytes beyond any budget, and CUB finds a block's copy by a 32-bit product.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import atomic_add, i32, thread, threads, u64
from ..protocol import Array

if TYPE_CHECKING:
    from . import CupyBackend

STRIP = 8
"""Ids for each thread. It adds a run of equal ones at once."""


def bincount(backend: CupyBackend, ids: Array, size: int) -> Array:
    xp, (batch, m) = backend.xp, ids.shape
    counts, strips = xp.zeros((batch, size), dtype=u64), -(-m // STRIP)
    backend.launch(_bincount, batch * strips, xp.asarray(ids, dtype=xp.int64), strips, counts)
    return counts.view(xp.int64)


def _bincount(first: int, stop: int, ids: Array, strips: int, counts: Array) -> None:
    for item in range(first + thread(), stop, threads()):
        b = item // strips
        low = (item - b * strips) * STRIP
        high = min(low + STRIP, i32(ids.shape[1]))
        for at in range(low, high):
            if at + 1 == high or ids[b, at + 1] != ids[b, at]:
                if ids[b, at] < counts.shape[1]:
                    atomic_add(counts, (b, i32(ids[b, at])), u64(at + 1 - low))
                low = at + 1
