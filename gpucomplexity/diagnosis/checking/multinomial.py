"""A multinomial regression on a few checked rows, with a Gaussian prior."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax

N_FOLDS = 5


class Prior(NamedTuple):
    """On the weight of each term."""

    mean: np.ndarray
    precision: np.ndarray
    ceiling: np.ndarray | float = np.inf


def fit_multinomial(
    terms: np.ndarray, classes: np.ndarray, prior: Prior, coordinates: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The most probable weights of (terms, rows, classes) scores, and coefficients of (rows, width) coordinates.

    A term has one weight for all classes. A coordinate has a coefficient for each, with a standard normal prior.
    """
    n_terms, n_rows, n_classes = terms.shape
    inputs = np.empty((n_rows, 0)) if coordinates is None else coordinates
    targets = classes[:, None] == np.arange(n_classes)

    def parts(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return parameters[:n_terms], parameters[n_terms:].reshape(-1, n_classes)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, coefficients = parts(parameters)
        log_p = log_softmax(np.tensordot(weights, terms, 1) + inputs @ coefficients, axis=1)
        residuals = np.exp(log_p) - targets
        pull = prior.precision * (weights - prior.mean)
        loss = (pull @ (weights - prior.mean) + np.sum(coefficients**2)) / 2 - log_p[targets].sum()
        by_weight = np.tensordot(terms, residuals, 2) + pull
        return loss, np.append(by_weight, inputs.T @ residuals + coefficients)

    start = np.append(prior.mean, np.zeros(inputs.shape[1] * n_classes))
    ceiling = np.full(len(start), np.inf)
    ceiling[:n_terms] = prior.ceiling
    return parts(minimize(loss_and_gradient, start, jac=True, bounds=Bounds(ub=ceiling), options={"maxiter": 60}).x)


def folds_of(n_rows: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The masks of the test rows of some random folds, none of which is empty."""
    fold = rng.permutation(n_rows) % N_FOLDS
    return [fold == number for number in np.unique(fold)]
