"""Which labels, or numeric targets, are worth checking at their source."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .crossval import CrossValidation
from .groups import codes_of
from .holdout import Holdout
from .label_noise import NoiseModel, suspicion_thresholds
from .metrics import class_errors
from .problem import Problem
from .tasks import Regression

MIN_EXAMPLES = 5
"""Too little is known of a class with fewer distinct rows for any of them to be suspected."""
MIN_RECALL = 0.05
"""A class is recognised if at least this share of it is predicted rightly."""
SUSPECT_RESIDUAL = 5
"""In robust standard deviations of the residuals."""
MIN_SPREAD = 0.05
"""That deviation counts as at least this share of the target's, or a nearly exact fit would make every miss suspect."""

Columns = dict[str, np.ndarray]


class Suspects(NamedTuple):
    """Columns for the public tables. Those whose names end in "label" hold class numbers."""

    rows: Columns
    """For the cross-validation's tested rows."""
    test_rows: Columns
    figures: dict[str, float]
    """Fields of the `Diagnosis`."""


def find_suspects(problem: Problem, validation: CrossValidation, holdout: Holdout | None) -> Suspects:
    if isinstance(validation.task, Regression):
        return _suspect_targets(validation.task, validation.predictions[:, 0], holdout)
    return _suspect_labels(problem, validation, holdout)


def recognised_classes(validation: CrossValidation) -> np.ndarray:
    """(classes,): whether some of a class's rows are predicted rightly."""
    errors = np.ones(validation.task.n_outputs)
    found = class_errors(validation.task.y, validation.decisions.argmax(axis=1))
    errors[: len(found)] = found
    return 1 - errors >= MIN_RECALL


def _suspect_labels(problem: Problem, validation: CrossValidation, holdout: Holdout | None) -> Suspects:
    labels = validation.task.y
    n_classes = validation.task.n_outputs
    # Duplicates count once, or one odd row would look like a common mistake.
    observation = codes_of(validation.groups.duplicate_set * n_classes + labels)
    distinct = np.unique(observation, return_index=True)[1]
    if len(distinct) == len(labels):
        distinct = observation = np.arange(len(labels))

    def fit(scores: np.ndarray) -> tuple[NoiseModel, np.ndarray]:
        return NoiseModel.fit(scores[:, distinct], labels[distinct], problem.rng("label noise"))

    model, posterior = fit(validation.base.values)
    posterior = posterior[observation]
    p_wrong = _p_wrong(posterior, labels)
    thresholds = suspicion_thresholds(p_wrong, recognised_classes(validation))
    has_examples = np.bincount(labels[distinct], minlength=n_classes) >= MIN_EXAMPLES
    thresholds = np.where(has_examples & validation.is_learned, thresholds, np.inf)
    test_columns = {}
    if holdout is not None:
        if holdout.validation is not validation:
            model = fit(holdout.validation.base.values)[0]
        test_labels = holdout.target.y
        test_posterior = model.posterior(holdout.scores, np.where(test_labels < n_classes, test_labels, -1))
        test_columns = _label_columns(test_posterior, test_labels, thresholds)
        test_columns["disputed"] = (test_labels >= 0) & (test_labels != holdout.predictions.argmax(axis=1))
    columns = _label_columns(posterior, labels, thresholds)
    columns["disputed"] = labels != validation.decisions.argmax(axis=1)
    return Suspects(columns, test_columns, {})


def _p_wrong(posterior: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The posterior's mass on other classes than each label; NaN for a label that is none of its classes."""
    is_own = labels[:, None] == np.arange(posterior.shape[1])
    return np.where(is_own.any(axis=1), np.where(is_own, 0, posterior).sum(axis=1).clip(0, 1), np.nan)


def _label_columns(posterior: np.ndarray, labels: np.ndarray, thresholds: np.ndarray) -> Columns:
    """What the (rows, classes) `posterior` says of `labels`. One that is not suspect is its own suggestion."""
    p_wrong = _p_wrong(posterior, labels)
    is_own = labels[:, None] == np.arange(posterior.shape[1])
    suspect = (is_own & (p_wrong[:, None] >= thresholds)).any(axis=1)
    likeliest_other = np.where(is_own, -1, posterior).argmax(axis=1)
    suggested = np.where(suspect | np.isnan(p_wrong), likeliest_other, labels)
    return {"suggested_label": suggested, "p_wrong": p_wrong, "suspect": suspect}


def _suspect_targets(task: Regression, predicted: np.ndarray, holdout: Holdout | None) -> Suspects:
    residuals = task.y - predicted
    spread = max(1.4826 * np.median(np.abs(residuals - np.median(residuals))), MIN_SPREAD)

    def columns(given: np.ndarray, predicted: np.ndarray) -> Columns:
        residual = given - task.in_units(predicted)
        return {"residual": residual, "suspect": np.abs(residual) > SUSPECT_RESIDUAL * spread * task.deviation}

    test_columns = {} if holdout is None else columns(holdout.target.y, holdout.predictions[:, 0])
    return Suspects(columns(task.given, predicted), test_columns, {})
