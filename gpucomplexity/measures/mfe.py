"""The overlap of the classes along the best single feature."""

from __future__ import annotations

from gpucomplexity_backends import Array, exact_sum

from ..batch import Batch, shared
from .mst import KUNCHEVA
from .registry import measure


def rows_in_overlap(batch: Batch, columns: Array) -> Array:
    """(size, columns, pairs): the rows of a pair of classes that lie where both classes' ranges do."""
    xp, k, (a, b) = batch.xp, batch.n_classes, batch.pairs()
    inside = xp.reshape(batch.backend.overlap_counts(columns, batch.labels(), k), (*columns.shape[:2], k * k))
    return xp.astype(xp.take(inside, a * k + b, axis=2) + xp.take(inside, b * k + a, axis=2), xp.int32)


@shared
def pair_counts(batch: Batch) -> tuple[Array, Array]:
    """(size, pairs): the rows of each pair's first class, and of its second."""
    first, second = (batch.xp.take(batch.class_counts(), side, axis=1) for side in batch.pairs())
    return first, second


def mean_over_pairs(batch: Batch, values: Array) -> Array:
    """The mean of (size, pairs) values over the pairs that a subset has, or NaN if it has one class."""
    xp, (first, second) = batch.xp, pair_counts(batch)
    present = (first > 0) & (second > 0)
    count = xp.astype(xp.count_nonzero(present, axis=1), xp.float64)
    return exact_sum(batch.backend, xp.where(present, values, 0.0)) / xp.where(count > 0, count, xp.nan)


@measure(
    title="Overlap on the most efficient feature",
    meaning="The share of rows that even the best single feature leaves where the classes' ranges overlap.",
    formula="for each pair of classes, the least over features of the share of its rows in the closed interval "
    "where both ranges overlap; the mean over pairs",
    source=KUNCHEVA,
    cost="n m K",
    memory=lambda shape: 60 * shape.classes**2,
)
@shared
def mfe(batch: Batch) -> Array:
    xp, fewest = batch.xp, None
    for counts in batch.by_column(rows_in_overlap, bytes_each=2 * batch.n_classes**2):
        least = xp.min(counts, axis=1)
        fewest = least if fewest is None else xp.minimum(fewest, least)
    first, second = pair_counts(batch)
    return mean_over_pairs(batch, xp.astype(fewest, xp.float64) / xp.maximum(first + second, 1.0))
