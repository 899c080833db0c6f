"""Which rows are the same observation twice, in one table or across two."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..data.repeats import Cells, are_tight_classes, find_repeats
from .features import Features
from .groups import at_most, merge_partitions
from .near_duplicates import MIN_UNIQUE_POINTS, are_near_training_rows, have_same_texts, near_duplicates
from .rounding import comparable_values
from .tasks import Regression, Task

SCREENED_ROWS = 1000


@dataclass(frozen=True)
class Duplicates:
    """A table's duplicates: rows that are equal within rounding or very close, where chance does not explain that."""

    duplicate_set: np.ndarray
    """(rows,): a number from 0 that a row shares with its duplicates. They are never used to predict each other."""
    identical: np.ndarray
    """(rows,): a number that rows share which are equal within rounding, be it by chance or not."""
    radius: np.ndarray | None
    """(unique points,): a new row that is this near is a duplicate. None if nearness proves nothing in this table."""
    are_classes: bool = False
    """Whether each class is one row many times over, so that equal rows prove nothing either."""

    @classmethod
    def of(cls, features: Features, task: Task | None = None, is_searched: bool = True) -> Self:
        """A numeric target can tell duplicates from coincidences. Near duplicates need a search of all pairs."""
        n_rows = features.n_rows
        strata = np.zeros(n_rows, np.int64) if task is None else task.strata
        target = task.given if isinstance(task, Regression) else None
        cells = Cells.of(comparable_values([features.table]), features.order)
        identical, is_duplicate = find_repeats(cells, target=target)
        distinct = np.unique(cells.hashes.sum(axis=1), return_index=True)[1]
        del cells  # before the search needs the room
        if are_tight_classes(identical, strata):
            return cls(np.arange(n_rows), identical, None, are_classes=True)
        duplicate_set = np.where(is_duplicate, identical, n_rows + np.arange(n_rows))
        if not is_searched:
            return cls(merge_partitions([duplicate_set]), identical, np.zeros(len(features.graph.first)))
        near = near_duplicates(features, strata)
        if near is None:
            return cls(merge_partitions([duplicate_set]), identical, None)
        near_set = near[0][features.graph.unique_id]
        # Rows that are only equal to each other have been judged already.
        has_other_rows = np.bincount(near_set[distinct], minlength=n_rows) > 1
        near_set = np.where(has_other_rows[near_set], near_set, n_rows + np.arange(n_rows))
        return cls(merge_partitions([duplicate_set, near_set]), identical, near[1])

    def distinct(self, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One row for each stratum among each set of duplicates; and (rows,), each row's place among those."""
        return np.unique(self.duplicate_set * len(strata) + strata, return_index=True, return_inverse=True)[1:]


class Matches(NamedTuple):
    """What the test rows repeat. The arrays have shape (test rows,)."""

    duplicate_of: np.ndarray
    """The position in X of the row that each duplicates, or -1."""
    coincides: np.ndarray
    """Which of the others equal a row of X by chance."""


def match_test_rows(
    features: Features, duplicates: Duplicates, targets: np.ndarray | None = None, is_searched: bool = True
) -> Matches:
    """Find the test rows' duplicates in the table. `targets` are the numeric ones of its rows and then of theirs.

    Unless `is_searched`, near duplicates are looked for in a sample, and in the other rows only if the sample has any.
    """
    assert features.test is not None
    n_rows = features.n_rows
    cells = Cells.of(comparable_values([features.table, features.test]), np.append(features.order, features.test_rows))
    identical, is_duplicate = find_repeats(cells, n_rows, targets)
    first = np.full(len(identical), -1)
    known = np.unique(identical[:n_rows], return_inverse=True)
    first[known[0]] = earliest(known[1], features.position)
    equal_to = first[identical[n_rows:]]
    duplicate_of = np.where(is_duplicate[n_rows:] & (not duplicates.are_classes), equal_to, -1)
    asked = np.flatnonzero(equal_to < 0)
    if duplicates.radius is not None and len(asked) and len(features.graph.first) > MIN_UNIQUE_POINTS:
        sample = at_most(asked, SCREENED_ROWS, np.random.default_rng(0))
        if is_searched or (_near_rows(features, duplicates.radius, sample, is_searched) >= 0).any():
            duplicate_of[asked] = _near_rows(features, duplicates.radius, asked, is_searched)
    return Matches(duplicate_of, (equal_to >= 0) & (duplicate_of < 0))


def _near_rows(features: Features, radius: np.ndarray, asked: np.ndarray, is_searched: bool) -> np.ndarray:
    """For some test rows, the position in X of a near duplicate, or -1."""
    graph = features.graph
    if is_searched:
        found = type(graph.test_nearest)(*(part[asked] for part in graph.test_nearest))
        usual = np.median(graph.nearest.distance[:, -1])
    else:
        assert features.test_points is not None
        known = graph.points
        sample = at_most(np.arange(len(graph.first)), SCREENED_ROWS / 4, np.random.default_rng(0))
        usual = np.median(graph.search(known, known[sample]).distance[:, -1])
        found = graph.search(known, features.test_points[asked])
    point = found.index[:, 0]
    distance = found.distance[:, 0]
    is_near = are_near_training_rows(features, asked, found, usual) | ((distance > 0) & (distance <= radius[point]))
    is_near &= have_same_texts(features, asked, point)
    return np.where(is_near, earliest(graph.unique_id, features.position)[point], -1)


def repeated_test_rows(features: Features) -> np.ndarray:
    """(test rows,): which equal an earlier test row. The table's own rows help to show what chance gives."""
    assert features.test is not None
    is_repeat = pd.Series(Cells.of(comparable_values([features.test])).hashes.sum(axis=1)).duplicated().to_numpy()
    if not is_repeat.any():
        return is_repeat
    pooled = find_repeats(Cells.of(comparable_values([features.table, features.test])))
    return is_repeat & pooled.is_duplicate[features.n_rows :]


def earliest(keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """For each key from 0, the least of its positions."""
    least = np.full(keys.max() + 1, np.iinfo(np.int64).max)
    np.minimum.at(least, keys, positions)
    return least
