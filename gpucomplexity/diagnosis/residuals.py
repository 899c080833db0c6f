"""Numeric targets that lie too far from their predictions.

A residual is taken on the scale that suits the target, and divided by the spread of the residuals of similar rows.
The greatest of these are suspect if a gap parts them from the rest, which a long tail of true values does not leave.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.tree import DecisionTreeRegressor

from .crossval import CrossValidation
from .groups import at_most
from .holdout import Holdout
from .problem import Problem
from .tasks import Regression

MIN_ATOM_SHARE = 0.05
"""If so many rows have the least or the greatest target, as with claims of 0, that value is never suspect."""
MIN_SPREAD = 0.05
"""A row's spread is at least this share of the target's, or a nearly exact fit would make every miss suspect."""
MIN_DEVIATIONS = 5
"""No smaller standardised residual is suspect."""
LEVEL = 0.05
"""The chance of a gap in a table whose residuals have a Pareto tail. With a lighter tail it is far less."""
MIN_GAP = 1.5
"""The least suspect residual is at least so many times the next, however many rows make a smaller gap significant."""
MAX_SUSPECT_SHARE = 0.1
TAIL_ROWS = 30
"""So many residuals below a gap say how wide the gaps are by chance."""
MIN_ROWS = 10
LEAF_ROWS = 25
N_TREES = 8
MAX_FITTED_ROWS = 4000
MAX_WIDTH = 64

Columns = dict[str, np.ndarray]


class Scale(NamedTuple):
    """A transformation of the target, and the best prediction of it."""

    transform: Callable[[np.ndarray], np.ndarray]
    prediction: int
    """Which of the candidates."""
    offset: float
    limits: tuple[float, float]
    """Where the candidates are clipped."""

    def predict(self, candidates: np.ndarray) -> np.ndarray:
        """All (candidates, rows) predictions in the target's units, on this scale."""
        return self.transform(np.clip(candidates, *self.limits)) + self.offset


def suspect_targets(problem: Problem, validation: CrossValidation, holdout: Holdout | None) -> tuple[Columns, Columns]:
    """The columns of the tested rows, and those of the test rows."""
    task = validation.task
    assert isinstance(task, Regression)
    rows = validation.rows
    given = task.given
    scores = np.vstack([validation.predictions.T, validation.base.values[:, :, 0]])
    if holdout is not None:
        # The test rows follow the others. Every learner of a regression can be refitted, so they have the same scores.
        rows = np.append(rows, problem.features.test_rows)
        given = np.append(given, holdout.target.y)
        scores = np.hstack([scores, np.vstack([holdout.predictions.T, holdout.base.values[:, :, 0]])])
    n_own = len(validation.rows)
    candidates = task.in_units(scores)
    inputs = problem.features.inputs
    inputs = np.empty((len(rows), 0)) if issparse(inputs) or inputs.shape[1] > MAX_WIDTH else inputs[rows]
    deviations, cut = judged_residuals(given, candidates, inputs, n_own, problem.rng("residuals"))
    columns = {
        "residual": given - candidates[0],
        "standardised_residual": deviations,
        "suspect": np.abs(deviations) > cut,
    }
    own = {name: column[:n_own] for name, column in columns.items()}
    return own, {name: column[n_own:] for name, column in columns.items()}


