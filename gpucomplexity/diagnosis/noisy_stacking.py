"""A stack that is fitted to labels which may be wrong, for the model of label noise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import softmax

from .groups import at_most

MAX_FITTED_CELLS = 200_000
"""The most rows times classes on which weights are fitted; there are only a dozen, and a bias for each class."""
EVENNESS, SHARPNESS, BIAS = 30.0, 0.1, 3.0
"""The precisions of the priors: on the learners' shares about equal ones, on the weights' sum, and on the biases."""


@dataclass(frozen=True)
class ClassifierStack:
    """Class probabilities as the softmax of a weighted sum of the learners' logits, plus a bias.

    Some pairs of classes overlap more than others, which one set of weights cannot express. With a `guide`, the bias
    therefore depends on the classes that this simpler stack sees in the row.
    """

    weights: np.ndarray
    bias: np.ndarray
    guide: ClassifierStack | None
    overlap: np.ndarray
    """(classes, classes), symmetric: what the guide's probability of one class adds to the other's score; or empty."""

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        """(rows, classes) probabilities from (learners, rows, classes) logits."""
        bias = self.bias if self.guide is None else self.bias + self.guide(logits) @ self.overlap
        return softmax(np.tensordot(self.weights.astype(logits.dtype), logits, 1) + bias, axis=1)

    @classmethod
    def even(cls, members: int, classes: int, guide: ClassifierStack | None = None) -> Self:
        overlap = np.zeros((0 if guide is None else classes, classes))
        return cls(np.full(members, 1.5 / members), np.zeros(classes), guide, overlap)

    def refitted(self, logits: np.ndarray, likelihood: np.ndarray, steps: int) -> tuple[ClassifierStack, float]:
        """The stack after some steps towards the posterior's mode, with no negative weight; and its log prior.

        `likelihood` is (rows, classes): the chance of each row's label if it were of each class.
        """
        (m, n, classes), flat = logits.shape, logits.reshape(len(logits), -1)
        seen = np.empty((n, 0)) if self.guide is None else self.guide(logits)
        # A pair that the guide seldom confuses is held near 0, or a few wrong labels would pass for its overlap.
        precision = 0.1 + 3 / (seen.T @ seen + 0.3) if seen.size else 0.0

        def parts(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            return parameters[:m], parameters[m : m + classes], parameters[m + classes :].reshape(-1, classes)

        def penalty(weights: np.ndarray, bias: np.ndarray, overlap: np.ndarray) -> tuple[float, np.ndarray]:
            total = weights.sum()
            uneven = weights / total - 1 / m
            value = EVENNESS * uneven @ uneven + SHARPNESS * total**2 + BIAS * bias @ bias
            pull = EVENNESS * (uneven - uneven @ weights / total) / total + SHARPNESS * total
            return (value + np.sum(precision * overlap**2)) / 2, np.r_[pull, BIAS * bias, np.ravel(precision * overlap)]

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights, bias, overlap = parts(parameters)
            scores = (weights @ flat).reshape(n, classes) + (bias + seen @ overlap if overlap.size else bias)
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            totals, evidence = odds.sum(axis=1), np.einsum("ij,ij->i", odds, likelihood)
            gap = odds * (1 / totals[:, None] - likelihood / evidence[:, None])
            pairs, (value, pull) = seen.T @ gap, penalty(weights, bias, overlap)
            pairs = (pairs + pairs.T) / 2 if overlap.size else pairs
            gradient = np.r_[flat @ gap.ravel(), gap.sum(axis=0), pairs.ravel()]
            return value - np.log(evidence / totals).sum(), gradient + pull

        start = np.r_[self.weights, self.bias, self.overlap.ravel()]
        bounds = Bounds(np.where(np.arange(len(start)) < m, 1e-4, -np.inf))
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": steps})
        weights, bias, overlap = parts(found.x)
        return ClassifierStack(weights, bias, self.guide, overlap), -penalty(weights, bias, overlap)[0]


def sample_for_fit(rows: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    return at_most(rows, max(MAX_FITTED_CELLS / classes, 20 * classes), rng)


def fit_classifier_stack(
    logits: np.ndarray, labels: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> ClassifierStack:
    """The stack that best predicts the labels of some `rows`, as they are given."""
    members, _, classes = logits.shape
    rows = sample_for_fit(rows, classes, rng)
    likelihood = np.where(labels[rows, None] == np.arange(classes), 1.0, 1e-3 / classes)
    return ClassifierStack.even(members, classes).refitted(logits[:, rows].astype(float), likelihood, 30)[0]
