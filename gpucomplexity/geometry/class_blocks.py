"""Work on the rows of each class, or of each pair of classes, batched over these and over subsets.

A *block* holds the rows of one class or pair in one subset. Blocks of similar size are stacked into tiles. A block's
padding depends on that block alone, so its result does not depend on what else is in the batch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpucomplexity_backends import Array, Backend, tiles, to_host, transposed
from gpucomplexity_backends.algorithms.svm import ROW_MULTIPLE

from .batch import PADDING_COLUMN, Batch, shared


class ClassBlocks(NamedTuple):
    """A tile of blocks. Each has a first class, and perhaps other rows to set against it."""

    backend: Backend
    index: Array
    """(blocks, rows): places among all rows of the batch. Padding repeats the first."""
    side: Array
    """(blocks, rows): 1 for the first class, -1 for the others, 0 for padding."""
    first: Array
    """(blocks,) float64: how many rows the first class has."""
    second: Array
    width: int

    def columns(self, points: Array) -> Array:
        """(blocks, width, rows), out of the batch's (n_subsets, rows, width) canonical points."""
        xp = self.backend.xp
        taken = xp.take(xp.reshape(points, (-1, points.shape[2])), xp.reshape(self.index, (-1,)), axis=0)
        return transposed(xp, xp.reshape(taken, (*self.index.shape, -1))[:, :, : self.width])


class Standardised(NamedTuple):
    """Columns of mean 0 and variance 1, or all 0, and the steps that led there; those are (blocks, width, 1)."""

    columns: Array
    origin: Array
    unit: Array
    mean: Array
    deviation: Array


def standardised(blocks: ClassBlocks, columns: Array) -> Standardised:
    """Each block's z-scores. Moments start from the first row, in units of the farthest, so no offset harms them."""
    xp, count = blocks.backend.xp, (blocks.first + blocks.second)[:, None, None]
    origin = columns[:, :, :1]
    z = columns - origin
    unit = xp.max(xp.abs(z), axis=2, keepdims=True)
    unit = xp.where(unit > 0, unit, 1.0)
    z /= unit
    mean = xp.sum(z, axis=2, keepdims=True) / count
    z -= mean
    z *= xp.abs(blocks.side)[:, None, :]
    deviation = xp.sqrt(xp.sum(z * z, axis=2, keepdims=True) / xp.maximum(count - 1, 1.0))
    z /= xp.where(deviation > 0, deviation, 1.0)
    return Standardised(z, origin, unit, mean, deviation)


@shared
def widths(batch: Batch) -> np.ndarray:
    """(n_subsets,), on the host: the coordinates of each subset, without padding."""
    return np.count_nonzero(batch.layout()[1] != PADDING_COLUMN, axis=1)


@shared
def class_spans(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """(n_subsets, classes), on the host: where each class starts once rows are sorted by label, and its size."""
    counts = to_host(batch.class_counts()).astype(np.int64)
    return np.cumsum(counts, axis=1) - counts, counts


def by_label(batch: Batch, labels: Array) -> Array:
    """(n_subsets, rows): the rows of one class after another, each class in the order of `labels`."""
    return batch.xp.argsort(labels, axis=1, stable=True)


def each_class(batch: Batch, function: Callable[[ClassBlocks], Array], labels: Array) -> Array:
    """`function` of every class, as (n_subsets, classes, ...); zero where a subset lacks it.

    Blocks number the rows as `labels` has them: in canonical order, or as drawn.
    """
    starts, counts = class_spans(batch)
    return _each(batch, function, labels, counts > 0, (starts, counts, starts, 0 * counts), padded_width=True)


def each_against_rest(batch: Batch, function: Callable[[ClassBlocks], Array]) -> Array:
    """Likewise, in canonical order, with all the other rows as the second side."""
    starts, counts = class_spans(batch)
    rest = batch.n_rows - counts
    spans = starts, counts, starts + counts, rest
    return _each(batch, function, batch.coordinates().labels, (counts > 0) & (rest > 0), spans)


def each_pair(batch: Batch, function: Callable[[ClassBlocks], Array]) -> Array:
    """`function` of every pair of classes, as (n_subsets, pairs, ...); zero where a subset lacks one of them."""
    a, b = np.triu_indices(batch.n_classes, 1)
    starts, counts = class_spans(batch)
    spans = starts[:, a], counts[:, a], starts[:, b], counts[:, b]
    return _each(batch, function, batch.coordinates().labels, (spans[1] > 0) & (spans[3] > 0), spans)


def _each(
    batch: Batch,
    function: Callable[[ClassBlocks], Array],
    labels: Array,
    present: np.ndarray,
    spans: tuple[np.ndarray, ...],
    padded_width: bool = False,
) -> Array:
    """`function` of the blocks that are `present`. `spans` are the start and size of each block's two sides."""
    xp, backend, n = batch.xp, batch.backend, batch.n_rows
    order = xp.reshape(by_label(batch, labels) + backend.arange(batch.n_subsets)[:, None] * n, (-1,))
    subset = np.nonzero(present)[0]
    table = np.stack([subset, *(span[present] for span in spans)])
    if not len(subset):  # one block of two rows tells the shape of the zeros
        table = np.array([[0], [0], [1], [0], [1]])
    rows = backend.padded(table[2] + table[4], ROW_MULTIPLE, coarsest=max(n, ROW_MULTIPLE))
    width = np.full(len(rows), widths(batch).max()) if padded_width else widths(batch)[table[0]]

    def work(ids: np.ndarray) -> Array:
        fields, at = backend.asarray(table[:, ids, None]), backend.arange(int(rows[ids[0]]))
        owner, start, first, other, second = (fields[field, ...] for field in range(5))
        in_first, real = at < first, at < first + second
        places = xp.where(in_first, start + at, xp.where(real, (other + at - first) % n, start)) + owner * n
        index = xp.reshape(xp.take(order, xp.reshape(places, (-1,))), places.shape)
        side = 2 * xp.astype(in_first, xp.float64) - xp.astype(real, xp.float64)
        first, second = (xp.astype(count[:, 0], xp.float64) for count in (first, second))
        return function(ClassBlocks(backend, index, side, first, second, int(width[ids[0]])))

    keys = rows * (width.max() + 1) + width
    ranked = np.argsort(keys, kind="stable")
    stacks = np.split(ranked, np.flatnonzero(np.diff(keys[ranked])) + 1)
    pieces = [ids[at] for ids in stacks for at in tiles(backend, len(ids), int(8 * rows[ids[0]] * (width[ids[0]] + 2)))]
    found = backend.workers.map(work, pieces)
    place = np.full(present.shape, len(ranked))
    place[present] = np.argsort(ranked)[: len(subset)]
    found = xp.concat([*found, xp.zeros_like(found[0][:1, ...])])
    return backend.take_rows(found[None, ...], backend.asarray(place[None]))[0, ...]
