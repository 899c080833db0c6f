"""The target as the search for leaks judges it, and what a suspect is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import gammaln
from scipy.stats import rankdata

from gpucomplexity_backends.properties import cached_property

from ..groups import codes_of
from ..problem import Problem
from ..splits import Split
from ..tasks import Regression
from .column import Column

MIN_ARRANGEMENTS = 1e7
"""Targets that can be arranged in fewer ways may fit one of some thousand columns by chance."""


@dataclass(frozen=True, eq=False)
class Target:
    """The target of some rows.

    Classes are judged by mistakes. Numbers are judged by the squared error of their ranks, so that a few far values
    can neither make a leak nor hide one.
    """

    problem: Problem
    rows: np.ndarray
    """Ascending."""
    halves: list[Split]
    """Two folds of the whole table, which keep each group whole."""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        return cls(problem, problem.rows, problem.halves(problem.rng("leakage")))

    def within(self, rows: np.ndarray) -> Target:
        return Target(self.problem, rows, self.halves)

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.problem.task, Regression)

    @property
    def tolerance(self) -> float:
        """The share of the baseline's loss that a leak may leave. For numbers, it is a rank correlation of 0.995."""
        return 0.01 if self.is_numeric else 0.05

    @cached_property
    def values(self) -> np.ndarray:
        """The numbers as they were given, or the classes' numbers."""
        task = self.problem.task
        return (task.given if isinstance(task, Regression) else task.y)[self.rows]

    @cached_property
    def codes(self) -> np.ndarray:
        return codes_of(self.values)

    @cached_property
    def ranks(self) -> np.ndarray:
        return rankdata(self.values)

    @cached_property
    def baseline_loss(self) -> float:
        """The total loss of always predicting the mean rank, or the largest class."""
        size = len(self.rows)
        return float(size * self.ranks.var() if self.is_numeric else size - np.bincount(self.codes).max())

    @cached_property
    def observations(self) -> np.ndarray:
        """The positions of one row of each set of duplicates, or of each group in which all have the same target."""
        groups = self.problem.groups
        y = self.problem.task.y
        first = np.unique(groups.group, return_index=True)[1]
        is_mixed = np.bincount(groups.group, y != y[first][groups.group]) > 0
        unit = np.where(is_mixed[groups.group], groups.duplicate_set, -1 - groups.group)
        return np.unique(unit[self.rows], return_index=True)[1]

    @cached_property
    def has_enough_observations(self) -> bool:
        """Whether chance would hardly give an exact fit, by the multinomial coefficient of the targets."""
        counts = np.bincount(self.codes[self.observations])
        return bool(gammaln(counts.sum() + 1) - gammaln(counts + 1).sum() >= np.log(MIN_ARRANGEMENTS))

    def splits(self) -> Iterator[Split]:
        """The halves as positions in `rows`."""
        for half in self.halves:
            yield Split(*(np.flatnonzero(np.isin(self.rows, part, kind="table")) for part in half))

    def loss(self, positions: np.ndarray, predicted: np.ndarray) -> float:
        """The total loss of predictions of `values[positions]`."""
        if not self.is_numeric:
            return float(np.count_nonzero(predicted != self.values[positions]))
        first = np.unique(self.codes, return_index=True)[1]
        misses = np.interp(predicted, self.values[first], self.ranks[first]) - self.ranks[positions]
        return float(misses @ misses)


@dataclass(frozen=True, eq=False)
class LeakCandidate:
    """Columns that give the target away in some rows."""

    columns: tuple[Column, ...]
    how: Literal["everywhere", "where known", "by presence"]
    """In all rows; in those without a missing value or a stand-in for one; or by having a value in one class only."""
    target: Target
    """That of those rows."""
    share: float
    """The share of the baseline's loss that they leave there."""
    is_exact: bool = False
    """Whether they are the target in another form: a formula for the number, or a code for the class."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(column.name for column in self.columns))