def judged_residuals(
    given: np.ndarray, candidates: np.ndarray, inputs: Any, n_own: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Each row's standardised residual, and the size above which one is suspect.

    `candidates` are (any, rows) out-of-fold predictions, the stack's first. Only the first `n_own` rows are fitted on.
    """
    ends = given[:n_own].min(), given[:n_own].max()
    atoms = [end for end in ends if np.count_nonzero(given[:n_own] == end) >= max(MIN_ATOM_SHARE * n_own, 3)]
    is_atom = np.isin(given, atoms)
    own = np.flatnonzero(~is_atom[:n_own])
    if len(own) < MIN_ROWS:
        return 0 * given, np.inf
    unit = np.abs(given[own]).max() or 1.0  # so that nothing overflows
    given = given / unit
    candidates = np.vstack([candidates / unit, np.full(len(given), np.median(given[own]))])
    fitted = at_most(own, MAX_FITTED_ROWS, rng)
    scale = _best_scale(given[fitted], candidates[:, fitted])
    target = scale.transform(given)
    predictions = scale.predict(candidates)
    residuals = target - predictions[scale.prediction]
    clues = np.column_stack([predictions[scale.prediction], predictions[:-1].std(axis=0)])
    spread = _spread(residuals, clues, inputs, fitted, rng)
    usual = np.clip(target[fitted], *np.quantile(target[fitted], [0.02, 0.98])).std()
    deviations = np.where(is_atom, 0, residuals / np.maximum(spread, max(MIN_SPREAD * usual, 1e-300)))
    return deviations, gap_in_tail(np.abs(deviations[own]))


def _logarithm(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, 1e-30))


def _best_scale(given: np.ndarray, candidates: np.ndarray) -> Scale:
    """The target itself or its logarithm, with the candidate under which it is likeliest, given Laplace residuals."""
    options: list[tuple[Any, tuple[float, float], float]] = [(np.positive, (-np.inf, np.inf), 0.0)]
    if given.min() > 0:
        options.append((_logarithm, (np.quantile(given, 0.01), np.inf), np.log(given).mean()))
    found = []
    for transform, limits, log_jacobian in options:
        residuals = transform(given) - transform(np.clip(candidates, *limits))
        offsets = np.median(residuals, axis=1)
        sizes = np.abs(residuals - offsets[:, None])
        sizes = np.minimum(sizes, np.quantile(sizes, 0.95, axis=1, keepdims=True)).mean(axis=1)
        best = int(sizes.argmin())
        found.append((_logarithm(sizes[best]) + log_jacobian, Scale(transform, best, offsets[best], limits)))
    return min(found, key=lambda pair: pair[0])[1]


def _spread(
    residuals: np.ndarray, clues: np.ndarray, inputs: np.ndarray, fitted: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(rows,): the standard deviation of the residuals of similar rows, by a few trees on the `clues` and `inputs`.

    The trees learn capped sizes, so that a wrong target does not excuse itself.
    """
    sizes = np.abs(residuals[fitted])
    cap = 3 * np.quantile(sizes, 0.9) or 1.0
    sizes = np.minimum(sizes / cap, 1)
    table = np.hstack([clues / (np.abs(clues).max() or 1), inputs], dtype=np.float32)
    total = np.zeros(len(table))
    for seed in rng.integers(2**31, size=N_TREES):
        tree = DecisionTreeRegressor(min_samples_leaf=LEAF_ROWS, max_features=0.5, max_depth=8, random_state=seed)
        part = rng.random(len(fitted)) < 0.5 if len(fitted) > 4 * LEAF_ROWS else slice(None)
        total += tree.fit(table[fitted[part]], sizes[part]).predict(table)
    return np.sqrt(np.pi / 2) * cap * total / N_TREES


def gap_in_tail(sizes: np.ndarray) -> float:
    """The size above which values are parted from the rest by a gap, or would be.

    In a Pareto tail, the gap in the logarithm below the j-th greatest value, times j, is exponential and independent of
    the others (Renyi). Each is compared with the mean of the next ones, as by Bhattacharya, Kallitsis and Stoev.
    """
    falling = np.log(np.unique(sizes[sizes > 0]))[::-1]
    n_tail = min(TAIL_ROWS, len(falling) // 4)
    if n_tail < 2:
        return np.inf
    rank = np.arange(1, max(int(MAX_SUSPECT_SHARE * len(falling)), 1) + 1)
    gaps = -np.diff(falling) * np.arange(1, len(falling))
    totals = np.cumsum(gaps)
    usual = (totals[rank - 1 + n_tail] - totals[rank - 1]) / n_tail
    level = LEVEL / (rank * (rank + 1))  # these sum to LEVEL
    limit = usual * n_tail * (level ** (-1 / n_tail) - 1)  # a quantile of the F distribution
    limit = np.maximum(limit, rank * np.log(MIN_GAP))
    is_gap = (gaps[rank - 1] > limit) & (falling[rank - 1] > np.log(MIN_DEVIATIONS))
    last = rank[is_gap].max(initial=0)
    at = max(last, 1) - 1
    return max(float(np.exp(min(falling[last] + limit[at] / rank[at], 700))), MIN_DEVIATIONS)
