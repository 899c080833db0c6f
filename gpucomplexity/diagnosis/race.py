"""The race: on a large table, the learners first run on a sample, and those that add nothing are dropped."""

from __future__ import annotations

import numpy as np

from .base_scores import BaseScores
from .crossval import CrossValidation, base_scores
from .groups import at_most
from .learners import LEARNERS, Learner
from .learners.forest import Forest
from .problem import Problem
from .splits import Split, split_by_masks
from .tasks import Classification, Task
from .timing import fit_seconds

MIN_RACED_ROWS = 4000
"""A smaller table is cross-validated in little more time than a race takes."""
MIN_TRAINING_ROWS = 2000
TRAINING_SHARE = 0.1
MIN_CLASS_ROWS = 10
"""The sample also has so many rows of each class, or half of them, so that rare classes count."""
MAX_TEST_ROWS = 10_000
DIFFUSE_TEST_ROWS = 4000
"""On embeddings the learners are alike, so their differences show in fewer rows."""
MIN_GAIN = 0.004
"""A learner stays if the stack's squared loss rises by this share without it."""
FEW_CLASSES = 12
"""With more, a learner that does not suit many classes costs more in proportion, and must gain that much more."""
MAX_LIKELY_GAIN = 0.1
"""With so many classes that a learner would have to gain more, only a forest and those that suit many classes run."""
MIN_WEIGHT = 0.05
"""A variant stays if it has this weight in the stack, or is the learner's best."""
MIN_SIGNAL = 0.05
"""If the stack saves less of the baseline's loss, the sample is too small to tell the learners apart, and all stay."""


def chosen_learners(problem: Problem) -> list[Learner]:
    """The learners that apply to a problem, without those that lose the race, and each with its useful variants."""
    features = problem.features
    learners = [learner for learner in LEARNERS if learner.applies(features, problem.task)]
    if problem.is_diffuse:
        learners = [learner for learner in learners if learner.suits_embeddings]
    if features.n_rows < MIN_RACED_ROWS:
        return learners
    if _min_gain(problem.task) > MAX_LIKELY_GAIN:
        learners = [each for each in learners if _runs_with_very_many_classes(each, problem)]
        if not any(isinstance(each, Forest) for each in learners):
            return learners
    split = _sample(problem)
    if not len(split.train) or not len(split.test):
        return learners
    problem.schedule.plan_more(fit_seconds(features, problem.task, learners, [len(split.train)]))
    may_go = [learner.is_raced(features, problem.task) for learner in learners]
    return _winners(problem, problem.task.take(split.test), learners, base_scores(problem, learners, [split]), may_go)


def useful_learners(problem: Problem, validation: CrossValidation) -> list[Learner]:
    """The learners of a cross-validation that add something to its stack. Further fits need only those."""
    learners = list(validation.learners)
    return _winners(problem, validation.task, learners, validation.base, [True] * len(learners))


def _min_gain(task: Task) -> float:
    return MIN_GAIN * max(task.n_outputs / FEW_CLASSES, 1)


def _runs_with_very_many_classes(learner: Learner, problem: Problem) -> bool:
    """A forest does: where a few columns decide the class, no other learner comes near it."""
    is_raced = learner.is_raced(problem.features, problem.task)
    return learner.suits_many_classes or isinstance(learner, Forest) or not is_raced


def _winners(
    problem: Problem, task: Task, learners: list[Learner], base: BaseScores, may_go: list[bool]
) -> list[Learner]:
    """Backward elimination, from the last learner to the first."""
    rows = at_most(np.arange(len(task.y)), MAX_TEST_ROWS, problem.rng("race"))
    task = task.take(rows)
    base = base.take(rows)

    def loss_and_weights(entrants: list[int]) -> tuple[float, np.ndarray]:
        own = base.of_learners(entrants)
        [stacker] = problem.fit_stackers(task, own, [np.arange(len(rows))])
        return task.smooth_losses(stacker(own.values, own.listed)).mean(), stacker.weights

    entrants = list(range(len(learners)))
    loss, weights = loss_and_weights(entrants)
    if loss > (1 - MIN_SIGNAL) * task.smooth_losses(task.baseline()).mean():
        return learners
    for at in reversed(range(len(learners))):
        if may_go[at] and len(entrants) > 1:
            others = [each for each in entrants if each != at]
            loss_without, weights_without = loss_and_weights(others)
            min_gain = MIN_GAIN if learners[at].suits_many_classes else min(_min_gain(task), MAX_LIKELY_GAIN)
            if loss_without < (1 + min_gain) * loss:
                entrants = others
                loss = loss_without
                weights = weights_without

    winners = []
    for at, own in zip(entrants, np.split(weights, np.cumsum([base.n_variants[at] for at in entrants]))):
        best = base.of_learners([at]).best_of(task, range(len(own)))
        winners.append(learners[at].narrowed(np.union1d(np.flatnonzero(own > MIN_WEIGHT), [best]).tolist()))
    return winners


def _sample(problem: Problem) -> Split:
    """Some rows of one half of the groups to train on, and some of the other to test."""
    rng = problem.rng("race")
    n_rows = problem.features.n_rows
    is_train = problem.groups.shuffled_ranks(rng) % 2 == 0
    train, test = split_by_masks(problem.groups, is_train, ~is_train)
    sample = at_most(train, max(MIN_TRAINING_ROWS, TRAINING_SHARE * n_rows), rng)
    if isinstance(problem.task, Classification):
        shuffled = rng.permutation(train)
        by_class = shuffled[np.argsort(problem.task.y[shuffled], kind="stable")]
        labels = problem.task.y[by_class]
        rank_in_class = np.arange(len(labels)) - np.searchsorted(labels, labels)
        sample = np.union1d(sample, by_class[rank_in_class < MIN_CLASS_ROWS])
    return Split(
        sample, at_most(test, min(DIFFUSE_TEST_ROWS if problem.is_diffuse else MAX_TEST_ROWS, 2 * len(sample)), rng)
    )
