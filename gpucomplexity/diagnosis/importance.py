"""How much each feature matters to a forest."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .groups import at_most, sampled_classes
from .learners.base import estimator_scores
from .learners.forest import fit_forest, without_nan
from .learners.tree_inputs import TreeInputs, tree_inputs
from .problem import Problem
from .splits import Split
from .tasks import Classification

MAX_SHUFFLED = 30
MAX_TRAINING_ROWS = 3000
MAX_TEST_ROWS = 1000
MAX_CELLS = 300_000
"""Rows times classes."""
N_CLASSES = 20
"""The forests see so many of very many classes."""
DIFFUSE_ROWS = 500
DIFFUSE_SHUFFLED = 5
"""In an embedding, single features say little, so less is spent on them."""


class Importance(NamedTuple):
    impurity: np.ndarray
    """(features,): each one's share of the forests' decrease in impurity."""
    adds: np.ndarray
    """(features,): the rise in the forests' error when it is shuffled; NaN but for the `leading` ones."""
    leading: np.ndarray
    """The most important features that vary, by falling importance."""


def feature_importance(problem: Problem, is_constant: np.ndarray) -> Importance:
    """From two forests, each of which is fitted on one half of the groups and tested on the other."""
    rng = problem.rng("importance")
    n_features = len(is_constant)
    halves = problem.halves(rng)
    if problem.task.is_shortlisted:
        problem, halves = _with_some_classes(problem, halves, rng)
    max_rows = DIFFUSE_ROWS if problem.is_diffuse else MAX_CELLS / problem.task.n_outputs
    splits = [
        Split(at_most(train, min(MAX_TRAINING_ROWS, max_rows), rng), at_most(test, min(MAX_TEST_ROWS, max_rows), rng))
        for train, test in halves
        if len(train) and len(test)
    ]

    def fit(split: Split) -> tuple[Any, TreeInputs]:
        inputs = tree_inputs(problem, split)
        return fit_forest(inputs.train, problem.task.take(split.train), problem.rng("forest")), inputs

    fits = problem.workers.map(fit, splits)
    impurity = np.zeros(n_features)
    for forest, inputs in fits:
        with np.errstate(invalid="ignore"):  # trees that gain nothing give 0 / 0
            shares = np.nan_to_num(forest.feature_importances_).clip(0)
        impurity += np.bincount(inputs.feature_of, shares, n_features)
    n_shuffled = DIFFUSE_SHUFFLED if problem.is_diffuse else MAX_SHUFFLED
    leading = np.argsort(is_constant - impurity, kind="stable")[: min(n_shuffled, np.count_nonzero(~is_constant))]
    adds = np.full(n_features, np.nan)
    if fits:
        rises = [_rise_when_shuffled(problem, split, *fit, leading) for split, fit in zip(splits, fits)]
        adds[leading] = np.average(rises, axis=0, weights=[len(split.test) for split in splits])
    return Importance(impurity / (impurity.sum() or 1), adds, leading)


def _with_some_classes(problem: Problem, halves: list[Split], rng: np.random.Generator) -> tuple[Problem, list[Split]]:
    """The problem and its halves on a sample of very many classes, of which a forest can see enough rows."""
    y = problem.task.y
    classes = sampled_classes(y, N_CLASSES, rng)
    code = np.searchsorted(classes, y).clip(max=len(classes) - 1)
    task = Classification(code, code, tuple(classes.tolist()))
    halves = [Split(*(rows[np.isin(y[rows], classes)] for rows in half)) for half in halves]
    return replace(problem, task=task), halves


def _rise_when_shuffled(
    problem: Problem, split: Split, forest: Any, inputs: TreeInputs, features: np.ndarray
) -> np.ndarray:
    """Permutation importance (Breiman). A feature may have several columns, and scikit-learn's would part them."""
    intact = without_nan(inputs.test)
    shuffled = problem.rng("shuffle").permutation(intact)
    tables = [intact, *(np.where(inputs.feature_of == feature, shuffled, intact) for feature in features)]
    scores = estimator_scores(forest, np.concatenate(tables), problem.task)
    task = problem.task.take(np.tile(split.test, len(tables)))
    errors = task.losses(scores).reshape(len(tables), -1).mean(axis=1)
    return errors[1:] - errors[0]
