"""The linear learner: logistic regression, or ridge regression."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from gpucomplexity_backends import Backend

from ..features import Features
from ..problem import Problem
from ..splits import Split
from ..tasks import Task
from .base import Learner, floored
from .discriminant import Discriminant
from .linear_models import is_logistic_dear, linear_scores, solver_seconds


@dataclass(frozen=True)
class Linear(Learner):
    """It has a variant for each penalty, and the stacker chooses among those."""

    name = "linear"
    description = "a linear model"
    penalties: tuple[float, ...] = (0.5, 0.05, 0.002)

    def is_raced(self, features: Features, task: Task) -> bool:
        """Only where it is dear and the discriminant can stand in: the advice on models needs a linear one."""
        return is_logistic_dear(features, task) and Discriminant().applies(features, task)

    def seconds(self, features: Features, task: Task, n_rows: int) -> float:
        return len(self.penalties) * solver_seconds(n_rows, min(features.width, 1000), task.n_outputs)

    def narrowed(self, variants: Sequence[int]) -> Self:
        return replace(self, penalties=tuple(self.penalties[at] for at in variants))

    def out_of_fold(self, problem: Problem, splits: Sequence[Split]) -> np.ndarray:
        def scores(backend: Backend, inputs: Any) -> np.ndarray:
            finish = partial(floored, backend.xp, task=problem.task)
            return linear_scores(backend, inputs, problem.task, splits, self.penalties, finish=finish)

        return problem.on_backend(scores)
