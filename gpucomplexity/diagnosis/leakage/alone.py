"""What each feature tells of the target on its own."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata, spearmanr
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from gpucomplexity_backends.quiet import ignoring

from ..features import Features
from ..groups import at_most, codes_of
from ..learners.base import constant_scores, estimator_scores
from ..splits import Split
from ..tasks import Classification, Task
from .column import Column
from .target import Target

MAX_ROWS = 3000
"""Of each half, for training and for testing."""
ROWS_PER_CLASS = 10
"""With very many classes, it trains on so many rows for each."""
N_VOTERS = 5


def errors_alone(columns: Sequence[Column], target: Target) -> list[float]:
    """Each column's held-out error alone."""
    task = target.problem.task
    rng = target.problem.rng("alone")
    n_train = max(MAX_ROWS, ROWS_PER_CLASS * task.n_outputs * task.is_shortlisted)
    halves = [Split(at_most(train, n_train, rng), at_most(test, MAX_ROWS, rng)) for train, test in target.halves]
    tested = task.take(np.concatenate([half.test for half in halves]))

    def error(column: Column) -> float:
        if task.is_shortlisted:
            return np.mean(np.concatenate([_by_neighbours(column, task, half) for half in halves]) != tested.y)
        return tested.losses(np.concatenate([_predictions(column, task, half) for half in halves])).mean()

    return [float(error(column)) for column in columns]


def _by_neighbours(column: Column, task: Task, split: Split) -> np.ndarray:
    """The classes that the nearest values vote for. A tree's nodes would each hold a number for every class."""
    train, test = split
    if len(train) < N_VOTERS:
        return np.full(len(test), -1)
    ranks = column.ranks[:, None]
    with ignoring(UserWarning):  # classes of one row
        return KNeighborsClassifier(N_VOTERS).fit(ranks[train], task.y[train]).predict(ranks[test])


def _predictions(column: Column, task: Task, split: Split) -> np.ndarray:
    """Those of a small tree on a number's ranks, or each category's mean."""
    train, test = split
    if not len(train):
        return task.predictions_of(constant_scores(task, split))
    if column.is_category:
        targets = task.targets(train)
        sums = np.tile(targets.mean(axis=0), (column.ranks.max() + 1, 1))  # as if each had one more, average row
        np.add.at(sums, column.ranks[train], targets)
        return (sums / (1 + np.bincount(column.ranks[train], minlength=len(sums)))[:, None])[column.ranks[test]]
    if isinstance(task, Classification):
        tree = DecisionTreeClassifier(max_leaf_nodes=2 * task.n_outputs + 4)
    else:
        tree = DecisionTreeRegressor(max_leaf_nodes=16, min_samples_leaf=max(1, len(train) // 50))
    ranks = column.ranks[:, None].astype(np.float32)
    with ignoring(UserWarning):  # classes of one row
        tree.fit(ranks[train], task.y[train], check_input=False)
    return task.predictions_of(estimator_scores(tree, ranks[test], task, floor=1e-6))


def correlations(features: Features, y: np.ndarray) -> np.ndarray:
    """(features,): Spearman's correlation with a numeric target, or a category's correlation ratio; NaN for text."""
    ranks = rankdata(y)
    found = np.where(features.is_text, np.nan, 0.0)
    for feature in np.flatnonzero(~features.is_text).tolist():
        values = features.column(feature)
        if features.levels[feature]:
            found[feature] = _correlation_ratio(codes_of(values), ranks)
        elif values.min() < values.max():
            found[feature] = spearmanr(values, ranks).statistic
    return found


def _correlation_ratio(codes: np.ndarray, ranks: np.ndarray) -> float:
    """Kelley's epsilon, which allows for the number of categories; NaN if there is one for every second row."""
    sizes = np.bincount(codes)
    freedom = len(codes) - len(sizes)
    if 2 * freedom < len(codes):
        return np.nan
    within = np.sum((ranks - (np.bincount(codes, ranks) / sizes)[codes]) ** 2) / freedom
    return float(np.sqrt(max(1 - within / ranks.var(ddof=1), 0)))
