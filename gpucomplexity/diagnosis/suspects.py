"""Which labels, or numeric targets, are worth checking at their source."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpucomplexity_backends.blas import blas

from .checking.conclusions import conclude
from .checking.sample import Queue
from .checking.true_classes import Clues
from .crossval import CrossValidation
from .groups import class_sums, codes_of
from .holdout import Holdout
from .label_noise import NoiseModel
from .metrics import class_errors
from .problem import Problem
from .residuals import suspect_targets
from .tasks import Regression

MIN_EXAMPLES = 5
"""Too little is known of a class with fewer distinct rows for any of them to be suspected."""
MIN_RECALL = 0.05
"""A class is recognised if at least this share of it is predicted rightly."""
MIN_SUSPICION = 0.2
NEAR_CERTAINTY = 0.9
VOTE_ODDS = 4.0
"""Among duplicates whose labels differ, each further vote makes a class so many times as likely."""

Columns = dict[str, np.ndarray]


class Suspects(NamedTuple):
    """Columns for the public tables. Those whose names end in "label" hold class numbers."""

    rows: Columns
    """For the cross-validation's tested rows."""
    test_rows: Columns
    figures: dict[str, Any]
    """Fields of the `Diagnosis`."""


def find_suspects(
    problem: Problem, validation: CrossValidation, holdout: Holdout | None, checked: np.ndarray | None = None
) -> Suspects:
    """`checked` has the true class of each of the problem's rows, or -1."""
    with blas.at_most(1):
        if isinstance(validation.task, Regression):
            return Suspects(*suspect_targets(problem, validation, holdout), {})
        return _suspect_labels(problem, validation, holdout, checked)


def _suspect_labels(
    problem: Problem, validation: CrossValidation, holdout: Holdout | None, checked: np.ndarray | None
) -> Suspects:
    labels = validation.task.y
    n_classes = validation.task.n_outputs
    duplicate_set = codes_of(validation.groups.duplicate_set)
    # Duplicates count once, or one odd row would look like a common mistake.
    observation = codes_of(duplicate_set * n_classes + labels)
    distinct = np.unique(observation, return_index=True)[1]
    if len(distinct) == len(labels):
        distinct = observation = np.arange(len(labels))

    def fit(scores: np.ndarray) -> tuple[NoiseModel, np.ndarray]:
        return NoiseModel.fit(scores[:, distinct], labels[distinct], problem.rng("label noise"))

    model, posterior = fit(validation.base.values)
    posterior = posterior[observation]
    thresholds = _thresholds(validation, _p_wrong(posterior, labels), labels[distinct])
    test_columns = {}
    if holdout is not None:
        if holdout.validation is not validation:
            model = fit(holdout.validation.base.values)[0]
        test_columns = _test_columns(model, holdout, thresholds)

    votes = class_sums(validation.task.targets(np.arange(len(labels))), duplicate_set)[duplicate_set]
    is_contested = np.count_nonzero(votes, axis=1) > 1
    posterior[is_contested] = _by_vote(votes[is_contested], validation.predictions[is_contested])
    figures: dict[str, Any] = {}
    if checked is not None and (checked[validation.rows] >= 0).any():
        posterior, suspect, figures = _after_checking(problem, validation, posterior, votes, checked[validation.rows])
        columns = _label_columns(posterior, labels, suspect)
        # A suspect's own label may still be its likeliest class, and replacing it would then add mistakes.
        columns["suggested_label"] = np.where(suspect, posterior.argmax(axis=1), labels)
    else:
        is_outvoted = posterior.argmax(axis=1) != labels
        suspect = np.where(is_contested, is_outvoted, _p_wrong(posterior, labels) >= thresholds[labels])
        columns = _label_columns(posterior, labels, suspect)
    columns["disputed"] = labels != validation.decisions.argmax(axis=1)
    return Suspects(columns, test_columns, figures)


