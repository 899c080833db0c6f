"""Lloyd's k-means iteration, defined in array code."""

from __future__ import annotations

from ..algorithms.kmeans import sum_of_limbs
from ..arrays import tiles
from ..protocol import Array, Backend, Grid, Norm, Runs


def lloyd(backend: Backend, grid: Grid, centres: Array, n_iter: Array) -> Runs:
    """Give each row to its nearest centre, the first on a tie, and move each centre to its rows' mean.

    A run ends with the first iteration in which no row moves, or after its `n_iter`. An empty cluster's centre
    stays where it is. What a run of no iterations returns is undefined.
    """
    xp = backend.xp
    batch, runs, k, d = centres.shape
    n = grid.points.shape[1]
    centres, n_iter = xp.reshape(centres, (batch * runs, k, d)), xp.reshape(n_iter, (-1,))
    ids, ended = backend.arange(batch * runs), []
    for tile in tiles(backend, batch * runs, 8 * n * max(k, d // 8)):
        ended += _iterate(backend, grid, ids[tile], ids[tile] // runs, centres[tile, ...], n_iter[tile])
    which, *fields = (xp.concat(parts) for parts in zip(*ended))
    order = xp.argsort(which)
    return Runs._make(xp.reshape(xp.take(f, order, axis=0), (batch, runs, *f.shape[1:])) for f in fields)


def _iterate(backend: Backend, grid: Grid, ids: Array, subset: Array, centres: Array, n_iter: Array) -> list:
    """Iterate some runs, setting each aside as it ends. Returns groups of (ids, *fields of Runs)."""
    xp, ended, iteration = backend.xp, [], 0
    columns, limbs = xp.take(grid.columns, subset, axis=0), xp.take(grid.limbs, subset, axis=0)
    labels = backend.full((ids.shape[0], columns.shape[2]), -1, xp.int64)
    while ids.shape[0]:
        iteration, before = iteration + 1, labels
        labels, sizes, centres = _iteration(backend, columns, limbs, centres)
        done = xp.all(labels == before, axis=1) | (n_iter <= iteration)
        if bool(xp.any(done)):
            own = backend.take_rows(centres[done], labels[done])
            distance = _distances_to_own(columns[done], own)
            ended.append((ids[done], labels[done], distance, centres[done], sizes[done], n_iter[done] * 0 + iteration))
            ids, n_iter, labels, centres, columns, limbs = (
                array[~done] for array in (ids, n_iter, labels, centres, columns, limbs)
            )
    return ended


def _iteration(backend: Backend, columns: Array, limbs: Array, centres: Array) -> tuple[Array, Array, Array]:
    xp = backend.xp
    runs, k, d = centres.shape
    labels, sums, sizes = [], backend.full((runs, k, limbs.shape[2]), 0.0), backend.full((runs, k), 0.0)
    for tile in tiles(backend, columns.shape[2], 8 * runs * k):
        labels.append(xp.argmin(backend.distances(centres, columns[:, :, tile], Norm()), axis=1))
        members = xp.astype(labels[-1][:, None, :] == backend.arange(k)[:, None], xp.float64)
        sums += members @ limbs[:, tile, :]
        sizes += xp.sum(members, axis=2)
    means = sum_of_limbs(sums, d) / xp.maximum(sizes, 1.0)[:, :, None]
    return xp.concat(labels, axis=1), sizes, xp.where(sizes[:, :, None] > 0, means, centres)


def _distances_to_own(columns: Array, own: Array) -> Array:
    total = 0.0
    for feature in range(columns.shape[1]):
        side = columns[:, feature, :] - own[:, :, feature]
        total = total + side * side
    return total
