"""The exact steps of Lloyd's k-means iteration, one row or centre at a time.

Arrays of centres are (runs, k, features), where run r belongs to subset ``r // restarts``. A backend assigns
rows in float32 and comes here for close calls. It skips rows by Hamerly's bounds (2010), kept as one number:
a row stays where it is until the centres' total shift has grown by the gap between its two nearest centres.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..protocol import Array, Grid, Norm, Runs
from .dialect import FAR, f32, f64, i32, sqrt, thread, threads, unfused
from .float32_filter import EPS, SQUARES, Float32Scaling, Packed, caps_of, pack

if TYPE_CHECKING:
    from . import CompiledBackend

GENEROUS = f64(1 + 2.0**-20)
"""Rounds a centre's move up, past any error in it."""
UPWARD = f64(1 + 2.0**-50)


@dataclass(frozen=True)
class State:
    """All runs of a batch in mid-iteration."""

    packed: Packed
    restarts: int
    labels: Array
    centres: Array
    approx: Array
    sums: Array
    """(runs, k, limbs * features + 1): the last is the cluster's size."""
    n_iter: Array
    """(runs, 2): iterations done, and iterations allowed, which is lowered to end a run."""
    shift: Array
    """(runs, k): how far each centre went in the last iteration."""
    total_shift: Array


def grid_scaling(backend: CompiledBackend, grid: Grid) -> Float32Scaling:
    """The identity: the grid is centred and small enough for float32 already."""
    caps = caps_of(backend, grid.points, Norm())
    return Float32Scaling(backend.xp.zeros(caps.shape), backend.xp.ones(len(caps)), caps, caps.astype(f32), 2, SQUARES)


def start(backend: CompiledBackend, grid: Grid, centres: Array, n_iter: Array) -> State:
    xp = backend.xp
    batch, restarts, k, d = centres.shape
    packed = pack(backend, grid.points, grid_scaling(backend, grid))
    centres = centres.reshape(-1, k, d).copy()
    labels = backend.full((batch * restarts, packed.width), -1, i32)
    sums = xp.zeros((batch * restarts, k, grid.limbs.shape[2] + 1))
    counters = xp.zeros((batch * restarts, 2), dtype=i32)
    counters[:, 1] = n_iter.ravel()
    motion = xp.zeros(centres.shape[:2]), xp.zeros(len(centres))
    return State(packed, restarts, labels, centres, centres.astype(f32), sums, counters, *motion)


def finish(backend: CompiledBackend, grid: Grid, state: State) -> Runs:
    batch, n, d = grid.points.shape
    distance = backend.xp.zeros((len(state.labels), n))
    held = state.labels, state.centres, state.restarts, state.packed.x
    backend.launch(_distances_to_own, distance.size // n * -(-n // 8), *held, distance, cost=8 * d)
    fields = state.labels[:, :n], distance, state.centres, state.sums[:, :, -1], state.n_iter[:, 0].astype("int64")
    return Runs._make(field.reshape(batch, state.restarts, *field.shape[1:]) for field in fields)


def to_centre(x: Array, row: int, centres: Array, run: int, c: int) -> float:
    total = f64(0)
    for f in range(x.shape[1]):
        side = x[row, f] - centres[run, c, f]
        total += unfused(side, side)
    return total


def nearest_centre(x: Array, row: int, centres: Array, run: int) -> int:
    least, label = FAR, i32(0)
    for c in range(centres.shape[1]):
        found = to_centre(x, row, centres, run, c)
        if found < least:
            least, label = found, i32(c)
    return label


def bound_gap(best: float, second: float, abs_error: float, d: int) -> float:
    """No more than the true gap between a row's two nearest centres; not positive for a close call."""
    return sqrt(second) * (f32(1) - f32(2 * d + 16) * EPS) - sqrt(best) - abs_error


def move_centre(sums: Array, centres: Array, approx: Array, run: int, c: int, first: int, step: int) -> float:
    """Move every `step`-th coordinate of a centre to the mean of its rows. Returns their squared shift."""
    d, width = i32(centres.shape[2]), i32(sums.shape[2] - 1)
    shift = f64(0)
    for f in range(first, d if sums[run, c, width] > 0 else 0, step):
        total = sums[run, c, f]
        for at in range(f + d, width, d):
            total += sums[run, c, at]
        mean = total / sums[run, c, width]
        shift += unfused(mean - centres[run, c, f], mean - centres[run, c, f])
        centres[run, c, f], approx[run, c, f] = mean, f32(mean)
    return shift


def end_iteration(n_iter: Array, shift: Array, total_shift: Array, run: int, changed: bool) -> None:
    """Count the iteration, and add the two longest shifts: no gap can have shrunk by more."""
    n_iter[run, 0] += 1
    if not changed:
        n_iter[run, 1] = n_iter[run, 0]
    most, second = f64(0), f64(0)
    for c in range(shift.shape[1]):
        most, second = max(most, shift[run, c]), max(second, min(most, shift[run, c]))
    total_shift[run] = (total_shift[run] + most + second) * UPWARD


def _distances_to_own(
    first: int, stop: int, labels: Array, centres: Array, restarts: int, x: Array, distance: Array
) -> None:
    """An item is 8 rows of one run."""
    n, width = i32(distance.shape[1]), i32(labels.shape[1])
    for item in range(first + thread(), stop, threads()):
        run = item // ((n + 7) >> 3)
        low, start = (item - run * ((n + 7) >> 3)) * 8, run // restarts * width
        for i in range(low, min(low + 8, n)):
            if labels[run, i] >= 0:
                distance[run, i] = to_centre(x, start + i, centres, run, labels[run, i])
