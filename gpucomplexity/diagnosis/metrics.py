"""The figures by which predictions are judged. Each takes the truth and (rows, outputs) predictions."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score


class Metric(NamedTuple):
    function: Callable[[np.ndarray, np.ndarray], float]
    words: str
    """Its name in a sentence."""
    greater_is_better: bool = False


def class_errors(labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(classes,): the share of each class that is predicted wrongly; NaN for a class without rows."""
    sizes = np.bincount(labels)
    return np.bincount(labels, predicted != labels) / np.where(sizes > 0, sizes, np.nan)


def _error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return float(np.mean(probabilities.argmax(axis=1) != labels))


def _balanced_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    return float(np.nanmean(class_errors(labels, probabilities.argmax(axis=1))))


def _log_loss(labels: np.ndarray, probabilities: np.ndarray) -> float:
    own = probabilities[np.arange(len(labels)), labels].astype(float)
    return float(-np.log(np.maximum(own, 1e-15)).mean())


def _one_against_the_rest(score: Callable[..., float]) -> Callable[[np.ndarray, np.ndarray], float]:
    """A score of rankings: that of the second of two classes, or the mean over more classes."""

    def function(labels: np.ndarray, probabilities: np.ndarray) -> float:
        classes = np.unique(labels)
        if len(classes) < 2:
            return np.nan
        if probabilities.shape[1] == 2:
            classes = classes[1:]
        return float(np.mean([score(labels == each, probabilities[:, each]) for each in classes]))

    return function


def _mean_squared_error(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean((y - predicted[:, 0]) ** 2))


def _unexplained_variance(y: np.ndarray, predicted: np.ndarray) -> float:
    return _mean_squared_error(y, predicted) / y.var() if np.ptp(y) else np.nan


CLASSIFICATION = {
    "error": Metric(_error, "error"),
    "balanced_error": Metric(_balanced_error, "balanced error"),
    "roc_auc": Metric(_one_against_the_rest(roc_auc_score), "ROC AUC", greater_is_better=True),
    "average_precision": Metric(
        _one_against_the_rest(average_precision_score), "average precision", greater_is_better=True
    ),
    "log_loss": Metric(_log_loss, "log loss"),
}
REGRESSION = {
    "error": Metric(_unexplained_variance, "unexplained share of the variance"),
    "rmse": Metric(lambda y, predicted: _mean_squared_error(y, predicted) ** 0.5, "root mean squared error"),
    "mae": Metric(lambda y, predicted: float(np.abs(y - predicted[:, 0]).mean()), "mean absolute error"),
}
