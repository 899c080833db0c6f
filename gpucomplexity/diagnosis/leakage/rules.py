"""Small models that find an almost exact relation between a few columns and the target."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from gpucomplexity_backends.quiet import ignoring

from ..splits import Split
from .column import Column
from .target import Target

MAGNIFICATION = 1000
"""Larger inputs weaken the penalty, whose own keyword differs between releases of scikit-learn."""
MAX_COEFFICIENTS = 250
"""A linear model with more is too slow to try."""
MAX_SPLINE_ROWS = 600
EXACT = 1e-4
"""A formula that leaves less than this share of the variance is exact but for rounding."""

Rule = Callable[[Sequence[Column], Target, Split], np.ndarray | None]
"""Predicts `target.values[split.test]` from the split's training rows; None if it does not apply."""


def unexplained(columns: Sequence[Column], target: Target, rules: Sequence[Rule], limit: float) -> float:
    """The share of the baseline's loss that the best rule leaves on held-out rows; infinite if that passes `limit`."""
    splits = list(target.splits())
    if not all(len(test) and len(np.unique(target.codes[train])) > 1 for train, test in splits):
        return np.inf
    best = np.inf
    for rule in rules:
        share = 0.0
        for split in splits:
            predicted = rule(columns, target, split)
            share += np.inf if predicted is None else target.loss(split.test, predicted) / target.baseline_loss
            if share > min(limit, best):
                break
        else:
            best = share
        if best < EXACT:
            break
    return best


def _predictions(model: Any, inputs: np.ndarray, y: np.ndarray, split: Split) -> np.ndarray:
    with ignoring(UserWarning):  # classes of one row
        return model.fit(inputs[split.train], y[split.train]).predict(inputs[split.test])


def _tree(columns: Sequence[Column], target: Target, split: Split, **options: Any) -> np.ndarray:
    ranks = np.column_stack([column.ranks[target.rows] for column in columns])
    if target.problem.task.is_shortlisted:  # each node would hold a number for every class
        voters = min(options.get("min_samples_leaf", 1), len(split.train))
        return _predictions(KNeighborsClassifier(voters), ranks, target.values, split)
    if not target.is_numeric:
        return _predictions(DecisionTreeClassifier(random_state=0, **options), ranks, target.values, split)
    predicted = _predictions(DecisionTreeRegressor(random_state=0, **options), ranks, target.ranks, split)
    return _in_units(predicted, target.ranks, target)


def _in_units(predicted: np.ndarray, fitted: np.ndarray, target: Target) -> np.ndarray:
    """Predictions of `fitted`, which rises with the target, as predictions of the target."""
    return np.interp(predicted, np.sort(fitted), np.sort(target.values))


def full_tree(columns: Sequence[Column], target: Target, split: Split) -> np.ndarray:
    """A lookup table, for codes and thresholds."""
    return _tree(columns, target, split)


def pruned_tree(columns: Sequence[Column], target: Target, split: Split) -> np.ndarray:
    """The same where a few rows break the rule."""
    return _tree(columns, target, split, min_samples_leaf=5)


def fit_linear(design: np.ndarray, y: np.ndarray, is_numeric: bool) -> Any:
    """Least squares, or a logistic regression with next to no penalty; None if it would be too large."""
    n_outputs = 1 if is_numeric else len(np.unique(y)) - 1
    if not 0 < design.shape[1] * n_outputs <= MAX_COEFFICIENTS:
        return None
    if is_numeric:
        return LinearRegression().fit(design, y)
    with ignoring(ConvergenceWarning, LinAlgWarning, UserWarning):
        model = LogisticRegression(solver="newton-cholesky", tol=1e-6 * MAGNIFICATION, max_iter=20)
        model.fit(design * MAGNIFICATION, y)
    model.coef_ *= MAGNIFICATION
    return model


def linear_problem(columns: Sequence[Column], target: Target, in_logs: bool) -> tuple[list[np.ndarray], np.ndarray]:
    """Each column's part of the design matrix, and the values to fit. Only positive numbers have logarithms taken."""
    y = target.values
    if target.is_numeric:
        y = np.log(y) if in_logs and y.min() > 0 else y / np.abs(y).max()
    return [column.design(target.rows, in_logs) for column in columns], y


def _linear(
    columns: Sequence[Column], target: Target, split: Split, in_logs: bool = False, degree: int = 1
) -> np.ndarray | None:
    blocks, y = linear_problem(columns, target, in_logs)
    design = np.hstack(blocks)
    if design.shape[1] ** degree > 2 * MAX_COEFFICIENTS:
        return None
    if degree > 1:
        design = PolynomialFeatures(degree, include_bias=False).fit_transform(design)
    if (model := fit_linear(design[split.train], y[split.train], target.is_numeric)) is None:
        return None
    predicted = model.predict(design[split.test])
    return _in_units(predicted, y, target) if target.is_numeric else predicted


def linear(columns: Sequence[Column], target: Target, split: Split) -> np.ndarray | None:
    """Sums and differences, and one column passing another."""
    return _linear(columns, target, split)


def log_linear(columns: Sequence[Column], target: Target, split: Split) -> np.ndarray | None:
    """Products, ratios and powers."""
    return _linear(columns, target, split, in_logs=True)


def quadratic(columns: Sequence[Column], target: Target, split: Split) -> np.ndarray | None:
    """Products of any sign, and a rate for each category."""
    return _linear(columns, target, split, degree=2)


def smooth(columns: Sequence[Column], target: Target, split: Split) -> np.ndarray | None:
    """Any other continuous function of numbers, by a thin-plate spline."""
    if not target.is_numeric or any(column.is_category for column in columns):
        return None
    blocks, y = linear_problem(columns, target, in_logs=False)
    inputs = np.hstack(blocks)
    train = split.train[:: 1 + len(split.train) // MAX_SPLINE_ROWS]
    try:
        spline = RBFInterpolator(inputs[train], y[train], smoothing=1e-3)
    except ValueError:  # the rows are too few, or lie in a plane
        return None
    return _in_units(spline(inputs[split.test]), y, target)
