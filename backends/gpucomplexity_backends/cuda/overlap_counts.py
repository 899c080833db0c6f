"""The rows of each class within each class's range, on the GPU, in two passes over the columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cupyx import jit

from ..compiled.dialect import atomic_add, atomic_max, bits_of, f64, i32, u64
from ..protocol import Array
from .intrinsics import block, block_thread, unsigned_less
from .launches import THREADS

if TYPE_CHECKING:
    from . import CupyBackend

STRIP = 4096
"""Rows of one column for a block."""
STAGED = 4096
"""Counters that a block gathers in shared memory. With more classes, threads seldom meet in one atomic."""
SIGN = u64(1 << 63)


def overlap_counts(backend: CupyBackend, columns: Array, labels: Array, n_classes: int) -> Array:
    xp, (batch, width, n) = backend.xp, columns.shape
    ends = xp.zeros(batch * width * 2 * n_classes, dtype=u64)
    counts = xp.zeros((batch * width, n_classes * n_classes), dtype=u64)
    arguments, blocks = (columns, xp.asarray(labels, dtype=xp.int64), n_classes, ends), batch * width * -(-n // STRIP)
    backend.launch_blocks(_class_ranges, blocks, THREADS, *arguments)
    for low, high in backend.strips(blocks, 16 * min(n, STRIP) * n_classes):
        backend.launch_blocks(_count_overlap, high - low, THREADS, low, *arguments, counts)
    return counts.view(xp.int64).reshape(batch, width, n_classes, n_classes)


def _ordered_bits(value: float) -> int:
    """A uint64 above 0 that orders as the value does. Both zeros get the same."""
    bits = bits_of(value)
    return ~bits if value < f64(0) else bits | SIGN


def _strip(columns: Array, item: int) -> tuple[int, int, int, int]:
    """The subset, the feature and the rows of a block's strip."""
    width, n = i32(columns.shape[1]), i32(columns.shape[2])
    column = item // ((n + STRIP - 1) // STRIP)
    low = (item - column * ((n + STRIP - 1) // STRIP)) * STRIP
    return column // width, column % width, low, min(low + STRIP, n)


def _class_ranges(columns: Array, labels: Array, k: int, ends: Array) -> None:
    """Both ends are maxima that start at 0: the lower is kept with its bits inverted."""
    b, f, low, high = _strip(columns, block())
    column = b * i32(columns.shape[1]) + f
    for i in range(low + block_thread(), high, THREADS):
        bits, label = _ordered_bits(columns[b, f, i]), i32(labels[b, i])
        for end in jit.range(2, unroll=True):
            at, value = (2 * column + end) * k + label, bits if end else ~bits
            if unsigned_less(ends[at], value):
                atomic_max(ends, at, value)


def _count_overlap(first: int, columns: Array, labels: Array, k: int, ends: Array, counts: Array) -> None:
    staged = jit.shared_memory(i32, STAGED)
    b, f, low, high = _strip(columns, first + block())
    column = b * i32(columns.shape[1]) + f
    size = k * k if k * k <= STAGED else 0
    for at in range(block_thread(), size, THREADS):
        staged[at] = 0
    jit.syncthreads()
    for i in range(low + block_thread(), high, THREADS):
        bits, start = _ordered_bits(columns[b, f, i]), i32(labels[b, i]) * k
        for c in range(k):
            at = 2 * column * k + c
            if not (unsigned_less(ends[at], ~bits) or unsigned_less(ends[at + k], bits)):
                if size:
                    atomic_add(staged, start + c, 1)
                else:
                    atomic_add(counts, (column, start + c), u64(1))
    jit.syncthreads()
    for at in range(block_thread(), size, THREADS):
        if staged[at]:
            atomic_add(counts, (column, at), u64(staged[at]))
