"""The learning curve: how the error falls with the number of training rows, and what twice the rows would gain."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .crossval import CrossValidation, base_scores, stacked
from .groups import at_most
from .problem import Problem
from .splits import Split, split_by_masks
from .tasks import Task

FRACTIONS = (8, 4, 2)
"""The curve trains on an eighth, a quarter and half of the groups."""
MAX_TESTED_ROWS = 10_000
MIN_TRAINING_ROWS = 10


def learning_curve(problem: Problem, validation: CrossValidation, scoring: str) -> pd.DataFrame:
    """The `error`, the `smooth_loss` and the metric `scoring` by training `rows`.

    The last point is the cross-validation's own. For the others, each half of the groups is predicted from part of
    the other. If only some rows are tested, their figures are shifted by how much easier than all rows the
    cross-validation found them.
    """
    rng = problem.rng("learning curve")
    ranks = problem.groups.shuffled_ranks(rng)
    tested = at_most(validation.rows, MAX_TESTED_ROWS, rng)
    task = problem.task.take(tested)
    half = ranks[tested] % 2
    halves = [Split(np.flatnonzero(half != side), np.flatnonzero(half == side)) for side in (0, 1)]

    def figures(task: Task, predictions: np.ndarray) -> np.ndarray:
        error = task.losses(predictions).mean()
        return np.array([error, task.smooth_losses(predictions).mean(), task.score(scoring, predictions)])

    last = figures(validation.task, validation.predictions)
    shift = last - figures(task, validation.predictions[np.searchsorted(validation.rows, tested)])
    points = []
    for n_rows, splits in _smaller_splits(problem, ranks, tested):
        predictions = stacked(problem, task, base_scores(problem, validation.learners, splits).values, halves)
        points.append((n_rows, *np.maximum(figures(task, predictions) + shift, 0)))
    n_rows = _mean_training_rows(validation.folds.splits)
    points = [point for point in points if point[0] < n_rows]
    points.append((n_rows, validation.error, last[1], validation.score(scoring)))
    curve = pd.DataFrame(points, columns=["rows", "error", "smooth_loss", scoring])
    return curve.loc[:, ~curve.columns.duplicated()]


def _smaller_splits(problem: Problem, ranks: np.ndarray, tested: np.ndarray) -> Iterator[tuple[int, list[Split]]]:
    """For each fraction that leaves enough to train on: the number of training rows, and the two splits."""
    is_tested = np.isin(np.arange(len(ranks)), tested)
    for parts in FRACTIONS:
        splits = [
            split_by_masks(problem.groups, ranks % parts == side, is_tested & (ranks % 2 != side)) for side in (0, 1)
        ]
        n_rows = _mean_training_rows(splits)
        is_enough = n_rows >= max(MIN_TRAINING_ROWS, 2 * problem.task.n_outputs)
        if is_enough and all(len(train) and len(test) for train, test in splits):
            yield n_rows, splits


def _mean_training_rows(splits: list[Split]) -> int:
    return round(np.mean([len(split.train) for split in splits]))


def share_saved_by_doubling(curve: pd.DataFrame, n_rows: int) -> float:
    """The share of the loss that twice `n_rows` should save, by a fit of a + b / sqrt(rows) to the smooth loss.

    It is NaN if the curve has one point.
    """
    if curve["rows"].nunique() < 2:
        return np.nan
    slope = np.polyfit(curve["rows"] ** -0.5, curve["smooth_loss"], 1, w=curve["rows"] ** 0.5)[0]
    share = slope * (n_rows**-0.5 - (2 * n_rows) ** -0.5) / (curve["smooth_loss"].iloc[-1] or 1)
    return float(np.clip(share, 0, 0.5))
