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
