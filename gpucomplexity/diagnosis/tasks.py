"""What is to be predicted: classes, or a number. Several labels for each row are a list of classifications.

A learner gives *scores* of shape (rows, outputs): logits with a column for each class, or one column of the
standardised target. The stacker turns the scores of several learners into *predictions* of that shape, which
for classes are probabilities. With very many rows and classes, both are kept in short form: see `shortlists`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

from gpucomplexity_backends.properties import cached_property

from . import intervals, metrics
from .groups import Groups
from .shortlists import Predictions, Shortlist, probability_of, without_floor


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """A target, with its loss, its metrics and its baseline."""

    name: ClassVar[str]
    metrics: ClassVar[Mapping[str, metrics.Metric]]
    y: np.ndarray
    """(rows,): class numbers from 0, or the standardised target."""
    strata: np.ndarray
    """(rows,): numbers from 0 for what random folds share evenly."""
    is_shortlisted: bool = field(default=False, kw_only=True)
    """Whether only each row's likeliest classes are kept. It stays the same on any subset of the rows."""

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    def take(self, rows: np.ndarray) -> Self:
        """The task on some of its rows."""
        return replace(self, y=self.y[rows], strata=self.strata[rows])

    def score(self, metric: str, predictions: Predictions) -> float:
        return self.metrics[metric].function(self.y, predictions)

    @abstractmethod
    def targets(self, rows: np.ndarray) -> np.ndarray:
        """(len(rows), outputs) float32: the predictions that would be perfect."""

    @abstractmethod
    def baseline(self) -> Predictions:
        """(rows, outputs): the predictions of a model that sees no feature."""

    @abstractmethod
    def predictions_of(self, scores: np.ndarray, listed: np.ndarray | None = None) -> Predictions:
        """One learner's scores as predictions. If they are in short form, `listed` has their classes."""

    @abstractmethod
    def losses(self, predictions: Predictions) -> np.ndarray:
        """(rows,): each row's part in the error, which is their mean."""

    @abstractmethod
    def squared_errors(self, predictions: Predictions) -> np.ndarray:
        """(rows,): the squared distances from the `targets`."""

    @abstractmethod
    def smooth_losses(self, predictions: Predictions) -> np.ndarray:
        """(rows,): a squared loss, which is less noisy than a count of mistakes."""

    @abstractmethod
    def error_interval(self, predictions: Predictions, groups: Groups) -> tuple[float, float]:
        """A 95 % interval for the error of out-of-fold predictions."""

    @abstractmethod
    def is_learned(self, predictions: Predictions, groups: Groups) -> bool:
        """Whether out-of-fold predictions do better than chance allows."""


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """The error is the share of rows whose most probable class is not their label."""

    name = "classification"
    metrics = metrics.CLASSIFICATION
    classes: tuple[Any, ...]
    rare_class: int = 1
    """Of two classes, the one whose average precision counts. It stays the same on any subset of the rows."""

    def with_rare_class_of(self, rows: np.ndarray) -> Self:
        """The task whose `rare_class` is the rarer one among some rows."""
        sizes = np.bincount(self.y[rows], minlength=2)
        return replace(self, rare_class=int(sizes[1] <= sizes[0]))

    def score(self, metric: str, predictions: Predictions) -> float:
        if metric == "average_precision" and self.n_outputs == 2 and self.rare_class == 0:
            return self.metrics[metric].function(1 - self.y, predictions[:, ::-1])
        return super().score(metric, predictions)

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    @cached_property
    def shares(self) -> np.ndarray:
        """(classes,): the share of the rows that each class has."""
        return np.bincount(self.y, minlength=self.n_outputs) / len(self.y)

    @property
    def smoothed_shares(self) -> np.ndarray:
        """(classes,): the `shares` as if each class had half a row more."""
        return self.shares + 0.5 / len(self.y)

    def targets(self, rows: np.ndarray) -> np.ndarray:
        return (self.y[rows, None] == np.arange(self.n_outputs)).astype(np.float32)

    def baseline(self) -> Predictions:
        if self.is_shortlisted:
            return Shortlist.of_shares(self.shares, len(self.y))
        return np.broadcast_to(self.shares, (len(self.y), self.n_outputs))

    def predictions_of(self, scores: np.ndarray, listed: np.ndarray | None = None) -> Predictions:
        if listed is None:
            return softmax(scores, axis=1)
        return Shortlist(listed, without_floor(scores), self.smoothed_shares)

    def losses(self, predictions: Predictions) -> np.ndarray:
        return (predictions.argmax(axis=1) != self.y).astype(float)

    def squared_errors(self, predictions: Predictions) -> np.ndarray:
        if isinstance(predictions, Shortlist):
            return np.maximum(1 - 2 * probability_of(predictions, self.y) + predictions.sums_of_squares(), 0)
        misses = predictions - (self.y[:, None] == np.arange(self.n_outputs))
        return np.einsum("ij,ij->i", misses, misses, dtype=float)

    def smooth_losses(self, predictions: Predictions) -> np.ndarray:
        """Half the Brier score, which runs from 0 to 1."""
        return self.squared_errors(predictions) / 2

    def error_interval(self, predictions: Predictions, groups: Groups) -> tuple[float, float]:
        return intervals.share_interval(self.losses(predictions) > 0, groups)

    def is_learned(self, predictions: Predictions, groups: Groups) -> bool:
        """Either the probabilities go with the labels, or they make fewer mistakes than naming the largest class."""
        # On a logarithmic scale, a rare class's rows count as much as the others. Unlisted classes stay at 0.
        if isinstance(predictions, Shortlist):
            logits = (predictions.tocsr() / np.float32(1e-4)).log1p()
        else:
            logits = np.log1p(predictions / 1e-4)
        usual = logits.sum(axis=0, dtype=float) / len(self.y)
        own = logits[np.arange(len(self.y)), self.y]
        agreement = own - usual[self.y] - (logits @ self.shares - usual @ self.shares)
        if intervals.is_positive(agreement - 1e-5, groups, level=0.995):
            return True
        return intervals.is_positive(self.losses(self.baseline()) - self.losses(predictions), groups)


