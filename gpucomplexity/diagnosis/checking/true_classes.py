"""Each row's true class, as the checked rows teach it.

It is a multinomial kernel regression. The label and the out-of-fold predictions set its starting point. The kernel
compares rows by those and by their features, since people and rules make the same mistakes on similar rows.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches

from ..groups import at_most
from ..learners.base import logits_of

FEATURE_VARIANCE = 6.0
"""The prior variance of what the features add to a logit. On four sets with real noise, 3 to 10 did about as well."""
PREDICTION_VARIANCE = 3.0
"""The same for what the predictions add, beyond their own logits."""
GAMMA = 0.5
"""Of the Gaussian kernel. The features' total variance is 1."""
PRIOR_MEAN = np.array([0.5, 1.0, 0.5])
PRIOR_PRECISION = np.array([2.0, 0.2, 2.0])
"""The prior on the weights of the stack's logits, of the label, and of the noise model's logits."""
MAX_LANDMARKS = 500
MAX_FITTED_ROWS = 3000
N_FOLDS = 5
BATCH_ROWS = 4096


class Clues(NamedTuple):
    """What is known of every row. All but `inputs` have shape (rows, classes)."""

    inputs: Any
    """(rows, width), dense or CSR."""
    given: np.ndarray
    """The label as an indicator, or the shares of the votes of its duplicates."""
    predictions: np.ndarray
    posterior: np.ndarray
    """That of the noise model."""

    def terms(self, rows: Any) -> np.ndarray:
        """(3, len(rows), classes): the scores that get one weight each."""
        return np.stack([logits_of(self.predictions[rows]), self.given[rows], logits_of(self.posterior[rows])])

    def kernel(self, rows: Any, others: np.ndarray) -> np.ndarray:
        """The prior covariance of two rows' logits. Near rows are the more alike if their classes are too."""
        same_class = (self.given[rows] + self.predictions[rows]) @ (self.given[others] + self.predictions[others]).T
        same_prediction = np.sqrt(self.predictions[rows]) @ np.sqrt(self.predictions[others]).T
        near = rbf_kernel(self.inputs[rows], self.inputs[others], GAMMA)
        return same_class + PREDICTION_VARIANCE * same_prediction + near * (FEATURE_VARIANCE + same_class)


def true_class_probabilities(clues: Clues, checked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(rows, classes), from the (rows,) `checked` classes with -1 for none. A checked row's are out of fold."""
    rows = at_most(np.flatnonzero(checked >= 0), MAX_FITTED_ROWS, rng)
    landmarks = at_most(rows, MAX_LANDMARKS, rng)
    # Nystrom's map turns the kernel into coordinates, on which the prior is a plain ridge penalty.
    values, vectors = np.linalg.eigh(clues.kernel(landmarks, landmarks).astype(float))
    is_kept = values > 1e-3 * values.mean()
    to_coordinates = vectors[:, is_kept] / np.sqrt(values[is_kept])
    coordinates = clues.kernel(rows, landmarks) @ to_coordinates
    terms = clues.terms(rows).astype(float)

    probabilities = np.empty(clues.given.shape)
    weights, coefficients = _fit(terms, coordinates, checked[rows])
    by_landmark = to_coordinates @ coefficients
    for batch in gen_batches(len(checked), BATCH_ROWS):
        scores = np.tensordot(weights, clues.terms(batch), 1) + clues.kernel(batch, landmarks) @ by_landmark
        probabilities[batch] = softmax(scores, axis=1)

    fold = rng.permutation(len(rows)) % N_FOLDS
    for number in np.unique(fold):
        test = fold == number
        weights, coefficients = _fit(terms[:, ~test], coordinates[~test], checked[rows[~test]])
        scores = np.tensordot(weights, terms[:, test], 1) + coordinates[test] @ coefficients
        probabilities[rows[test]] = softmax(scores, axis=1)
    return probabilities


def _fit(terms: np.ndarray, coordinates: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The most probable (3,) weights of the terms, and (coordinates, classes) coefficients."""
    n_terms, _, n_classes = terms.shape
    targets = classes[:, None] == np.arange(n_classes)

    def parts(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return parameters[:n_terms], parameters[n_terms:].reshape(-1, n_classes)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, coefficients = parts(parameters)
        log_p = log_softmax(np.tensordot(weights, terms, 1) + coordinates @ coefficients, axis=1)
        residuals = np.exp(log_p) - targets
        pull = PRIOR_PRECISION * (weights - PRIOR_MEAN)
        loss = (pull @ (weights - PRIOR_MEAN) + np.sum(coefficients**2)) / 2 - log_p[targets].sum()
        by_weight = np.tensordot(terms, residuals, 2) + pull
        return loss, np.append(by_weight, coordinates.T @ residuals + coefficients)

    start = np.append(PRIOR_MEAN, np.zeros(coordinates.shape[1] * n_classes))
    return parts(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x)
