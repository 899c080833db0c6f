"""The caller's test rows: their predictions by learners that are trained on all real rows of X, and their error."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .base_scores import BaseScores
from .crossval import CrossValidation, base_scores
from .duplicates import match_test_rows
from .inputs import HoldoutTarget
from .problem import Problem
from .shortlists import Predictions
from .splits import Split
from .tasks import Regression, Task


@dataclass(frozen=True, eq=False)
class Holdout:
    """Arrays have a row for each test row."""

    target: HoldoutTarget
    validation: CrossValidation
    """That of the learners which predicted the test rows."""
    base: BaseScores
    predictions: Predictions
    duplicate_of: np.ndarray
    """The position in X of the row that each duplicates, or -1."""
    coincides: np.ndarray
    """Which of the others equal a row of X by chance."""
    is_scored: np.ndarray
    """Which rows have a target and are new."""
    losses: np.ndarray
    """(scored rows,): mistakes, or squared errors over the variance of the table's target."""
    error: float | None
    """The task's error on the scored rows, if it is defined there."""
    error_in_new_groups: float | None
    """The same on those of them whose group is known not to be in training."""

    @classmethod
    def of(cls, problem: Problem, validation: CrossValidation, target: HoldoutTarget) -> Self:
        features = problem.features
        task = problem.task
        base = base_scores(problem, validation.learners, [Split(problem.rows, features.test_rows)])
        every_row = np.arange(len(validation.rows))
        [stacker] = problem.fit_stackers(validation.task, validation.base, [every_row])
        predictions = stacker(base.values, base.listed)
        numeric_targets = np.append(task.given, target.y) if isinstance(task, Regression) else None
        duplicate_of, coincides = match_test_rows(features, problem.duplicates, numeric_targets)
        has_target = ~np.isnan(target.y) if isinstance(task, Regression) else target.y >= 0
        is_scored = has_target & (duplicate_of < 0)
        y = target.y[is_scored]
        if isinstance(task, Regression):
            y = task.standardised(y)
            losses = (y - predictions[is_scored, 0]) ** 2
        else:
            losses = (y != predictions[is_scored].argmax(axis=1)).astype(float)
        error = _error(task, y, predictions[is_scored])
        known = features.test and features.test.known_groups
        is_new = known.group[is_scored] < 0 if known and known.group is not None else np.zeros(len(y), bool)
        in_new_groups = _error(task, y[is_new], predictions[is_scored][is_new])
        return cls(
            target, validation, base, predictions, duplicate_of, coincides, is_scored, losses, error, in_new_groups
        )


def _error(task: Task, y: np.ndarray, predictions: Predictions) -> float | None:
    error = replace(task, y=y).score("error", predictions) if len(y) else np.nan
    return None if np.isnan(error) else float(error)
