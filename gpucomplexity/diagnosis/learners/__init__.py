"""The base learners. To add one, write its file and list it here; see docs/development.md."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .. import regressors
from ..panel import Panel
from ..problem import Problem
from ..splits import Split
from ..tasks import Classification
from .base import Learner


class Released(Learner):
    name = "panel"
    description = "a stack of models"
    importance: np.ndarray

    def out_of_fold(self, problem: Problem, splits: Sequence[Split]) -> np.ndarray:
        features = problem.features
        rows = np.concatenate([split.test for split in splits])
        if isinstance(problem.task, Classification):
            panel = Panel(features, problem.task.y, features.settings.random_state, problem.workers)
            self.members, logits, importance = panel.held_out(splits)
            vars(problem).setdefault("importance", np.bincount(features.feature_of, importance))
            return logits[:, np.argsort(np.argsort(rows))]
        found, importance = regressors.held_out(features, problem.task.y, list(splits))
        vars(problem).setdefault("importance", importance)
        self.members = tuple(found)
        return np.array([values[rows, None] for values in found.values()])


LEARNERS: list[Learner] = [Released()]
