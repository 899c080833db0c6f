"""The cross-validation folds of the ensemble and of `hardness`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

STREAM = 3
"""Combined with the seed, as in `DataSplit`, whose parts these folds equal when each row is its own group."""


class RoundRobinGroupKFold(BaseCrossValidator):
    """Stratified folds that keep each group of rows together, such as a row and its duplicates.

    The groups are sorted by class and dealt to the folds in turn. Unlike scikit-learn's `StratifiedGroupKFold`, it
    takes classes of any size, counts a group once whatever its size, and needs no Python loop over the groups.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    random_state : int, default=None
        A seed with which to shuffle the groups of each class. Without one they are dealt in ascending order.

    Examples
    --------
    >>> folds = RoundRobinGroupKFold(2).split(range(6), y=[0, 1, 0, 1, 0, 1], groups=[0, 1, 2, 3, 0, 1])
    >>> [test.tolist() for _, test in folds]
    [[0, 1, 4, 5], [2, 3]]
    """

    def __init__(self, n_splits: int = 5, *, random_state: int | None = None) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_masks(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[np.ndarray]:
        """A group has the class of its first row. Without `groups`, each row is its own."""
        groups = np.arange(len(y)) if groups is None else groups
        _, first_row, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
        order = np.arange(len(first_row))
        if self.random_state is not None:
            order = np.random.default_rng([self.random_state, STREAM]).permutation(len(order))
        order = order[np.argsort(np.asarray(y)[first_row[order]], kind="stable")]
        fold_of_group = np.empty_like(order)
        fold_of_group[order] = np.arange(len(order)) % self.n_splits
        for fold in range(self.n_splits):
            yield fold_of_group[group_of_row] == fold
