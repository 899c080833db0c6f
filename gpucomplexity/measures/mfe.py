"""The overlap of the classes along the best single feature."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from gpucomplexity_backends import Array, exact_sum, take_rows, tree_sum

from ..batching.batch import Batch, shared
from .mst import KUNCHEVA
from .registry import measure


def sides_in_overlap(batch: Batch, columns: Array) -> tuple[Array, Array]:
    """(n_subsets, columns, pairs): the rows of each pair's first class, and of its second, in the other's range."""
    xp, k, (a, b) = batch.xp, batch.n_classes, batch.pairs()
    inside = xp.reshape(batch.backend.overlap_counts(columns, batch.labels(), k), (*columns.shape[:2], k * k))
    return xp.take(inside, a * k + b, axis=2), xp.take(inside, b * k + a, axis=2)


def rows_in_overlap(batch: Batch, columns: Array) -> Array:
    """(n_subsets, columns, pairs): the rows of a pair of classes that lie where both classes' ranges do."""
    first, second = sides_in_overlap(batch, columns)
    return batch.xp.astype(first + second, batch.xp.int32)


def fewest_rows(batch: Batch, count: Callable[[Batch, Array], Array], bytes_each: int) -> Array:
    """The least of `count` over all columns, as float64."""
    least = (batch.xp.min(counts, axis=1) for counts in batch.by_column(count, bytes_each))
    return batch.xp.astype(reduce(batch.xp.minimum, least), batch.xp.float64)


@shared
def pair_counts(batch: Batch) -> tuple[Array, Array]:
    """(n_subsets, pairs): the rows of each pair's first class, and of its second."""
    first, second = (batch.xp.take(batch.class_counts(), side, axis=1) for side in batch.pairs())
    return first, second


def mean_over_pairs(batch: Batch, values: Array) -> Array:
    """The mean of (n_subsets, pairs) values over the pairs that a subset has, or NaN if it has one class."""
    xp, (first, second) = batch.xp, pair_counts(batch)
    present = (first > 0) & (second > 0)
    count = xp.astype(xp.count_nonzero(present, axis=1), xp.float64)
    return exact_sum(batch.backend, xp.where(present, values, 0.0)) / xp.where(count > 0, count, xp.nan)


def share_of_pairs(batch: Batch, rows: Array) -> Array:
    """The mean over pairs of (n_subsets, pairs) counts of rows, each as a share of its pair's."""
    first, second = pair_counts(batch)
    return mean_over_pairs(batch, rows / batch.xp.maximum(first + second, 1.0))


def mean_over_rivals(batch: Batch, values: Array) -> Array:
    """(n_subsets, classes): each class's mean over its pairs, given (n_subsets, pairs, 2) values."""
    xp, k, present = batch.xp, batch.n_classes, batch.class_counts() > 0
    rival = batch.backend.arange(k)
    own = rival[:, None]
    a, b = xp.minimum(own, rival), xp.maximum(own, rival)
    places = xp.where(a == b, 0, a * (2 * k - a - 1) + 2 * (b - a - 1) + xp.astype(own > rival, xp.int64))
    table = take_rows(
        batch.backend, xp.reshape(values, (batch.n_subsets, -1)), xp.broadcast_to(places, (batch.n_subsets, k, k))
    )
    counted = present[:, :, None] & present[:, None, :] & (a != b)
    count = xp.astype(xp.count_nonzero(counted, axis=2), xp.float64)
    return tree_sum(xp, xp.where(counted, table, 0.0)) / xp.where(count > 0, count, xp.nan)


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
    return share_of_pairs(batch, fewest_rows(batch, rows_in_overlap, bytes_each=2 * batch.n_classes**2))