@dataclass(frozen=True, eq=False)
class Regression(Task):
    """The error is the share of the variance that is unexplained, 1 - R^2. Far outliers of the target are clipped."""

    name = "regression"
    metrics = metrics.REGRESSION
    given: np.ndarray
    """(rows,): the target as it was given."""
    mean: float
    deviation: float
    limits: tuple[float, float]
    """Where the target is clipped. They are infinite on a side without far outliers."""

    @classmethod
    def of(cls, given: np.ndarray, clipped: np.ndarray, strata: np.ndarray) -> Self:
        low = clipped.min()
        span = np.ptp(clipped)
        shares = (clipped - low) / span  # so that no square overflows
        limits = low if low > given.min() else -np.inf, clipped.max() if clipped.max() < given.max() else np.inf
        y = (shares - shares.mean()) / shares.std()
        return cls(y, strata, given, low + span * shares.mean(), span * shares.std(), limits)

    @property
    def n_outputs(self) -> int:
        return 1

    def take(self, rows: np.ndarray) -> Self:
        return replace(super().take(rows), given=self.given[rows])

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Numbers in the target's units, clipped and scaled as `y` is."""
        return (np.clip(values, *self.limits) - self.mean) / self.deviation

    def in_units(self, values: np.ndarray) -> np.ndarray:
        """Standardised numbers in the target's units."""
        return self.mean + self.deviation * values.astype(float)

    def score(self, metric: str, predictions: Predictions) -> float:
        return super().score(metric, predictions) * (1 if metric == "error" else self.deviation)

    def targets(self, rows: np.ndarray) -> np.ndarray:
        return self.y[rows, None].astype(np.float32)

    def baseline(self) -> Predictions:
        return np.full((len(self.y), 1), self.y.mean())

    def predictions_of(self, scores: np.ndarray, listed: np.ndarray | None = None) -> Predictions:
        return scores

    def squared_errors(self, predictions: Predictions) -> np.ndarray:
        return (self.y - predictions[:, 0]) ** 2

    def losses(self, predictions: Predictions) -> np.ndarray:
        return self.squared_errors(predictions) / (self.y.var() or 1.0)

    def smooth_losses(self, predictions: Predictions) -> np.ndarray:
        return self.losses(predictions)

    def error_interval(self, predictions: Predictions, groups: Groups) -> tuple[float, float]:
        """By the delta method for a ratio of two means. It misses what estimating the mean costs, hence a floor."""
        losses = self.losses(predictions)
        error = float(losses.mean())
        margin = intervals.margin(losses - error * self.losses(self.baseline()), groups)
        margin = max(margin, 2 * error / groups.count)
        return max(0.0, error - margin), error + margin

    def is_learned(self, predictions: Predictions, groups: Groups) -> bool:
        return self.error_interval(predictions, groups)[1] < 1
