"""The learning curve: how the error falls with the number of training rows, and what twice the rows would gain."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .crossval import CrossValidation, base_scores, stacked
from .groups import at_most, codes_of
from .problem import Problem
from .race import useful_learners
from .shortlists import Predictions
from .splits import Split, split_by_masks
from .tasks import Task

FRACTIONS = (8, 4, 2)
"""The curve trains on an eighth, a quarter and half of the groups."""
SHUFFLED = ("random", "groups", "blocks", "originals")
"""The splits under which any tested group may predict any other. The rest say which rows may be trained on."""
MAX_SPLITS = 3
MAX_TESTED_ROWS = 10_000
MIN_TRAINING_ROWS = 10


def learning_curve(problem: Problem, validation: CrossValidation, scoring: str) -> pd.DataFrame:
    """The `error`, the `smooth_loss` and the metric `scoring` by training `rows`.

    The last point is the cross-validation's own. If only some rows are tested for the others, their figures are shifted
    by how much easier than all rows the cross-validation found them.
    """
    rng = problem.rng("learning curve")
    is_shuffled = validation.folds.name in SHUFFLED
    own_splits = validation.folds.splits
    if not is_shuffled:
        own_splits = own_splits[::-1][:: math.ceil(len(own_splits) / MAX_SPLITS)]
    ranks = np.full(validation.folds.n_rows, -1)
    ranks[validation.rows] = validation.groups.shuffled_ranks(rng)
    testable = np.sort(np.concatenate([split.test for split in own_splits]))
    if is_shuffled and len(testable) >= 1.5 * MAX_TESTED_ROWS:  # one half is enough to test on, and halves the fits
        testable = testable[ranks[testable] % 2 == 1]
    tested = at_most(testable, MAX_TESTED_ROWS, rng)
    task = problem.task.take(tested)
    half = codes_of(ranks[tested]) % 2
    halves = [Split(np.flatnonzero(half != side), np.flatnonzero(half == side)) for side in (0, 1)]

    def figures(task: Task, predictions: Predictions) -> np.ndarray:
        error = task.losses(predictions).mean()
        return np.array([error, task.smooth_losses(predictions).mean(), task.score(scoring, predictions)])

    last = figures(validation.task, validation.predictions)
    shift = last - figures(task, validation.predictions[np.searchsorted(validation.rows, tested)])
    learners = useful_learners(problem, validation)
    points: list[tuple[float, ...]] = []
    smaller = _halves(problem, ranks, tested) if is_shuffled else _thinned(problem, own_splits, tested, rng)
    for splits in smaller:
        n_rows = _mean_training_rows(splits)
        is_enough = n_rows >= max(MIN_TRAINING_ROWS, 2 * task.n_outputs)
        is_new = not points or n_rows > points[-1][0]
        if is_enough and is_new and all(len(train) and len(test) for train, test in splits):
            predictions = stacked(problem, task, base_scores(problem, learners, splits), halves)
            points.append((n_rows, *np.maximum(figures(task, predictions) + shift, 0)))
    n_rows = _mean_training_rows(validation.folds.splits)
    points = [point for point in points if point[0] < n_rows]
    points.append((n_rows, validation.error, last[1], validation.score(scoring)))
    curve = pd.DataFrame(points, columns=["rows", "error", "smooth_loss", scoring])
    return curve.loc[:, ~curve.columns.duplicated()]


def _halves(problem: Problem, ranks: np.ndarray, tested: np.ndarray) -> Iterator[list[Split]]:
    """For each fraction, splits that predict half of the groups from part of the others. A rank of -1 stays out."""
    is_tested = np.isin(np.arange(len(ranks)), tested)
    for parts in FRACTIONS:
        yield [
            split_by_masks(problem.groups, (ranks >= 0) & (ranks % parts == side), is_tested & (ranks % 2 != side))
            for side in np.unique(1 - ranks[tested] % 2)
        ]


def _thinned(
    problem: Problem, splits: list[Split], tested: np.ndarray, rng: np.random.Generator
) -> Iterator[list[Split]]:
    """For each fraction, the splits with that part of their own training groups."""
    splits = [Split(train, np.intersect1d(test, tested)) for train, test in splits]
    splits = [split for split in splits if len(split.test)]
    ranks = [problem.groups.take(train).shuffled_ranks(rng) if len(train) else train for train, _ in splits]
    for parts in FRACTIONS:
        yield [Split(train[rank % parts == 0], test) for (train, test), rank in zip(splits, ranks)]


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
