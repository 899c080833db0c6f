"""Cross-validation: the base learners' out-of-fold scores, and their stacked predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpucomplexity_backends.properties import cached_property
from gpucomplexity_backends.quiet import ignoring

from . import intervals
from .base_scores import BaseScores
from .groups import Groups
from .learners import Learner
from .learners.base import kept
from .problem import Problem
from .shortlists import Predictions, Shortlist, merged
from .splits import Folds, Split, random_folds
from .tasks import Classification, Task
from .timing import fit_seconds


def base_scores(problem: Problem, learners: Sequence[Learner], splits: Sequence[Split]) -> BaseScores:
    """The scores of all learners, for the splits' test rows in ascending order."""
    task = problem.task
    order = np.argsort(np.concatenate([split.test for split in splits]))
    # Duplicates can leave a split nothing to train on. It is given any row, and its scores are then set to 0.
    is_untrained = np.concatenate([np.full(len(test), len(train) == 0) for train, test in splits])[order]
    splits = [Split(train if len(train) else test[:1], test) for train, test in splits]
    found = []
    for learner in learners:
        seconds = fit_seconds(problem.features, task, [learner], [len(split.train) for split in splits])
        # Iterations are cut short, and classes may have one row.
        with problem.schedule.step(seconds), ignoring(ConvergenceWarning, UserWarning):
            problem.schedule.begin(1)
            found.append([kept(scores, task)[order] for scores in learner.out_of_fold(problem, splits)])
    names = tuple(learner.name for learner, variants in zip(learners, found) for _ in variants)
    variants = [variant for each in found for variant in each]
    listed = None
    if task.is_shortlisted:
        listed, values = merged(problem.workers, variants, task.n_outputs)
        listed[is_untrained] = np.arange(listed.shape[1])
    else:
        values = np.array(variants, np.float32)
    values[:, is_untrained] = 0
    return BaseScores(names, values, tuple(map(len, found)), listed)


def stacked(problem: Problem, task: Task, base: BaseScores, splits: Sequence[Split]) -> Predictions:
    """The predictions from out-of-fold scores. Each split's stacker is fitted on its training rows."""
    values = np.zeros(base.values.shape[1:], np.float32)
    for split, stacker in zip(splits, problem.fit_stackers(task, base, [split.train for split in splits])):
        part = base.take(split.test)
        predictions = stacker(part.values, part.listed)
        values[split.test] = predictions if base.listed is None else predictions.probabilities
    return values if base.listed is None else Shortlist(base.listed, values, predictions.shares)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The out-of-fold predictions of the rows that some folds test, which is usually all of them.

    `task`, `groups`, `base` and `predictions` hold those rows alone.
    """

    folds: Folds
    learners: Sequence[Learner]
    rows: np.ndarray
    """The tested rows, ascending."""
    task: Task
    groups: Groups
    base: BaseScores
    predictions: Predictions
    """(rows, outputs): the stack's probabilities, or its standardised numbers."""

    @cached_property
    def is_learned(self) -> bool:
        """Whether the predictions do better than chance allows."""
        return self.task.is_learned(self.predictions, self.groups)

    @cached_property
    def decisions(self) -> Predictions:
        """The predictions that count. If no class is learned and naming the largest does as well, they name that."""
        if self.is_learned or not isinstance(self.task, Classification):
            return self.predictions
        folds_of_largest = np.unique(self.folds.fold[self.rows][self.task.y == self.task.shares.argmax()])
        if self.folds.name == "groups" and len(folds_of_largest) == 1:  # no model that tests it has seen that class
            return self.predictions
        baseline = self.task.baseline()
        is_better = self.task.losses(self.predictions).sum() < self.task.losses(baseline).sum()
        return self.predictions if is_better else baseline

    @cached_property
    def losses(self) -> np.ndarray:
        """(rows,): each row's part in the error."""
        return self.task.losses(self.decisions)

    @property
    def error(self) -> float:
        return float(self.losses.mean())

    @cached_property
    def error_interval(self) -> tuple[float, float]:
        return self.task.error_interval(self.decisions, self.groups)

    def score(self, metric: str) -> float:
        """One of the task's metrics."""
        if metric == "error":
            return self.error
        return self.task.score(metric, self.decisions if metric == "balanced_error" else self.predictions)

    def predictions_of(self, learner: str) -> Predictions:
        """Those of one base learner on its own, in its best variant."""
        variants = [at for at, name in enumerate(self.base.names) if name == learner]
        return self.base.predictions(self.task, self.base.best_of(self.task, variants))

    def advantage(self, metric: str, first: Predictions, second: Predictions) -> tuple[float, float]:
        """By how much the `first` predictions beat the `second`, and the margin of a 95 % interval for that."""
        if metric == "error":
            gains = self.task.losses(second) - self.task.losses(first)
            return float(gains.mean()), intervals.margin(gains, self.groups)
        sign = 1 if self.task.metrics[metric].greater_is_better else -1

        def gain(rows: np.ndarray) -> float:
            task = self.task.take(rows)
            return sign * (task.score(metric, first[rows]) - task.score(metric, second[rows]))

        return gain(np.arange(len(self.rows))), intervals.jackknife_margin(gain, self.groups)


def cross_validate(problem: Problem, learners: Sequence[Learner], folds: Folds) -> CrossValidation:
    """Fit every learner on every split, and stack their scores by weights that are themselves out of fold."""
    splits = [*folds.splits, *_inner_splits(problem, folds)]
    scored = np.sort(np.concatenate([split.test for split in splits]))
    base = base_scores(problem, learners, splits)
    predictions = stacked(problem, problem.task.take(scored), base, _among(folds, scored))
    rows = folds.tested
    if len(rows) < len(scored):
        is_tested = np.isin(scored, rows)
        base = base.take(is_tested)
        predictions = predictions[is_tested]
    return CrossValidation(folds, learners, rows, problem.task.take(rows), problem.groups.take(rows), base, predictions)


def refittable_part(problem: Problem, validation: CrossValidation) -> CrossValidation:
    """A cross-validation without the learners that cannot be trained on other rows."""
    refittable = [at for at, learner in enumerate(validation.learners) if learner.is_refittable]
    if len(refittable) == len(validation.learners):
        return validation
    learners = [validation.learners[at] for at in refittable]
    if validation.base.listed is not None:  # the other learners helped to choose the listed classes
        return cross_validate(problem, learners, validation.folds)
    base = validation.base.of_learners(refittable)
    predictions = stacked(problem, validation.task, base, _among(validation.folds, validation.rows))
    return replace(validation, learners=learners, base=base, predictions=predictions)


def _among(folds: Folds, rows: np.ndarray) -> list[Split]:
    """The splits as positions in some ascending `rows`, which include all tested ones."""
    return [Split(np.flatnonzero(np.isin(rows, train)), np.searchsorted(rows, test)) for train, test in folds.splits]


def _inner_splits(problem: Problem, folds: Folds) -> list[Split]:
    """Splits of the rows that the folds only train on, such as the earliest ones, to fit the first stacker on."""
    train = folds.splits[0].train
    untested = np.setdiff1d(train, folds.tested)
    if 2 * len(untested) <= len(train):
        return []
    halves = random_folds(problem.groups.take(untested), 2, problem.rng("inner splits"))
    return halves.renumbered(untested, folds.n_rows).splits
