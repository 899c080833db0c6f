"""Each row's true class, as the checked rows teach it.

It is a multinomial kernel regression. The label and the out-of-fold predictions set its starting point. The kernel
compares rows by those and by their features, since people and rules make the same mistakes on similar rows.

A few hundred checked rows say little of where the classes end, and the unchecked rows do: near rows tend to share
their true class. Each row therefore also gets the mean of the regression's result over its neighbours.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches

from ..groups import at_most
from ..learners.base import logits_of
from .multinomial import Prior, fit_multinomial, folds_of

FEATURE_VARIANCE = 6.0
"""The prior variance of what the features add to a logit. On four sets with real noise, 3 to 10 did about as well."""
PREDICTION_VARIANCE = 3.0
"""The same for what the predictions add, beyond their own logits."""
GAMMA = 0.5
"""Of the Gaussian kernel. The features' total variance is 1."""
PRIOR = Prior(
    mean=np.array([0.5, 1.0, 0.5, 0.0]),
    precision=np.array([2.0, 0.2, 2.0, 0.001]),
    ceiling=np.array([np.inf, np.inf, np.inf, 0.0]),
)
"""On the weights of the stack's logits, of the label, of the noise model's logits, and of the label in rows that the
user chose. Those may be wrong far more often than others, as known corrections are. With a weight of their own they
teach where mistakes lie, and not how many there are."""
POSTERIOR_FLOOR = 1e-4
"""The noise model ranks the labels well even far below the learners' floor. On those sets, this added 0.002 of F1."""
NEIGHBOUR_WIDTH = 10.0
"""The neighbour of rank r weighs exp(-r / this). On those sets, 5 to 20 did about as well."""
MAX_LANDMARKS = 500
MAX_FITTED_ROWS = 3000
BATCH_ROWS = 4096


class Clues(NamedTuple):
    """What is known of every row. All but `inputs` and `neighbours` have shape (rows, classes)."""

    inputs: Any
    """(rows, width), dense or CSR."""
    given: np.ndarray
    """The label as an indicator, or the shares of the votes of its duplicates."""
    predictions: np.ndarray
    posterior: np.ndarray
    """That of the noise model."""
    neighbours: np.ndarray | None = None
    """(rows, k): the nearest other rows, with -1 for none. Only where a column is the same class in every row."""

    def terms(self, rows: Any) -> np.ndarray:
        """(3, len(rows), classes): the scores that get one weight each."""
        by_noise_model = logits_of(self.posterior[rows], POSTERIOR_FLOOR)
        return np.stack([logits_of(self.predictions[rows]), self.given[rows], by_noise_model])

    def kernel(self, rows: Any, others: np.ndarray) -> np.ndarray:
        """The prior covariance of two rows' logits. Near rows are the more alike if their classes are too."""
        same_class = (self.given[rows] + self.predictions[rows]) @ (self.given[others] + self.predictions[others]).T
        same_prediction = np.sqrt(self.predictions[rows]) @ np.sqrt(self.predictions[others]).T
        near = rbf_kernel(self.inputs[rows], self.inputs[others], GAMMA)
        return same_class + PREDICTION_VARIANCE * same_prediction + near * (FEATURE_VARIANCE + same_class)


class Guesses(NamedTuple):
    """(rows, classes) probabilities of the true classes. A checked row's are out of fold."""

    own: np.ndarray
    of_neighbours: np.ndarray | None
    """The mean over each row's neighbours, if those are known."""


class _Regression(NamedTuple):
    """The kernel regression, fitted to some checked rows."""

    clues: Clues
    landmarks: np.ndarray
    weights: np.ndarray
    by_landmark: np.ndarray
    """(landmarks, classes)."""

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """(len(rows), classes) probabilities."""
        probabilities = np.empty((len(rows), self.by_landmark.shape[1]))
        for batch in gen_batches(len(rows), BATCH_ROWS):
            scores = np.tensordot(self.weights, self.clues.terms(rows[batch]), 1)
            scores += self.clues.kernel(rows[batch], self.landmarks) @ self.by_landmark
            probabilities[batch] = softmax(scores, axis=1)
        return probabilities


def guess_true_classes(clues: Clues, checked: np.ndarray, sampled: np.ndarray, rng: np.random.Generator) -> Guesses:
    """`checked` has each row's checked class, or -1. The `sampled` rows were drawn, and the user chose the others."""
    rows = at_most(np.flatnonzero(checked >= 0), MAX_FITTED_ROWS, rng)
    landmarks = at_most(rows, MAX_LANDMARKS, rng)
    # Nystrom's map turns the kernel into coordinates, on which the prior is a plain ridge penalty.
    values, vectors = np.linalg.eigh(clues.kernel(landmarks, landmarks).astype(float))
    is_kept = values > 1e-3 * values.mean()
    to_coordinates = vectors[:, is_kept] / np.sqrt(values[is_kept])
    coordinates = clues.kernel(rows, landmarks) @ to_coordinates
    label_if_chosen = clues.given[rows] * np.isin(rows, sampled, invert=True)[:, None]
    terms = np.concatenate([clues.terms(rows), [label_if_chosen]], dtype=float)

    def guesses(is_used: np.ndarray, asked: np.ndarray) -> Guesses:
        """For the ascending rows that are `asked`, from the answers of some of the checked `rows`."""
        used = rows[is_used]
        weights, coefficients = fit_multinomial(terms[:, is_used], checked[used], PRIOR, coordinates[is_used])
        regression = _Regression(clues, landmarks, weights[:-1], to_coordinates @ coefficients)
        if clues.neighbours is None:
            return Guesses(regression(asked), None)
        neighbours = clues.neighbours[asked]
        is_needed = np.zeros(len(checked), bool)
        is_needed[asked] = True
        is_needed[neighbours[neighbours >= 0]] = True
        probabilities = np.zeros(clues.given.shape)
        probabilities[is_needed] = regression(np.flatnonzero(is_needed))
        own = probabilities[asked]
        probabilities[used] = checked[used, None] == np.arange(own.shape[1])
        return Guesses(own, _mean_over(neighbours, probabilities))

    found = guesses(np.ones(len(rows), bool), np.arange(len(checked)))
    for is_test in folds_of(len(rows), rng):
        for whole, part in zip(found, guesses(~is_test, rows[is_test])):
            if whole is not None:
                whole[rows[is_test]] = part
    return found


def _mean_over(neighbours: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(len(neighbours), classes): the weighted mean of the neighbours' probabilities; 0 for a row that has none."""
    total = np.zeros((len(neighbours), probabilities.shape[1]))
    for rank, rows in enumerate(neighbours.T):
        total += np.exp(-rank / NEIGHBOUR_WIDTH) * (rows >= 0)[:, None] * probabilities[rows]
    return total / np.maximum(total.sum(axis=1, keepdims=True), 1e-12)
