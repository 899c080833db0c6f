"""What the checked rows say of all labels: calibrated probabilities, the noise rate and the error on true labels."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from .sample import Sample
from .true_classes import Clues, true_class_probabilities

CALIBRATION_PRECISION = np.array([1.0, 10.0])
"""Of the prior that Platt's scaling changes nothing: on its intercept, and on its slope."""


def conclude(
    clues: Clues, labels: np.ndarray, predicted: np.ndarray, checked: np.ndarray, sample: Sample, seed: Any
) -> tuple[np.ndarray, dict[str, Any]]:
    """The (rows, classes) probabilities of the true classes, and the fields of the `Diagnosis` that the sample gives.

    `labels`, `predicted` and `checked` are (rows,) class numbers. The last has -1 where a row was not checked.
    """
    every_row = np.arange(len(labels))
    probabilities = true_class_probabilities(clues, checked, np.random.default_rng(seed))
    if not sample.is_enough:
        return probabilities, {}

    def share_that_is_untrue(classes: np.ndarray) -> tuple[float, tuple[float, float]]:
        found = np.where(checked >= 0, checked != classes, np.nan)
        return sample.share(1 - probabilities[every_row, classes], found)

    figures: dict[str, Any] = {}
    figures["noise_rate"], figures["noise_interval"] = share_that_is_untrue(labels)
    figures["true_error"], figures["true_error_interval"] = share_that_is_untrue(predicted)

    others = probabilities + 1e-12
    others[every_row, labels] = 0
    p_wrong = _calibrated(others.sum(axis=1), sample.checked, (checked != labels)[sample.checked])
    calibrated = others * (p_wrong / others.sum(axis=1))[:, None]
    calibrated[every_row, labels] = 1 - p_wrong
    return calibrated, figures


def _calibrated(p_wrong: np.ndarray, rows: np.ndarray, is_wrong: np.ndarray) -> np.ndarray:
    """Platt's scaling on the sampled `rows`. Rows that the user chose may be those known to be wrong, so stay out."""
    logits = logit(np.clip(p_wrong, 1e-9, 1 - 1e-9))
    design = np.column_stack([np.ones(len(rows)), logits[rows]])

    def loss_and_gradient(change: np.ndarray) -> tuple[float, np.ndarray]:
        scores = logits[rows] + design @ change
        pull = CALIBRATION_PRECISION * change
        loss = np.sum(np.logaddexp(0, scores) - is_wrong * scores) + pull @ change / 2
        return loss, design.T @ (expit(scores) - is_wrong) + pull

    intercept, slope = minimize(loss_and_gradient, np.zeros(2), jac=True).x
    return expit(intercept + (1 + slope) * logits)
