"""`Backend.residual_overlap` on the GPU: a step is one launch over all features, and one that applies the best."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..compiled.dialect import f64, i32, i64
from ..protocol import Array
from .collectives import block_min, block_sum
from .intrinsics import block, block_thread, block_threads, fmax, fmin

if TYPE_CHECKING:
    from . import CupyBackend

STEPS_UNWATCHED = 16
"""Between waits for the device. The blocks of a finished problem return at once."""
LOW, HIGH, REMOVED = range(3)
"""What is noted of a feature: the ends of the overlap, and the rows outside it, or -1 once it has been used."""
GREATEST = f64(1.7976931348623157e308)


def residual_overlap(backend: CupyBackend, columns: Array, signs: Array) -> Array:
    xp, (batch, width, n) = backend.xp, columns.shape
    left, going = xp.empty((batch, 2)), xp.ones(batch, dtype=i32)
    state = xp.ascontiguousarray(columns), signs.copy(), xp.zeros((batch, width, 3)), going
    for step in range(1, width + 1):
        backend.launch_blocks(_overlaps, batch * width, backend.threads_for(n), *state)
        backend.launch_blocks(_remove_outside, batch, backend.threads_for(n), *state, left)
        backend.pace(64 * columns.size)
        if step % STEPS_UNWATCHED == 0 and step < width and not xp.any(going):
            break
    return left


def _overlaps(columns: Array, signs: Array, notes: Array, going: Array) -> None:
    p, n = block() // i32(columns.shape[1]), i32(columns.shape[2])
    f = block() - p * i32(columns.shape[1])
    if going[p] == 0 or notes[p, f, REMOVED] < 0:
        return
    low_a, low_b, high_a, high_b, outside = GREATEST, GREATEST, -GREATEST, -GREATEST, f64(0)
    for i in range(block_thread(), n, block_threads()):
        if signs[p, i] > 0:
            low_a, high_a = fmin(low_a, columns[p, f, i]), fmax(high_a, columns[p, f, i])
        elif signs[p, i] < 0:
            low_b, high_b = fmin(low_b, columns[p, f, i]), fmax(high_b, columns[p, f, i])
    low_a, low_b, high_a, high_b = block_min(low_a), block_min(low_b), -block_min(-high_a), -block_min(-high_b)
    low, high = fmax(low_a, low_b), fmin(high_a, high_b)
    for i in range(block_thread(), n, block_threads()):
        outside += f64(signs[p, i] != 0 and (columns[p, f, i] < low or columns[p, f, i] > high))
    outside = block_sum(outside)
    if block_thread() == 0:
        both = low_a <= high_a and low_b <= high_b
        notes[p, f, LOW], notes[p, f, HIGH], notes[p, f, REMOVED] = low, high, outside if both else f64(0)


def _remove_outside(columns: Array, signs: Array, notes: Array, going: Array, left: Array) -> None:
    p, width, best = block(), i32(columns.shape[1]), f64(0)
    if going[p] == 0:
        return
    for f in range(block_thread(), width, block_threads()):  # the most rows removed, and then the first feature
        best = fmin(best, f64(f) - fmax(notes[p, f, REMOVED], f64(0)) * f64(width))
    best = block_min(best)
    f, positive, negative = i32(i64(best) % width), f64(0), f64(0)
    for i in range(block_thread(), i32(columns.shape[2]), block_threads()):
        if best < 0 and (columns[p, f, i] < notes[p, f, LOW] or columns[p, f, i] > notes[p, f, HIGH]):
            signs[p, i] = 0
        positive, negative = positive + f64(signs[p, i] > 0), negative + f64(signs[p, i] < 0)
    positive, negative = block_sum(positive), block_sum(negative)
    if block_thread() == 0:
        left[p, 0], left[p, 1], notes[p, f, REMOVED], going[p] = positive, negative, -1, best < 0
