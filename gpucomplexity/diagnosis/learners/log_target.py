"""A learner that fits the logarithm of a skewed target, as one would for prices or counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import skew

from ..features import Features
from ..problem import Problem
from ..splits import Split
from ..tasks import Regression, Task
from .base import Learner

MIN_SKEW = 1.0


class OnLogTarget(Learner):
    """Its predictions are mapped back to the target's own scale. They are too low there, which the stacker corrects."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.name = f"{learner.name}, log target"
        self.description = f"{learner.description} on the logarithm of the target"
        self.suits_embeddings = learner.suits_embeddings

    def applies(self, features: Features, task: Task) -> bool:
        return isinstance(task, Regression) and task.given.min() >= 0 and skew(task.y) > MIN_SKEW

    def seconds(self, features: Features, task: Task, n_rows: int) -> float:
        return self.learner.seconds(features, task, n_rows)

    def narrowed(self, variants: Sequence[int]) -> Learner:
        return OnLogTarget(self.learner.narrowed(variants))

    def out_of_fold(self, problem: Problem, splits: Sequence[Split]) -> np.ndarray:
        task = problem.task
        assert isinstance(task, Regression)
        shift = 0.0 if task.given.min() > 0 else np.quantile(task.given[task.given > 0], 0.1)
        logarithms = np.log(task.given + shift)
        logged = Regression.of(logarithms, logarithms, task.strata)
        scores = logged.in_units(self.learner.out_of_fold(replace(problem, task=logged), splits))
        return task.standardised(np.exp(np.minimum(scores, logarithms.max())) - shift)
