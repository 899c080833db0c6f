"""Applying a function to the rows of each class, or of each pair of classes, in all subsets at once.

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
    """A stack of blocks. Each has the rows of a first class, and perhaps a second side: another class, or the rest."""

    backend: Backend
    index: Array
    """(blocks, rows): positions among all the rows of the batch. Padding repeats the block's first row."""
    side: Array
    """(blocks, rows): 1 for the first class, -1 for the others, 0 for padding."""
    first: Array
    """(blocks,) float64: how many rows the first class has."""
    second: Array
    """The same for the second side."""
    width: int
    """The number of coordinates."""

    def columns(self, points: Array) -> Array:
        """(blocks, width, rows): the blocks' columns, from the batch's (n_subsets, rows, width) canonical points."""
        xp = self.backend.xp
        taken = xp.take(xp.reshape(points, (-1, points.shape[2])), xp.reshape(self.index, (-1,)), axis=0)
        return transposed(xp, xp.reshape(taken, (*self.index.shape, -1))[:, :, : self.width])


class Standardised(NamedTuple):
    """Z-scores: ``columns = ((x - origin) / unit - mean) / deviation``, or 0 for a constant column.

    The last four fields are (blocks, width, 1).
    """

    columns: Array
    origin: Array
    unit: Array
    mean: Array
    deviation: Array


def standardised(blocks: ClassBlocks, columns: Array) -> Standardised:
    """Each block's z-scores. Values are first shifted and scaled to about 1, so that a large offset costs no digits."""
    xp = blocks.backend.xp
    count = (blocks.first + blocks.second)[:, None, None]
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
    """(n_subsets,), on the host: the number of coordinates of each subset, without padding."""
    return np.count_nonzero(batch.layout()[1] != PADDING_COLUMN, axis=1)


@shared
def class_spans(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """(n_subsets, classes), on the host: where each class starts once rows are sorted by label, and its size."""
    counts = to_host(batch.class_counts()).astype(np.int64)
    return np.cumsum(counts, axis=1) - counts, counts


def by_label(batch: Batch, labels: Array) -> Array:
    """(n_subsets, rows): the rows of one class after another, each class in the order of `labels`."""
    return batch.xp.argsort(labels, axis=1, stable=True)


class _Spans(NamedTuple):
    """Where the two sides of each block lie once rows are sorted by label. The second side may wrap around the end."""

    first_start: np.ndarray
    first_size: np.ndarray
    second_start: np.ndarray
    second_size: np.ndarray


def each_class(batch: Batch, function: Callable[[ClassBlocks], Array], labels: Array) -> Array:
    """(n_subsets, classes, ...): `function` of every class; zero where a subset lacks the class.

    The blocks number the rows as `labels` does, so in canonical order or in drawn order.
    """
    starts, counts = class_spans(batch)
    spans = _Spans(starts, counts, starts, np.zeros_like(counts))
    return _each(batch, function, labels, counts > 0, spans, padded_width=True)


def each_against_rest(batch: Batch, function: Callable[[ClassBlocks], Array]) -> Array:
    """Like `each_class`, in canonical order, with all the other rows as the second side."""
    starts, counts = class_spans(batch)
    rest = batch.n_rows - counts
    spans = _Spans(starts, counts, starts + counts, rest)
    return _each(batch, function, batch.coordinates().labels, (counts > 0) & (rest > 0), spans)


def each_pair(batch: Batch, function: Callable[[ClassBlocks], Array]) -> Array:
    """(n_subsets, pairs, ...): `function` of every pair of classes; zero where a subset lacks one of the two."""
    a, b = np.triu_indices(batch.n_classes, 1)
    starts, counts = class_spans(batch)
    spans = _Spans(starts[:, a], counts[:, a], starts[:, b], counts[:, b])
    return _each(batch, function, batch.coordinates().labels, (spans.first_size > 0) & (spans.second_size > 0), spans)


def _each(
    batch: Batch,
    function: Callable[[ClassBlocks], Array],
    labels: Array,
    present: np.ndarray,
    spans: _Spans,
    padded_width: bool = False,
) -> Array:
    """`function` of the blocks that are `present`. With `padded_width`, all get the width of the widest subset."""
    xp = batch.xp
    backend = batch.backend
    n = batch.n_rows
    order = xp.reshape(by_label(batch, labels) + backend.arange(batch.n_subsets)[:, None] * n, (-1,))
    # A column for each block, with its subset and its spans, so that a stack of blocks takes one copy to the device.
    table = np.stack([np.nonzero(present)[0], *(span[present] for span in spans)])
    n_present = table.shape[1]
    if not n_present:  # a dummy block of two rows reveals the shape of the zeros to return
        table = np.array([[0], [0], [1], [0], [1]])
    subsets, _, first_sizes, _, second_sizes = table
    rows = backend.padded(first_sizes + second_sizes, ROW_MULTIPLE, coarsest=max(n, ROW_MULTIPLE))
    width = np.full(len(rows), widths(batch).max()) if padded_width else widths(batch)[subsets]

    def work(ids: np.ndarray) -> Array:
        fields = backend.asarray(table[:, ids, None])
        subset = fields[0, ...]
        span = _Spans(*(fields[field, ...] for field in range(1, 5)))
        at = backend.arange(int(rows[ids[0]]))
        in_first = at < span.first_size
        is_real = at < span.first_size + span.second_size
        in_second_or_padding = xp.where(is_real, (span.second_start + at - span.first_size) % n, span.first_start)
        places = xp.where(in_first, span.first_start + at, in_second_or_padding) + subset * n
        blocks = ClassBlocks(
            backend,
            index=xp.reshape(xp.take(order, xp.reshape(places, (-1,))), places.shape),
            side=2 * xp.astype(in_first, xp.float64) - xp.astype(is_real, xp.float64),
            first=xp.astype(span.first_size[:, 0], xp.float64),
            second=xp.astype(span.second_size[:, 0], xp.float64),
            width=int(width[ids[0]]),
        )
        return function(blocks)

    # Stack the blocks of equal padded shape, and cut each stack into tiles that fit the budget.
    keys = rows * (width.max() + 1) + width
    ranked = np.argsort(keys, kind="stable")
    stacks = np.split(ranked, np.flatnonzero(np.diff(keys[ranked])) + 1)
    pieces = [ids[at] for ids in stacks for at in tiles(backend, len(ids), int(8 * rows[ids[0]] * (width[ids[0]] + 2)))]
    results = backend.workers.map(work, pieces)

    # Put the results back in place. Absent blocks point at a last line of zeros.
    place = np.full(present.shape, len(ranked))
    place[present] = np.argsort(ranked)[:n_present]
    found = xp.concat([*results, xp.zeros_like(results[0][:1, ...])])
    return backend.take_rows(found[None, ...], backend.asarray(place[None]))[0, ...]
