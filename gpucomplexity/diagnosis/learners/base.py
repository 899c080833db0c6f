"""What a base learner is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpucomplexity_backends import Array, to_host

from ..features import Features
from ..link import MIN_LOGIT
from ..problem import Problem
from ..shortlists import shortened, top_scores
from ..splits import Split
from ..tasks import Classification, Task

PROBABILITY_FLOOR = 0.003
"""Added to a probability before its logarithm, so that no one learner can rule out a class."""
COARSE_FLOOR = 0.02
"""The same for a share of a few dozen votes, in which 0 means less."""


class Learner(ABC):
    """One kind of model in the stack."""

    name: str
    """Its row in `Diagnosis.models`."""
    description: str
    """What it is called in advice, as in "Start with gradient boosting"."""
    is_refittable = True
    """Whether it can be trained on other rows than the folds', as the learning curve and the test rows need."""
    suits_embeddings = True
    """Whether it can add anything where no single feature stands out. Trees, which read one at a time, cannot."""
    suits_many_classes = False
    """Whether it stays quick with thousands of classes."""

    def applies(self, features: Features, task: Task) -> bool:
        """Whether it can learn this task from such features."""
        return True

    def is_raced(self, features: Features, task: Task) -> bool:
        """Whether it is dropped from a large table if it adds nothing on a sample."""
        return True

    def seconds(self, features: Features, task: Task, n_rows: int) -> float:
        """Roughly how long one core takes for a split that trains on so many rows. It paces the progress bar."""
        return 0.01 + 3e-7 * n_rows * (min(len(features.names), 400) + task.n_outputs)

    def narrowed(self, variants: Sequence[int]) -> Learner:
        """A learner that need compute only these of its variants."""
        return self

    @abstractmethod
    def out_of_fold(self, problem: Problem, splits: Sequence[Split]) -> np.ndarray:
        """(variants, rows, outputs): scores of the splits' test rows, split after split, as `tasks` defines them.

        Each split's come from its training rows alone. Most learners have one variant. To save memory, the scores
        may be those that are `kept`.
        """


class PerSplitLearner(Learner):
    """A learner that is fitted on the host, one split on each thread."""

    def out_of_fold(self, problem: Problem, splits: Sequence[Split]) -> np.ndarray:
        def scores(split: Split) -> np.ndarray:
            seen = np.unique(problem.task.y[split.train])
            found = self.fit_and_score(problem, split) if len(seen) > 1 else constant_scores(problem.task, split)
            return kept(found, problem.task)

        return np.concatenate(problem.workers.map(scores, splits))[None]

    @abstractmethod
    def fit_and_score(self, problem: Problem, split: Split) -> np.ndarray:
        """(test rows, outputs). The training rows have at least two different targets."""


def logits_of(probabilities: np.ndarray, floor: float = PROBABILITY_FLOOR) -> np.ndarray:
    return np.log(probabilities + floor, dtype=np.float32)


def kept(scores: np.ndarray, task: Task) -> np.ndarray:
    """(rows, outputs) scores as they are; or only each row's best, if the task is shortlisted."""
    return shortened(scores) if task.is_shortlisted else scores


def kept_logits(xp: Any, probabilities: Array, task: Task, floor: float = PROBABILITY_FLOOR) -> np.ndarray:
    """The scores that are `kept`, on the host, of (rows, classes) probabilities on any device."""
    return top_scores(xp, probabilities + floor) if task.is_shortlisted else logits_of(to_host(probabilities), floor)


def floored(xp: Any, scores: Array, task: Task) -> np.ndarray:
    """The same of a linear model's (rows, outputs) scores. Logits get the floor that every learner's have."""
    if not isinstance(task, Classification):
        return to_host(scores)
    odds = xp.exp(xp.clip(scores - xp.max(scores, axis=1, keepdims=True), min=MIN_LOGIT))
    odds /= xp.sum(odds, axis=1, keepdims=True)
    return kept_logits(xp, odds, task)


def constant_scores(task: Task, split: Split) -> np.ndarray:
    """The scores of a model that predicts the mean of its training targets."""
    y = task.y[split.train]
    if isinstance(task, Classification):
        scores = logits_of(np.bincount(y, minlength=task.n_outputs) / max(len(y), 1))
    else:
        scores = np.full(1, y.sum() / max(len(y), 1), np.float32)
    return np.broadcast_to(scores, (len(split.test), task.n_outputs))


def estimator_scores(estimator: Any, inputs: Any, task: Task, floor: float = PROBABILITY_FLOOR) -> np.ndarray:
    """(rows, outputs): the scores of a scikit-learn estimator that was fitted to `task.y`."""
    if not isinstance(task, Classification):
        return estimator.predict(inputs)[:, None]
    probabilities = np.zeros((inputs.shape[0], task.n_outputs), np.float32)
    probabilities[:, estimator.classes_] = estimator.predict_proba(inputs)
    return logits_of(probabilities, floor)
