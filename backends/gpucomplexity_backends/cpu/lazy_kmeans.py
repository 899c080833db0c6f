"""k-means for `LazyPoints` on the CPU, with the same result as for points in memory.

A float32 copy of the grid ranks the centres by a product. The exact points are read only for the rows that the product
leaves in doubt, and for those that change cluster.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from ..algorithms.kmeans import lazy_grid, sum_of_limbs
from ..arrays import tiles, transposed
from ..lazy_points import LazyPoints
from ..portable.draw_seeds import draw
from ..protocol import Array, Grid, Norm, Runs
from .jit import compiled

if TYPE_CHECKING:
    from . import NumbaBackend


@dataclass(frozen=True)
class LazyGrid(Grid):
    """A grid whose `points` and `limbs` are lazy, and which has no `columns`."""

    approximate: Array
    """(rows, features): the points in float32, in units of 2**bits, so that no product overflows."""
    lengths: Array
    """(rows,): their squared lengths in that unit."""


def to_grid(backend: NumbaBackend, points: LazyPoints) -> LazyGrid:
    grid = lazy_grid(backend, points)
    _, n, d = points.shape
    approximate = np.empty((n, d), np.float32)
    lengths = np.empty(n)

    def fill(strip: slice) -> None:
        values = grid.points.read(backend, strip)[0] * 2.0**-grid.bits
        approximate[strip] = values
        lengths[strip] = np.einsum("nf,nf->n", values, values)

    backend.workers.map(fill, list(tiles(backend, n, 16 * d)))
    return LazyGrid(**vars(grid), approximate=approximate, lengths=lengths)


def draw_seeds(
    backend: NumbaBackend, grid: LazyGrid, nearest: Array, newest: Array, uniforms: Array
) -> tuple[Array, Array]:
    """As `portable.draw_seeds`. A row is measured exactly only if a new seed may be its nearest."""
    seeds = grid.points.read(backend, newest[0])[0]
    approximate, own, error = _in_float32(grid, seeds)
    lower = grid.lengths - error + own[:, None] - 2.0 * (grid.approximate @ approximate).T
    rows = np.flatnonzero((lower * 4.0**grid.bits < nearest[0]).any(axis=0))

    def measure(part: Array) -> None:
        nearest[0][:, part] = np.minimum(nearest[0][:, part], _distances(backend, grid, seeds, part))

    backend.workers.map(measure, _parts(backend, grid, rows))
    return draw(backend, grid, nearest, uniforms), nearest


def lloyd(backend: NumbaBackend, grid: LazyGrid, centres: Array, n_iter: Array) -> Runs:
    """As `portable.lloyd`, a run at a time."""
    runs = backend.workers.map(lambda run: _run(backend, grid, centres[0, run], n_iter[0, run]), range(n_iter.size))
    return Runs._make(np.stack(field)[None] for field in zip(*runs))


def _run(backend: NumbaBackend, grid: LazyGrid, centres: Array, max_iter: int) -> Runs:
    k, d = centres.shape
    labels = np.full(len(grid.lengths), -1)
    sums = np.zeros((k + 1, grid.limbs.n_features))  # the first row is for no cluster
    n_iter = 0
    while True:
        n_iter += 1
        before = labels
        labels = _assign(backend, grid, centres)
        moved = np.flatnonzero(labels != before)
        for part in _parts(backend, grid, moved):
            change = _members(labels[part] + 1, k + 1) - _members(before[part] + 1, k + 1)
            sums += change @ grid.limbs.read(backend, part)[0]
        sizes = np.bincount(labels, minlength=k).astype(np.float64)
        means = sum_of_limbs(sums[1:], d) / np.maximum(sizes, 1.0)[:, None]
        centres = np.where(sizes[:, None] > 0, means, centres)
        if not len(moved) or n_iter >= max_iter:
            break
    distance = np.empty(len(labels))
    for cluster in np.flatnonzero(sizes):
        for part in _parts(backend, grid, np.flatnonzero(labels == cluster)):
            distance[part] = _distances(backend, grid, centres[cluster : cluster + 1], part)[0]
    return Runs(labels, distance, centres, sizes, n_iter)


def _assign(backend: NumbaBackend, grid: LazyGrid, centres: Array) -> Array:
    """Each row's nearest centre: by a product, or exactly where its rounding could matter."""
    approximate, own, error = _in_float32(grid, centres)
    labels = np.empty(len(error), np.int64)
    gaps = np.empty(len(error))
    for strip in tiles(backend, len(error), 4 * len(centres)):
        compiled(rank_by_products)(grid.approximate[strip] @ approximate, own, labels[strip], gaps[strip])
    for part in _parts(backend, grid, np.flatnonzero(gaps <= 2 * error)):
        labels[part] = _distances(backend, grid, centres, part).argmin(axis=0)
    return labels


def rank_by_products(products: Array, own: Array, labels: Array, gaps: Array) -> None:
    """Each row's nearest centre by its (rows, k) products, and how much farther the next one is."""
    for row in range(len(labels)):
        best, second, label = np.inf, np.inf, 0
        for c in range(len(own)):
            estimate = own[c] - 2 * products[row, c]
            best, second, label = min(best, estimate), min(second, max(best, estimate)), c if estimate < best else label
        labels[row], gaps[row] = label, second - best


def _in_float32(grid: LazyGrid, centres: Array) -> tuple[Array, Array, Array]:
    """The centres as (features, k) factors; their squared lengths; and each row's bound on the error of a distance."""
    scaled = centres * 2.0**-grid.bits
    own = np.einsum("kf,kf->k", scaled, scaled)
    of_product = 2.0**-23 * 1.01 * np.sqrt(grid.lengths * own.max())
    of_lengths = 2.0**-50 * (grid.lengths + own.max())
    underflow = 2.0**-120
    return scaled.T.astype(np.float32), own, (centres.shape[1] + 4) * (of_product + of_lengths + underflow)


def _distances(backend: NumbaBackend, grid: LazyGrid, centres: Array, rows: Array) -> Array:
    """(centres, rows): exact squared distances."""
    return backend.distances(centres[None], transposed(backend.xp, grid.points.read(backend, rows)), Norm())[0]


def _parts(backend: NumbaBackend, grid: LazyGrid, rows: Array) -> list[Array]:
    return [rows[strip] for strip in tiles(backend, len(rows), 16 * grid.limbs.n_features)]


def _members(labels: Array, k: int) -> sparse.csc_array:
    """(k, rows): 1 where a row is in a cluster."""
    return sparse.csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), shape=(k, len(labels)))
