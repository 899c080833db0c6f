"""Splits of the rows for cross-validation. None trains on a duplicate of a row that it tests."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from ..errors import InputError
from .groups import Groups

PERIOD_STARTS = (3 / 6, 4 / 6, 5 / 6)
"""The shares of the rows that come before each period that a forward split tests."""


class Split(NamedTuple):
    """The positions of the training rows and of the test rows, both ascending."""

    train: np.ndarray
    test: np.ndarray


class Folds(BaseCrossValidator):
    """A scikit-learn splitter with fixed splits of one table's rows. No row is tested twice.

    Parameters
    ----------
    splits : list of (train, test) pairs
        Positions of rows.
    n_rows : int
        The rows of the table. Some may be in no split.
    name : str
        The kind of split, such as "random" or "groups".
    """

    def __init__(self, splits: list[Split], n_rows: int, name: str) -> None:
        self.splits = splits
        self.n_rows = n_rows
        self.name = name

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Each split's training and test rows. `X` must have the rows for which the folds were made."""
        if X is not None and (given := X.shape[0] if hasattr(X, "shape") else len(X)) != self.n_rows:
            raise InputError(f"X has {given:,} rows, but these folds are for the {self.n_rows:,} that were diagnosed")
        return iter(self.splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.splits)

    @property
    def fold(self) -> np.ndarray:
        """(rows,): the number of the split that tests each row, or -1."""
        fold = np.full(self.n_rows, -1)
        for number, split in enumerate(self.splits):
            fold[split.test] = number
        return fold

    @property
    def tested(self) -> np.ndarray:
        """The positions of the rows that some split tests, ascending."""
        return np.flatnonzero(self.fold >= 0)

    def renumbered(self, position: np.ndarray, n_rows: int) -> Folds:
        """The same folds in a table of `n_rows` rows, in which row i stands at `position[i]`."""
        splits = [Split(np.sort(position[train]), np.sort(position[test])) for train, test in self.splits]
        return Folds(splits, n_rows, self.name)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Folds) or (repr(self), self.name) != (repr(other), other.name):
            return False
        return all(all(map(np.array_equal, ours, theirs)) for ours, theirs in zip(self.splits, other.splits))

    def __repr__(self) -> str:
        return f"Folds({self.name!r}, {len(self.splits)} splits of {self.n_rows:,} rows)"


def default_fold_count(n_rows: int) -> int:
    """A small table can spare fewer rows, and afford more fits."""
    return 10 if n_rows < 500 else 5


def split_by_masks(groups: Groups, is_train: np.ndarray, is_test: np.ndarray) -> Split:
    """The rows of two masks, without the training rows that have a duplicate among the test rows."""
    is_tested_elsewhere = np.isin(groups.duplicate_set, groups.duplicate_set[is_test])
    return Split(np.flatnonzero(is_train & ~is_tested_elsewhere), np.flatnonzero(is_test))


def random_folds(groups: Groups, n_splits: int, rng: np.random.Generator, name: str = "random") -> Folds:
    """Stratified folds that keep each group whole, as `StratifiedGroupKFold` does. With few groups there are fewer."""
    fold = groups.shuffled_ranks(rng) % n_splits
    splits = [split_by_masks(groups, fold != number, fold == number) for number in range(min(n_splits, groups.count))]
    return Folds(splits, len(fold), name)


def folds_of_rows(groups: Groups, rows: np.ndarray, n_splits: int, rng: np.random.Generator, name: str) -> Folds:
    """Random folds of some ascending `rows`. The others are neither trained on nor tested."""
    return random_folds(groups.take(rows), n_splits, rng, name).renumbered(rows, len(groups.group))


def forward_folds(groups: Groups, time: np.ndarray, sides: np.ndarray | None = None) -> Folds:
    """Splits that each predict a period from all earlier rows, as the last three of `TimeSeriesSplit(5)` do.

    Together they test the later half. Rows of one time stay together, and with few times there are fewer splits. No
    split trains on a group that it tests. Where groups last through time, `sides` must therefore deal them into parts,
    which are tested one by one.
    """
    distinct, earlier = np.unique(np.sort(time), return_index=True)
    wanted = len(time) * np.array(PERIOD_STARTS)
    starts = np.unique([distinct[1 + np.abs(earlier[1:] - count).argmin()] for count in wanted])
    period = np.searchsorted(starts, time, side="right")
    sides = np.zeros(len(time), np.int64) if sides is None else sides
    splits = []
    for number, side in product(range(1, len(starts) + 1), np.unique(sides)):
        is_test = (period == number) & (sides == side)
        is_train = (period < number) & ~np.isin(groups.group, groups.group[is_test])
        splits.append(split_by_masks(groups, is_train, is_test))
    return Folds([split for split in splits if len(split.train) and len(split.test)], len(time), "forward")


def custom_folds(groups: Groups, masks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Folds:
    """The caller's splits, as masks of training and test rows. A row that several of them test counts in the first."""
    is_untested = np.ones(len(groups.group), bool)
    splits = []
    for is_train, is_test in masks:
        if (is_test & is_untested).any():
            splits.append(split_by_masks(groups, is_train, is_test & is_untested))
            is_untested &= ~is_test
    return Folds(splits, len(is_untested), "custom")
