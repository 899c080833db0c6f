"""Cross-validation: the base learners' out-of-fold scores, and their stacked predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpucomplexity_backends.properties import cached_property
from gpucomplexity_backends.quiet import ignoring

from . import intervals
from .groups import Groups
from .learners import Learner
from .problem import Problem
from .splits import Folds, Split, random_folds
from .tasks import Classification, Task


class BaseScores(NamedTuple):
    """What the base learners say about some rows."""

    names: tuple[str, ...]
    """The learner behind each set of scores. One learner may give several, such as votes of several widths."""
    values: np.ndarray
    """(len(names), rows, outputs) float32."""
    n_variants: tuple[int, ...]
    """How many sets of scores each learner gave."""

    def of(self, name: str) -> list[np.ndarray]:
        """(rows, outputs) scores for each variant of one learner."""
        return [values for each, values in zip(self.names, self.values) if each == name]


def base_scores_by_learner(problem: Problem, learners: Sequence[Learner], splits: Sequence[Split]) -> list[np.ndarray]:
    """Each learner's (variants, rows, outputs) scores of the splits' test rows, in ascending order of rows."""
    order = np.argsort(np.concatenate([split.test for split in splits]))
    # Duplicates can leave a split nothing to train on. It is given any row, and its scores are then set to 0.
    is_trained = np.concatenate([np.full(len(test), len(train) > 0) for train, test in splits])
    splits = [Split(train if len(train) else test[:1], test) for train, test in splits]
    found = []
    for learner in learners:
        with ignoring(ConvergenceWarning, UserWarning):  # iterations cut short, and classes of one row
            scores = learner.out_of_fold(problem, splits)
        found.append(np.where(is_trained[:, None], scores, 0).astype(np.float32, copy=False)[:, order])
        problem.features.runner.progress.advance(sum(len(split.train) for split in splits) / len(learners))
    return found


def base_scores(problem: Problem, learners: Sequence[Learner], splits: Sequence[Split]) -> BaseScores:
    """The scores of all learners in one array, for the splits' test rows in ascending order."""
    found = base_scores_by_learner(problem, learners, splits)
    names = tuple(learner.name for learner, variants in zip(learners, found) for _ in variants)
    return BaseScores(names, np.concatenate(found), tuple(map(len, found)))


def stacked(problem: Problem, task: Task, scores: np.ndarray, splits: Sequence[Split]) -> np.ndarray:
    """(rows, outputs) predictions from out-of-fold scores. Each split's stacker is fitted on its training rows."""
    predictions = np.zeros(scores.shape[1:], np.float32)
    for split, stacker in zip(splits, problem.fit_stackers(task, scores, [split.train for split in splits])):
        predictions[split.test] = stacker(scores[:, split.test])
    return predictions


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
    predictions: np.ndarray
    """(rows, outputs): the stack's probabilities, or its standardised numbers."""

    @cached_property
    def is_learned(self) -> bool:
        """Whether the predictions do better than chance allows."""
        return self.task.is_learned(self.predictions, self.groups)

    @cached_property
    def decisions(self) -> np.ndarray:
        """The predictions that count. If no class is learned and naming the largest does as well, they name that."""
        if self.is_learned or not isinstance(self.task, Classification):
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

    def predictions_of(self, learner: str) -> np.ndarray:
        """(rows, outputs): those of one base learner on its own, in its best variant."""
        variants = map(self.task.predictions_of, self.base.of(learner))
        return min(variants, key=lambda predictions: self.task.smooth_losses(predictions).mean())

    def advantage(self, metric: str, first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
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
    predictions = stacked(problem, problem.task.take(scored), base.values, _among(folds, scored))
    rows = folds.tested
    if len(rows) < len(scored):
        is_tested = np.isin(scored, rows)
        base = base._replace(values=base.values[:, is_tested])
        predictions = predictions[is_tested]
    return CrossValidation(folds, learners, rows, problem.task.take(rows), problem.groups.take(rows), base, predictions)


def refittable_part(problem: Problem, validation: CrossValidation) -> CrossValidation:
    """A cross-validation without the learners that cannot be trained on other rows."""
    fixed = {learner.name for learner in validation.learners if not learner.is_refittable}
    if not fixed:
        return validation
    learners = [learner for learner in validation.learners if learner.is_refittable]
    names = tuple(name for name in validation.base.names if name not in fixed)
    n_variants = tuple(n for n, each in zip(validation.base.n_variants, validation.learners) if each.is_refittable)
    values = validation.base.values[[name not in fixed for name in validation.base.names]]
    predictions = stacked(problem, validation.task, values, _among(validation.folds, validation.rows))
    return replace(validation, learners=learners, base=BaseScores(names, values, n_variants), predictions=predictions)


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
