"""What is to be predicted, apart from the features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Target:
    """One value for each row, coded by its rank among the distinct values.

    The geometry uses the codes only to order exact duplicates, so they may rank classes or real numbers, and are all
    zero without a target. Several targets of one table, such as its labels and their shuffle, share each search.
    """

    labels: np.ndarray
    """(rows,) int64 positions in `classes`, on the host."""
    classes: tuple[Any, ...]
    """The distinct values, sorted."""

    def counts(self) -> dict[Any, int]:
        return dict(zip(self.classes, np.bincount(self.labels).tolist()))

    def shuffled(self, order: np.ndarray, is_first: np.ndarray, seed: int) -> Target:
        """The labels dealt out at random, given the table's `sort_rows`.

        Identical rows with one label are shuffled as one; apart, oversampled noise would look learnable.
        """
        labels = self.labels[order]
        is_first = is_first | (np.diff(labels, prepend=-1) != 0)
        shuffled = np.empty_like(labels)
        shuffled[order] = np.random.default_rng([seed, 4]).permutation(labels[is_first])[np.cumsum(is_first) - 1]
        return Target(shuffled, self.classes)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What the codes of a target stand for where they are no classes: a number each, or a set of labels."""

    values: np.ndarray
    """(codes, 1) float64, ascending, for regression; (codes, labels) bool for several labels."""
    labels: tuple[Any, ...] = ()
    """The name of each label. Empty for regression."""

    def targets(self, codes: np.ndarray) -> tuple[Target, ...]:
        """Each label as a two-class target, for rows with these codes."""
        return tuple(Target(has[codes].astype(np.int64), (0, 1)) for has in self.values.T) if self.labels else ()

    def counts(self, codes: np.ndarray) -> np.ndarray:
        """(labels,): how many of these rows have each label."""
        return np.count_nonzero(self.values[codes], axis=0)

    def strata(self, codes: np.ndarray, n_parts: int) -> np.ndarray:
        """Groups of rows that each of so many parts should have its share of: ranges of numbers, or sets of labels.

        Each has several rows for a part, or every repeat of a split would be the same.
        """
        sizes = np.bincount(codes)
        if self.labels:
            return np.where(sizes[codes] >= n_parts, codes, -1)
        return (np.cumsum(sizes) - sizes)[codes] * min(10, len(codes) // (2 * n_parts)) // len(codes)
