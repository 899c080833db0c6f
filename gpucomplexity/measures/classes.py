"""What the measures of classes, and of pairs of classes, share: counts, one-versus-one means, and costs."""

from __future__ import annotations

from gpucomplexity_backends import Array

from ..geometry.batch import Batch, shared
from .registry import Shape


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
    return batch.backend.exact_sum(xp.where(present, values, 0.0)) / xp.where(count > 0, count, xp.nan)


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
    table = batch.backend.take_rows(
        xp.reshape(values, (batch.n_subsets, -1)), xp.broadcast_to(places, (batch.n_subsets, k, k))
    )
    counted = present[:, :, None] & present[:, None, :] & (a != b)
    count = xp.astype(xp.count_nonzero(counted, axis=2), xp.float64)
    return batch.backend.tree_sum(xp.where(counted, table, 0.0)) / xp.where(count > 0, count, xp.nan)


def several_classes(batch: Batch) -> Array:
    """(n_subsets,): how many classes each subset has, or NaN for one."""
    count = batch.xp.astype(batch.xp.count_nonzero(batch.class_counts(), axis=1), batch.xp.float64)
    return batch.xp.where(count > 1, count, batch.xp.nan)


def class_memory(shape: Shape) -> float:
    return (48 * shape.rows + 160 * shape.classes) * shape.features


def pair_memory(shape: Shape) -> float:
    return 56 * shape.rows * (shape.features + 4) + 120 * shape.classes**2


def pair_seconds(shape: Shape, passes: float) -> float:
    """Of some passes over the rows of every pair, each with a product of matrices."""
    cells = shape.rows * min(shape.classes - 1, shape.rows) * (shape.features + 4)
    return passes * cells * (4e-9 + 6e-11 * min(shape.features, 2 * shape.rows / shape.classes))