def _thresholds(validation: CrossValidation, p_wrong: np.ndarray, distinct_labels: np.ndarray) -> np.ndarray:
    """(classes,): from which `p_wrong` on a label is suspect, if no row was checked.

    In a class that is never recognised all labels look doubtful, so there it takes near certainty.
    """
    n_classes = validation.task.n_outputs
    recall = np.zeros(n_classes)
    errors = class_errors(validation.task.y, validation.decisions.argmax(axis=1))
    recall[: len(errors)] = 1 - errors
    thresholds = np.where(recall >= MIN_RECALL, best_cut(p_wrong), NEAR_CERTAINTY)
    has_examples = np.bincount(distinct_labels, minlength=n_classes) >= MIN_EXAMPLES
    return np.where(has_examples & validation.is_learned, thresholds, np.inf)


def best_cut(p_wrong: np.ndarray) -> float:
    """The cut that gives the greatest expected F1, which is half of that F1 (Lipton et al.); or `MIN_SUSPICION`."""
    falling = np.sort(p_wrong)[::-1]
    half_f1 = falling.cumsum() / (np.arange(1, len(falling) + 1) + falling.sum())
    return float(half_f1.max(initial=MIN_SUSPICION))


def _by_vote(votes: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """The (rows, classes) posterior of duplicates whose labels differ. The prediction is worth less than one vote."""
    lead = votes - votes.max(axis=1, keepdims=True) + 0.99 * predictions
    odds = np.where(votes > 0, VOTE_ODDS**lead, 0)
    return odds / odds.sum(axis=1, keepdims=True)


def _after_checking(
    problem: Problem, validation: CrossValidation, posterior: np.ndarray, votes: np.ndarray, checked: np.ndarray
) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """The new posterior, the new suspects and the figures, from the tested rows' `checked` classes."""
    features = problem.features
    labels = validation.task.y
    is_checked = checked >= 0
    p_label = validation.predictions[np.arange(len(labels)), labels]
    queue = Queue.of(p_label, features.position[validation.rows], features.settings.random_state)
    given = votes / votes.sum(axis=1, keepdims=True)
    clues = Clues(features.inputs[validation.rows], given, validation.predictions, posterior)
    predicted = validation.decisions.argmax(axis=1)
    posterior, figures = conclude(clues, labels, predicted, checked, queue.sample(is_checked), problem.rng("checking"))

    # A check settles the row's duplicates too.
    answers = (checked[:, None] == np.arange(posterior.shape[1])).astype(float)
    duplicate_set = codes_of(validation.groups.duplicate_set)
    answers = np.where(is_checked[:, None], answers, class_sums(answers, duplicate_set)[duplicate_set])
    is_settled = answers.any(axis=1)
    posterior[is_settled] = answers[is_settled] / answers[is_settled].sum(axis=1, keepdims=True)
    p_wrong = _p_wrong(posterior, labels)
    return posterior, p_wrong >= best_cut(p_wrong[~is_settled]), figures


def _test_columns(model: NoiseModel, holdout: Holdout, thresholds: np.ndarray) -> Columns:
    labels = holdout.target.y
    known = np.where(labels < len(thresholds), labels, -1)
    posterior = model.posterior(holdout.scores, known)
    columns = _label_columns(posterior, labels, _p_wrong(posterior, labels) >= thresholds[known])
    return columns | {"disputed": (labels >= 0) & (labels != holdout.predictions.argmax(axis=1))}


def _p_wrong(posterior: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The posterior's mass on other classes than each label; NaN for a label that is none of its classes."""
    is_own = labels[:, None] == np.arange(posterior.shape[1])
    return np.where(is_own.any(axis=1), np.where(is_own, 0, posterior).sum(axis=1).clip(0, 1), np.nan)


def _label_columns(posterior: np.ndarray, labels: np.ndarray, suspect: np.ndarray) -> Columns:
    """What the (rows, classes) `posterior` says of `labels`. One that is not suspect is its own suggestion."""
    p_wrong = _p_wrong(posterior, labels)
    is_own = labels[:, None] == np.arange(posterior.shape[1])
    likeliest_other = np.where(is_own, -1, posterior).argmax(axis=1)
    suggested = np.where(suspect | np.isnan(p_wrong), likeliest_other, labels)
    return {"suggested_label": suggested, "p_wrong": p_wrong, "suspect": suspect}
