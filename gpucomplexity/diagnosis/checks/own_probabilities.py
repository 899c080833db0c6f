"""Whether the caller's own probabilities can be what they are said to be."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...data.validation.names import listed
from .. import intervals
from ..finding import Finding
from ..learners.user import UserProbabilities
from ..shortlists import Predictions, probability_of
from .base import POINT, Check, Evidence
from .words import percent

MAX_CLASSES = 50
"""So many of the largest classes are examined."""


class OwnProbabilities(Check):
    """Your `probabilities` are too good to be out of fold, or point away from the labels."""

    topic = "probabilities"
    tasks = ("classification",)

    def run(self, evidence: Evidence) -> Iterator[Finding]:
        errors = evidence.diagnosis.models["error"]
        if UserProbabilities.name not in errors:
            return
        yours = errors[UserProbabilities.name]
        ours = errors.drop(UserProbabilities.name).min()
        if yours < ours / 4 - POINT:
            yield self.finding(
                "alarm",
                "Your probabilities may not be out of fold.",
                f"They err on {percent(yours)}, against {percent(ours)} for the best model tried here, and the "
                "figures use them.",
                "Check that each row's come from a model that saw neither it nor its duplicates or group.",
                error=yours,
            )
        elif _seem_misaligned(evidence, yours, ours):
            yield self.finding(
                "alarm",
                "Your probabilities do not match the labels.",
                f"They err on {percent(yours)}, against {percent(ours)} for the best model tried here.",
                "Check that their rows are in the order of X, and their columns in that of the sorted classes: "
                f"{listed(evidence.diagnosis.confusion.columns, 5)}.",
                error=yours,
            )


def _seem_misaligned(evidence: Evidence, yours: float, ours: float) -> bool:
    """Whether they err far more than our models, and on some class that those learn they say nothing or worse."""
    validation = evidence.validation
    if not validation.is_learned or yours < 1.5 * ours + 5 * POINT:
        return False
    labels = validation.task.y
    classes = np.argsort(-np.bincount(labels), kind="stable")[:MAX_CLASSES].tolist()

    def follow_the_labels(predictions: Predictions) -> np.ndarray:
        pairs = ((probability_of(predictions, each), labels == each) for each in classes)
        products = ((chance - chance.mean()) * (is_own - is_own.mean()) for chance, is_own in pairs)
        return np.array([intervals.is_positive(each, validation.groups) for each in products])

    theirs = validation.predictions_of(UserProbabilities.name)
    return bool((follow_the_labels(validation.predictions) & ~follow_the_labels(theirs)).any())
