"""Rough estimates of the seconds that the steps of a diagnosis take. They pace the progress bar, and nothing else."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .features import Features
from .learners import LEARNERS, Learner
from .learners.base import PerSplitLearner
from .tasks import Task

CURVE_SHARE = 0.25
"""The learning curve takes about this share of a cross-validation's time."""


def fit_seconds(features: Features, task: Task, learners: Sequence[Learner], training_rows: Sequence[int]) -> float:
    """For splits that train on so many rows each."""
    n_splits = len(training_rows)
    threads = features.workers.threads
    seconds = 0.0
    for learner in learners:
        one_thread = sum(learner.seconds(features, task, n_rows) for n_rows in training_rows)
        is_by_split = isinstance(getattr(learner, "learner", learner), PerSplitLearner)
        seconds += one_thread * (math.ceil(n_splits / threads) / n_splits if is_by_split else threads**-0.7)
    return seconds


def five_folds_seconds(features: Features, task: Task, learners: Sequence[Learner]) -> float:
    return fit_seconds(features, task, learners, [features.n_rows * 4 // 5] * 5)


def checks_seconds(features: Features, task: Task) -> float:
    """For all that follows the learning curve."""
    return 0.3 + 8e-6 * features.n_rows + 2e-4 * task.n_outputs


def remaining_seconds(features: Features, task: Task, learners: Sequence[Learner]) -> float:
    """For all that follows the race, which these learners have won."""
    return (1 + CURVE_SHARE) * five_folds_seconds(features, task, learners) + checks_seconds(features, task)


def first_guess(features: Features, task: Task) -> float:
    """For all that follows the search, before anything is known of which learners will be of use."""
    is_embedding = features.embedding is not None
    likely = [each for each in LEARNERS if each.suits_many_classes or not is_embedding]
    applicable = [each for each in likely if each.applies(features, task)]
    return remaining_seconds(features, task, applicable) + 0.5 * is_embedding
