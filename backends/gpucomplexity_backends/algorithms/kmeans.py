"""k-means for all subsets of a batch and all restarts at once, with the same result on every backend.

The data are first rounded to a grid so fine that it hardly moves them, yet so coarse that any sum of
rows is exact in float64. Sums then do not depend on their order, so threads may add in any, and only
rows that change cluster need adding at all.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import median_rows, pick, sample_median, to_host, transposed
from ..lazy_points import LazyPoints, read_rows
from ..protocol import Array, Backend, Grid, Runs

SPARE_BITS = 8
"""The grid is at least this many bits finer than the least distance of a row from the origin."""
MAX_LIMBS = 12
"""With more, squares of the finest limb would underflow."""
TINY = 2.0**-950
"""Less than any positive distance on the grid, yet safe to divide by."""


class Clustering(NamedTuple):
    """The best run for each subset of the batch, in the units of the points."""

    labels: Array
    centres: Array
    inertia: Array
    iterations: Array


def kmeans(
    backend: Backend,
    points: Array,
    k: int,
    *,
    n_init: int = 10,
    seed: int = 0,
    max_iter: int = 300,
    init: Array | None = None,
) -> Clustering:
    """The lowest inertia of `n_init` runs from k-means++ seeds, or one run from (batch, k, features) `init`.

    The seeds depend on the order of the rows, so pass them in canonical order, or as their `Grid`.
    """
    xp = backend.xp
    grid = points if isinstance(points, Grid) else backend.to_grid(points)
    origin, scale = grid.origin[:, None, :], grid.scale[:, None, None]
    starts = _seeds(backend, grid, k, n_init, seed) if init is None else ((init - origin) * scale)[:, None, ...]
    runs = _run_refilling(backend, grid, starts, max_iter)
    inertia = backend.tree_sum(runs.distance)
    best = xp.argmin(inertia, axis=1)
    return Clustering(
        xp.astype(pick(backend, runs.labels, best), xp.int64),
        pick(backend, runs.centres, best) / scale + origin,
        pick(backend, inertia, best) / grid.scale / grid.scale,
        pick(backend, runs.n_iter, best),
    )


def to_grid(backend: Backend, points: Array) -> Grid:
    """The points, centred and rounded to a grid on which any sum of rows is exact."""
    xp = backend.xp
    origin = sample_median(xp, points)
    columns = transposed(xp, points) - origin[:, :, None]
    backend.workers.check()
    scale, bits, needed = _resolution(backend, xp.max(xp.abs(columns), axis=1))
    columns *= scale[:, None, None]
    backend.workers.check()
    limbs = _limbs(backend, columns, bits, needed)
    del columns
    total = sum(limbs[1:], limbs[0])
    rows = transposed(xp, total)
    parts = rows if len(limbs) == 1 else transposed(xp, xp.concat(limbs, axis=1))
    return Grid(rows, total, parts, origin, scale, bits)


def lazy_grid(backend: Backend, points: LazyPoints) -> Grid:
    """The same grid with lazy `points` and `limbs`, and without `columns`."""
    xp = backend.xp
    _, n, d = points.shape
    origin = sample_median(xp, points.read(backend, median_rows(n)), every_row=True)
    extents = points.by_strip(backend, lambda strip: xp.max(xp.abs(strip - origin), axis=2))
    scale, bits, needed = _resolution(backend, xp.concat(extents, axis=1))

    def limbs(backend: Backend, rows: Array) -> Array:
        values = points.make(backend, rows) - origin
        values *= scale
        parts = _limbs(backend, values, bits, needed)
        return parts[0] if len(parts) == 1 else xp.concat(parts, axis=2)

    rounded = LazyPoints(lambda backend, rows: sum_of_limbs(limbs(backend, rows), d), points.rows, d)
    return Grid(rounded, None, LazyPoints(limbs, points.rows, d * int(needed[0])), origin, scale, bits)


def _resolution(backend: Backend, extent: Array) -> tuple[Array, int, np.ndarray]:
    """A grid's `scale` and `bits`, and each subset's number of limbs, from (batch, rows) offsets from the origin."""
    xp = backend.xp
    bits = 52 - extent.shape[1].bit_length()
    most = xp.max(extent, axis=1, keepdims=True)
    least = xp.min(xp.where(extent > 0, extent, most), axis=1)
    top, bottom = np.frexp(to_host(xp.stack([most[:, 0], least])))[1]
    needed = np.clip(-((bottom - top - SPARE_BITS) // bits), 1, MAX_LIMBS)
    return backend.asarray(np.ldexp(1.0, np.minimum(bits - top, 1000))), bits, needed


def _limbs(backend: Backend, values: Array, bits: int, needed: np.ndarray) -> list[Array]:
    """Centred and scaled values, as parts on ever finer grids."""
    xp = backend.xp
    limbs = [xp.round(values)]
    for limb in range(1, int(needed.max())):
        values = values - limbs[-1]
        unit = 2.0 ** (-bits * limb)
        limbs.append(xp.round(values / unit) * backend.asarray(unit * (needed > limb))[:, None, None])
    return limbs


def sum_of_limbs(limbs: Array, n_features: int) -> Array:
    """From (..., limbs * features) parts to (..., features) values."""
    parts = [limbs[..., first : first + n_features] for first in range(0, limbs.shape[-1], n_features)]
    return sum(parts[1:], parts[0])


def _seeds(backend: Backend, grid: Grid, k: int, n_init: int, seed: int) -> Array:
    """k-means++ seeds, (batch, n_init, k, features). Every subset uses the same random numbers, wherever it stands."""
    xp = backend.xp
    batch, n, _ = grid.points.shape
    uniforms = np.random.default_rng(seed).random((n_init, k)).T.copy()
    chosen = [xp.broadcast_to(backend.asarray((uniforms[0] * n).astype(np.int64)), (batch, n_init))]
    nearest = backend.full((batch, n_init, n), xp.inf)
    for numbers in uniforms[1:]:
        backend.workers.check()
        drawn, nearest = backend.draw_seeds(grid, nearest, chosen[-1], backend.asarray(numbers))
        chosen.append(drawn)
    return read_rows(backend, grid.points, xp.stack(chosen, axis=2))


def _run_refilling(backend: Backend, grid: Grid, centres: Array, max_iter: int) -> Runs:
    """A run that settles with empty clusters goes on, with their centres on the rows farthest from theirs."""
    xp = backend.xp
    runs = backend.lloyd(grid, centres, backend.full(centres.shape[:2], max_iter, xp.int64))
    while bool(xp.any(empty := runs.sizes == 0)):
        again = xp.any(empty, axis=2) & (xp.max(runs.distance, axis=2) > 0) & (runs.n_iter < max_iter)
        if not bool(xp.any(again)):
            break
        farthest = xp.argsort(-runs.distance, axis=2, stable=True)
        place = xp.cumulative_sum(xp.astype(empty, xp.int64), axis=2) - 1
        rows = xp.take_along_axis(farthest, xp.clip(place, 0, farthest.shape[2] - 1), axis=2)
        centres = xp.where(empty[..., None], read_rows(backend, grid.points, rows), runs.centres)
        more = backend.lloyd(grid, centres, xp.where(again, max_iter - runs.n_iter, 0))
        more = more._replace(n_iter=runs.n_iter + more.n_iter)
        runs = Runs._make(xp.where(again[(..., *[None] * (new.ndim - 2))], new, old) for new, old in zip(more, runs))
    return runs
