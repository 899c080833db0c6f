"""The grid and the iteration of k-means for sparse points. Centres are dense."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..algorithms.kmeans import MAX_LIMBS, SPARE_BITS
from ..cpu.jit import compiled
from ..cpu.lazy_kmeans import rank_by_products
from ..protocol import Array, Grid, Runs
from .rows import SparseRows

if TYPE_CHECKING:
    from ..cpu import NumbaBackend


def to_grid(backend: NumbaBackend, points: SparseRows) -> Grid:
    """What `algorithms.kmeans.to_grid` makes of the dense points, with a list of CSR matrices for the limbs."""
    n = points.shape[1]
    sample = np.sort(points.take(slice(None, None, n // 16 + 1)).dense(), axis=0)
    origin, bits = sample[len(sample) // 2], 52 - n.bit_length()
    centred = points.against(origin).centred()
    reach = abs(centred.matrix).max(axis=1).data
    top, bottom = np.frexp([reach.max(), reach.min()] if len(reach) else [0.0, 0.0])[1]
    scale = np.ldexp(1.0, min(bits - top, 1000))
    rest, limbs = centred.matrix.data * scale, []
    for limb in range(np.clip(-((bottom - top - SPARE_BITS) // bits), 1, MAX_LIMBS)):
        unit = 2.0 ** (-bits * limb)
        limbs.append(np.round(rest / unit) * unit)
        rest = rest - limbs[-1]
    rows, *parts = (centred.with_values(values, centred.background) for values in (sum(limbs[1:], limbs[0]), *limbs))
    return Grid(rows, rows.columns(), [part.matrix for part in parts], origin[None], np.array([scale]), bits)


def squares(backend: NumbaBackend, centres: Array, columns: SparseRows) -> Array:
    """(centres, rows): exact squared distances to the rows of sparse `columns`."""
    out, arrays = np.zeros((len(centres), columns.shape[2])), columns.arrays()
    compiled(_squares)(np.ascontiguousarray(centres), *arrays, np.empty(out.shape[1]), out)
    return out


def _squares(centres: Array, starts: Array, rows: Array, values: Array, kept: Array, out: Array) -> None:
    """All rows take a feature's term for a zero, in vectors. Those that store a value are put right afterwards."""
    for c in range(len(centres)):
        total = out[c]
        for f in range(centres.shape[1]):
            centre = centres[c, f]
            for at in range(starts[f], starts[f + 1]):
                kept[at - starts[f]] = total[rows[at]] + (centre - values[at]) * (centre - values[at])
            for row in range(len(total) if centre else 0):
                total[row] += centre * centre
            for at in range(starts[f], starts[f + 1]):
                total[rows[at]] = kept[at - starts[f]]


def lloyd(backend: NumbaBackend, grid: Grid, centres: Array, n_iter: Array) -> Runs:
    """As `portable.lloyd`, a run at a time."""
    runs = backend.workers.map(lambda run: _run(backend, grid, centres[0, run], n_iter[0, run]), range(n_iter.size))
    return Runs._make(np.stack(field)[None] for field in zip(*runs))


def _run(backend: NumbaBackend, grid: Grid, centres: Array, n_iter: int) -> Runs:
    points, (_, n, _), k = grid.points, grid.points.shape, len(centres)
    lengths = np.bincount(points.owners, np.square(points.matrix.data), n)
    by_feature, labels, turn = centres.T.copy(), np.full(n, -1), 0
    sums = [np.zeros_like(by_feature) for _ in grid.limbs]
    while True:
        backend.workers.check()
        turn, before, labels = turn + 1, labels, _assign(backend, points, lengths, by_feature)
        moved, sizes = np.flatnonzero(labels != before), np.bincount(labels, minlength=k).astype(np.float64)
        for limb, total in zip(grid.limbs, sums):
            cells = limb[moved].tocoo()
            for sign, cluster in ((1, labels[moved][cells.row]), (-1, before[moved][cells.row]))[: 1 + (turn > 1)]:
                np.add.at(total.ravel(), cells.col.astype(np.int64) * k + cluster, sign * cells.data)
        np.divide(sum(sums[1:], sums[0]), sizes, out=by_feature, where=True if sizes.all() else sizes > 0)
        if not len(moved) or turn >= n_iter:
            break
    distance = np.empty(n)
    for cluster in np.flatnonzero(sizes):
        own = np.flatnonzero(labels == cluster)
        distance[own] = squares(backend, by_feature.T[cluster : cluster + 1], points.take(own).columns())[0]
    return Runs(labels, distance, by_feature.T, sizes, turn)


def _assign(backend: NumbaBackend, points: SparseRows, lengths: Array, by_feature: Array) -> Array:
    """Each row's nearest of (features, k) centres: by a product, or exactly where its rounding could matter."""
    own = np.einsum("fk,fk->k", by_feature, by_feature)
    labels, gaps = np.empty(len(lengths), np.int64), np.empty(len(lengths))
    compiled(rank_by_products)(points.matrix @ by_feature, own, labels, gaps)
    doubtful = np.flatnonzero(gaps <= (len(by_feature) + 4) * 2.0**-48 * (lengths + own.max()) + 1e-300)
    if len(doubtful):
        labels[doubtful] = squares(backend, by_feature.T, points.take(doubtful).columns()).argmin(axis=0)
    return labels
