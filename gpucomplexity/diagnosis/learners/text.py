"""The text learner: a linear model on TF-IDF of words and characters, beside the table's other features."""

from __future__ import annotations

import threading

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from ..features import Features
from ..problem import Problem
from ..splits import Split
from ..tasks import Classification, Task
from .base import PerSplitLearner, logits_of

LOGITS_PER_MARGIN = 4
"""A rough scale from a support vector machine's margins to logits. The stacker refines it."""

_LIBLINEAR = threading.Lock()
"""It shuffles with one generator for the whole process, so fits that overlap would depend on their timing."""


class Text(PerSplitLearner):
    """A support vector machine, whose dual solver stays quick with many classes; or ridge regression."""

    name = "text"
    description = "a linear model on TF-IDF"

    def applies(self, features: Features, task: Task) -> bool:
        return bool(features.texts)

    def is_raced(self, features: Features, task: Task) -> bool:
        """No: it gains more from further rows than the others do, so a sample would understate it."""
        return False

    def fit_and_score(self, problem: Problem, split: Split) -> np.ndarray:
        task = problem.task
        known, asked = (_inputs(problem.features, rows) for rows in split)
        if not isinstance(task, Classification):
            return Ridge(solver="sparse_cg", tol=1e-3).fit(known, task.y[split.train]).predict(asked)[:, None]
        model = LinearSVC(C=0.5, dual=True, tol=0.1, max_iter=50, random_state=problem.rng("text").integers(2**31))
        with _LIBLINEAR:
            model.fit(known, task.y[split.train])
        margins = model.decision_function(asked)
        if margins.ndim == 1:
            margins = np.column_stack([np.zeros_like(margins), margins])
        probabilities = np.zeros((len(margins), task.n_outputs))
        probabilities[:, model.classes_] = softmax(LOGITS_PER_MARGIN * margins, axis=1)
        return logits_of(probabilities)


def _inputs(features: Features, rows: np.ndarray) -> csr_array:
    blocks = [vectors.distinct[vectors.text_id[rows]] for vectors in features.texts.values()]
    others = csr_array(features.inputs[rows][:, ~features.is_text[features.feature_of]])
    return csr_array(hstack([*blocks, others], format="csr"))
