"""The figures by which predictions are judged. Each takes the truth and (rows, outputs) predictions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .shortlists import Predictions, Shortlist, columns_of, probability_of

MAX_UNLISTED = 0.02
"""A label that is not on its row's shortlist has no known rank. This share of them leaves ROC AUC open by 0.01."""


class Metric(NamedTuple):
    function: Callable[[np.ndarray, Predictions], float]
    words: str
    """Its name in a sentence."""
    greater_is_better: bool = False


def class_errors(labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(classes,): the share of each class that is predicted wrongly; NaN for a class without rows."""
    sizes = np.bincount(labels)
    return np.bincount(labels, predicted != labels) / np.where(sizes > 0, sizes, np.nan)


def _error(labels: np.ndarray, probabilities: Predictions) -> float:
    return float(np.mean(probabilities.argmax(axis=1) != labels))


def _balanced_error(labels: np.ndarray, probabilities: Predictions) -> float:
    return float(np.nanmean(class_errors(labels, probabilities.argmax(axis=1))))


def _log_loss(labels: np.ndarray, probabilities: Predictions) -> float:
    own = probability_of(probabilities, labels).astype(float)
    return float(-np.log(np.maximum(own, 1e-15)).mean())


class _Ranking(NamedTuple):
    """Where one class's rows stand when all rows are sorted by its probability. The arrays are ascending."""

    n_rows: int
    below: np.ndarray
    """For each of the class's rows, how many of all rows have a lower probability."""
    up_to: np.ndarray
    """How many have a lower or an equal one."""


def _rankings(labels: np.ndarray, probabilities: Predictions) -> Iterator[_Ranking]:
    """That of the second of two classes, or one for each of more. The rows that do not list a class tie at 0."""
    n_rows, n_classes = probabilities.shape
    is_short = isinstance(probabilities, Shortlist)
    by_class = probabilities.tocsr().tocsc() if is_short else None
    sizes = np.bincount(labels, minlength=n_classes)
    for each in [1] if n_classes == 2 else np.flatnonzero(sizes).tolist():
        if by_class is None:
            column = probabilities[:, each]
            own = column[labels == each]
        else:
            entries = slice(*by_class.indptr[each : each + 2])
            column = by_class.data[entries]
            own = column[labels[by_class.indices[entries]] == each]
        column = np.sort(column)
        own = np.sort(np.append(own, np.zeros(sizes[each] - len(own), own.dtype)))
        n_unlisted = n_rows - len(column)
        below = np.searchsorted(column, own) + n_unlisted * (own > 0)
        yield _Ranking(n_rows, below, np.searchsorted(column, own, side="right") + n_unlisted)


def _roc_auc(ranking: _Ranking) -> float:
    """The Mann-Whitney statistic."""
    size = len(ranking.below)
    return (np.mean(ranking.below + ranking.up_to) - size) / 2 / (ranking.n_rows - size)


def _average_precision(ranking: _Ranking) -> float:
    own_from_here = len(ranking.below) - np.searchsorted(ranking.below, ranking.below)
    return np.mean(own_from_here / (ranking.n_rows - ranking.below))


def _one_against_the_rest(score: Callable[[_Ranking], float]) -> Callable[[np.ndarray, Predictions], float]:
    """The mean of a score over the classes. It equals scikit-learn's, but takes one sort for each class."""

    def function(labels: np.ndarray, probabilities: Predictions) -> float:
        if not len(labels) or labels.min() == labels.max():
            return np.nan
        return float(np.mean([score(ranking) for ranking in _rankings(labels, probabilities)]))

    return function


def _mean_roc_auc(labels: np.ndarray, probabilities: Predictions) -> float:
    """NaN where shortlists cannot tell."""
    if isinstance(probabilities, Shortlist) and len(labels):
        is_listed = columns_of(probabilities.listed, labels) < probabilities.listed.shape[1]
        if np.nanmean(class_errors(labels, np.where(is_listed, labels, -1))) > MAX_UNLISTED:
            return np.nan
    return _one_against_the_rest(_roc_auc)(labels, probabilities)


def _mean_squared_error(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean((y - predicted[:, 0]) ** 2))


def _unexplained_variance(y: np.ndarray, predicted: np.ndarray) -> float:
    return _mean_squared_error(y, predicted) / y.var() if np.ptp(y) else np.nan


CLASSIFICATION = {
    "error": Metric(_error, "error"),
    "balanced_error": Metric(_balanced_error, "balanced error"),
    "roc_auc": Metric(_mean_roc_auc, "ROC AUC", greater_is_better=True),
    "average_precision": Metric(_one_against_the_rest(_average_precision), "average precision", greater_is_better=True),
    "log_loss": Metric(_log_loss, "log loss"),
}
REGRESSION = {
    "error": Metric(_unexplained_variance, "unexplained share of the variance"),
    "rmse": Metric(lambda y, predicted: _mean_squared_error(y, predicted) ** 0.5, "root mean squared error"),
    "mae": Metric(lambda y, predicted: float(np.abs(y - predicted[:, 0]).mean()), "mean absolute error"),
}
