"""The two steps of k-means that backends tune, defined in array code."""

from __future__ import annotations

from ..arrays import take_rows, tiles
from ..kmeans import TINY, Grid, Runs
from ..protocol import Array, Backend, Norm


def draw_seeds(backend: Backend, grid: Grid, nearest: Array, newest: Array, luck: Array) -> tuple[Array, Array]:
    """Lower `nearest` by the distances from the `newest` seed, and draw a row in proportion to it.

    Weights are rounded up to whole numbers, so their running sum is exact and only a seed's duplicates
    have none. If no row has any, row 0 is drawn. Returns the rows and `nearest`, which may be reused.
    """
    xp = backend.xp
    nearest = xp.minimum(nearest, backend.distances(take_rows(backend, grid.points, newest), grid.columns, Norm()))
    most = xp.max(nearest, axis=2, keepdims=True)
    running = xp.cumulative_sum(xp.ceil(nearest * (2.0**grid.bits / xp.maximum(most, TINY))), axis=2)
    target = xp.floor(running[:, :, -1:] * luck[:, None])
    return xp.argmax(xp.astype(running > target, xp.int8), axis=2), nearest


def lloyd(backend: Backend, grid: Grid, centres: Array, turns: Array) -> Runs:
    """Give each row to its nearest centre, the first on a tie, and move each centre to its rows' mean.

    A run ends with the first turn in which no row moves, or after its `turns`. An empty cluster's centre
    stays where it is. What a run of no turns returns is undefined.
    """
    xp = backend.xp
    batch, runs, k, d = centres.shape
    n = grid.points.shape[1]
    centres, turns = xp.reshape(centres, (batch * runs, k, d)), xp.reshape(turns, (-1,))
    ids, ended = backend.arange(batch * runs), []
    for tile in tiles(backend, batch * runs, 8 * n * max(k, d // 8)):
        ended += _iterate(backend, grid, ids[tile], ids[tile] // runs, centres[tile, ...], turns[tile])
    which, *fields = (xp.concat(parts) for parts in zip(*ended))
    order = xp.argsort(which)
    return Runs._make(xp.reshape(xp.take(f, order, axis=0), (batch, runs, *f.shape[1:])) for f in fields)


def _iterate(backend: Backend, grid: Grid, ids: Array, member: Array, centres: Array, turns: Array) -> list:
    """Iterate some runs, setting each aside as it ends. Returns groups of (ids, *fields of Runs)."""
    xp, ended, turn = backend.xp, [], 0
    columns, limbs = xp.take(grid.columns, member, axis=0), xp.take(grid.limbs, member, axis=0)
    labels = backend.full((ids.shape[0], columns.shape[2]), -1, xp.int64)
    while ids.shape[0]:
        turn, before = turn + 1, labels
        labels, sizes, centres = _turn(backend, columns, limbs, centres)
        done = xp.all(labels == before, axis=1) | (turns <= turn)
        if bool(xp.any(done)):
            own = take_rows(backend, centres[done], labels[done])
            distance = _distances_to_own(columns[done], own)
            ended.append((ids[done], labels[done], distance, centres[done], sizes[done], turns[done] * 0 + turn))
            ids, turns, labels, centres, columns, limbs = (
                array[~done] for array in (ids, turns, labels, centres, columns, limbs)
            )
    return ended


def _turn(backend: Backend, columns: Array, limbs: Array, centres: Array) -> tuple[Array, Array, Array]:
    xp = backend.xp
    runs, k, d = centres.shape
    labels, sums, sizes = [], backend.full((runs, k, limbs.shape[2]), 0.0), backend.full((runs, k), 0.0)
    for tile in tiles(backend, columns.shape[2], 8 * runs * k):
        labels.append(xp.argmin(backend.distances(centres, columns[:, :, tile], Norm()), axis=1))
        members = xp.astype(labels[-1][:, None, :] == backend.arange(k)[:, None], xp.float64)
        sums += members @ limbs[:, tile, :]
        sizes += xp.sum(members, axis=2)
    total = sums[:, :, :d]
    for first in range(d, sums.shape[2], d):
        total = total + sums[:, :, first : first + d]
    means = total / xp.maximum(sizes, 1.0)[:, :, None]
    return xp.concat(labels, axis=1), sizes, xp.where(sizes[:, :, None] > 0, means, centres)


def _distances_to_own(columns: Array, own: Array) -> Array:
    total = 0.0
    for feature in range(columns.shape[1]):
        side = columns[:, feature, :] - own[:, :, feature]
        total = total + side * side
    return total
