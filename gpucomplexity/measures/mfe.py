"""The overlap of the classes along the best single feature."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from gpucomplexity_backends import Array

from ..geometry.batch import Batch, shared
from .classes import share_of_pairs
from .registry import always, measure
from .sources import KUNCHEVA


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


@measure(
    title="Overlap on the most efficient feature",
    meaning="The share of rows that even the best single feature leaves where the classes' ranges overlap.",
    formula="for each pair of classes, the least over features of the share of its rows in the closed interval "
    "where both ranges overlap; the mean over pairs",
    source=KUNCHEVA,
    complexity="n m K",
    sparse=always,
    memory=lambda shape: 60 * shape.classes**2,
)
@shared
def mfe(batch: Batch) -> Array:
    return share_of_pairs(batch, fewest_rows(batch, rows_in_overlap, bytes_each=2 * batch.n_classes**2))
