"""A cheap test of whether a split is harder than random folds: a small forest, on a sample of the rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.tree import ExtraTreeRegressor

from ..groups import Groups, at_most
from ..problem import Problem
from ..splits import Folds, Split, random_folds, split_by_masks

MIN_RISE = 0.1
"""A split is harder if it raises the squared loss by this share."""
MIN_RISE_BY_TIME = MIN_RISE / 3
"""The small forest sees less of a drift than the stack does, so a column of times is tried on less evidence."""
MIN_Z = 2.5
"""It is clearly so if the rise is this many standard errors, which count groups and not rows."""
MIN_Z_OF_GUESS = 2.0
MIN_Z_AT_FIRST = 1.0
SETTLED_Z = 4.0
LOSS_FLOOR = 0.02
"""A rise is a share of at least this much of the baseline's loss, or it would be large wherever the loss is tiny."""
MAX_ROWS = 6000
MIN_GROUPS = 20
MAX_INPUTS = 64
MAX_OUTPUTS = 12
N_SPLITS = 5
N_TREES = 10
MAX_DRAWS = 6


class Rise(NamedTuple):
    """By what share a split raises the loss, and how many standard errors that is."""

    share: float
    z: float

    @property
    def is_clear(self) -> bool:
        """Enough to change the split."""
        return self.share > MIN_RISE and self.z > MIN_Z

    def suggests(self, least_share: float) -> bool:
        """Enough to try a split whose figure would only come second."""
        return self.share > least_share and self.z > MIN_Z_OF_GUESS


def screen(problem: Problem, folds: Folds, without: int | None = None) -> Rise:
    """Compare `folds`, which keep the problem's groups whole, with random ones. The forest does not see `without`.

    One draw of folds and trees is noisy. If the first looks harder and leaves doubt, the answer comes from fresh draws.
    """
    rng = problem.rng("screen")
    rows = _sample(problem, folds, rng)
    groups = problem.groups.take(rows)
    inputs = _inputs(problem, rows, without, rng)
    task = problem.task
    if task.n_outputs > MAX_OUTPUTS:  # a random projection of the classes' indicators
        targets = rng.normal(size=(task.n_outputs, MAX_OUTPUTS))[task.y[rows]]
    else:
        targets = task.targets(rows).astype(float)
    forward = [Split(*(np.flatnonzero(np.isin(rows, part)) for part in split)) for split in folds.splits]
    tested = np.flatnonzero(np.isin(rows, folds.tested))

    def draw() -> list[np.ndarray]:
        splits = forward if folds.name == "forward" else random_folds(groups, N_SPLITS, rng).splits
        both = splits, _controls(groups, splits, tested, rng)
        return [_losses(problem, inputs, targets, each, rng)[tested] for each in both]

    def rise(n_draws: int) -> Rise:
        proposed, random = np.mean([draw() for _ in range(n_draws)], axis=0)
        gaps = proposed - random
        totals = np.bincount(groups.group[tested], gaps - gaps.mean())
        scale = max(random.mean(), LOSS_FLOOR * targets.var(axis=0).sum(), 1e-300)
        return Rise(float(gaps.mean() / scale), float(gaps.sum() / np.sqrt(totals @ totals + 1e-300)))

    if not len(tested):
        return Rise(0.0, 0.0)
    first = rise(1)
    is_promising = first.share > MIN_RISE_BY_TIME and first.z > MIN_Z_AT_FIRST
    is_settled = 2 * len(rows) > MAX_ROWS and first.z > SETTLED_Z
    return rise(max(2, min(MAX_DRAWS, MAX_ROWS // len(rows)))) if is_promising and not is_settled else first


def _controls(groups: Groups, splits: list[Split], tested: np.ndarray, rng: np.random.Generator) -> list[Split]:
    """Random splits that test the same rows as `splits`, and train on as many."""
    fold = np.full(len(groups.group), -1)
    fold[tested] = rng.permutation(groups.duplicate_set.max() + 1)[groups.duplicate_set[tested]] % len(splits)
    controls = [split_by_masks(groups, fold != number, fold == number) for number in range(len(splits))]
    return [Split(at_most(train, len(split.train), rng), test) for (train, test), split in zip(controls, splits)]


def _sample(problem: Problem, folds: Folds, rng: np.random.Generator) -> np.ndarray:
    """Whole groups, since thinning them would hide what their rows give away. Only a few large ones are thinned."""
    if folds.name == "forward":
        return at_most(np.arange(folds.n_rows), MAX_ROWS, rng)
    groups = problem.groups
    rank = rng.permutation(groups.count)[groups.group]
    count = max(int(np.searchsorted(np.bincount(rank).cumsum(), MAX_ROWS, side="right")), MIN_GROUPS)
    return at_most(np.flatnonzero(rank < count), MAX_ROWS, rng)


def _inputs(problem: Problem, rows: np.ndarray, without: int | None, rng: np.random.Generator) -> np.ndarray:
    """(rows, inputs) float32: the features' ranks, or a random projection of a wide table."""
    features = problem.features
    if len(features.names) > MAX_INPUTS:
        axes = rng.normal(size=(len(features.feature_of), MAX_INPUTS)) * (features.feature_of != without)[:, None]
        return np.asarray(features.inputs[rows] @ axes, np.float32)
    columns = [features.column(at)[rows] * (at != without) for at in range(len(features.names))]
    return rankdata(np.column_stack(columns), axis=0).astype(np.float32)


def _losses(
    problem: Problem, inputs: np.ndarray, targets: np.ndarray, splits: list[Split], rng: np.random.Generator
) -> np.ndarray:
    """(rows,): the squared loss of extremely randomised trees, which memorise whatever they can."""
    seed = int(rng.integers(2**31))

    def predict(split: Split) -> np.ndarray:
        known = inputs[split.train]
        answers = targets[split.train]
        asked = inputs[split.test]
        tree = ExtraTreeRegressor(max_features=0.4, min_samples_leaf=2, random_state=np.random.RandomState(seed))
        votes = [tree.fit(known, answers, check_input=False).predict(asked, check_input=False) for _ in range(N_TREES)]
        return np.mean(votes, axis=0).reshape(len(asked), -1)

    predictions = np.tile(targets.mean(axis=0), (len(targets), 1))
    splits = [split for split in splits if len(split.train) and len(split.test)]
    for split, predicted in zip(splits, problem.workers.map(predict, splits)):
        predictions[split.test] = predicted
    return ((predictions - targets) ** 2).sum(axis=1)
