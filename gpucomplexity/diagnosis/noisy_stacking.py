"""A stack that is fitted to labels which may be wrong, for the model of label noise.

Arrays have the shape (rows, classes), but lie in memory class by class, in float32. NumPy sums over a few classes
several times as fast that way.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import Bounds, minimize

EVENNESS = 30.0
"""The precision of the prior on each term's share of the weights, about an equal share. From 10 to 100, the average
precision of flipped labels in 24 tables was flat."""
SHARPNESS = 2.0
SHARPNESS_PRECISION = 9.0
"""The median of the log-normal prior on the weights' sum, and its precision. A soft stack without noise explains the
labels about as well as a sharp one with noise, so without this prior the fit drifts between them. Medians from 1.5 to
3 ranked flipped labels equally well."""
BIAS_PRECISION = 3.0
MIN_WEIGHT = 1e-4
PROBABILITY_SCALE = 4.0
"""A probability times this changes as fast as its logit does at one half."""


def terms_of(logits: np.ndarray) -> np.ndarray:
    """(terms, rows, classes) from the learners' logits: first those, and then the probabilities.

    Wrong labels keep a learner's probabilities away from 0 and 1. The true class is then sure where the logit is still
    moderate, and differences among the far logits are noise. The probabilities let the stack discount those.
    """
    by_class = _by_class(logits)
    return np.concatenate([by_class, PROBABILITY_SCALE * np.exp(by_class)]).swapaxes(1, 2)


@dataclass(frozen=True)
class NoisyStack:
    """Class probabilities as the softmax of a weighted sum of terms, plus a bias.

    Some pairs of classes overlap more than others, which one set of weights cannot express. With a `guide`, the bias
    therefore depends on the classes that this simpler stack sees in the row.
    """

    weights: np.ndarray
    """All positive, for as many of the first terms."""
    bias: np.ndarray
    """(classes,)."""
    overlap: np.ndarray
    """(classes, classes), symmetric: what the guide's probability of one class adds to the other's score; or empty."""
    guide: NoisyStack | None

    def __call__(self, terms: np.ndarray) -> np.ndarray:
        """(rows, classes) probabilities from (terms, rows, classes) scores."""
        return self._probabilities(_by_class(terms[: len(self.weights)]), self._guided(terms)).T

    @classmethod
    def even(cls, n_terms: int, n_classes: int, guide: NoisyStack | None = None) -> Self:
        """A stack with equal weights, to start a fit from."""
        overlap = np.zeros((0 if guide is None else n_classes, n_classes))
        return cls(np.full(n_terms, 1.5 / n_terms), np.zeros(n_classes), overlap, guide)

    @classmethod
    def of_given_labels(cls, terms: np.ndarray, labels: np.ndarray) -> NoisyStack:
        """The stack that best predicts the labels as they are given."""
        n_terms, _, n_classes = terms.shape
        likelihood = np.where(labels[:, None] == np.arange(n_classes), 1.0, 1e-3 / n_classes)
        return cls.even(n_terms, n_classes).refitted(terms, likelihood, steps=30)[0]

    def with_probabilities(self) -> NoisyStack:
        """From a stack of logits alone, one in which each learner's weight is shared with its probabilities."""
        return replace(self, weights=np.tile(self.weights / 2, 2))

    def refitted(self, terms: np.ndarray, likelihood: np.ndarray, steps: int) -> tuple[NoisyStack, float]:
        """The stack after some steps towards the posterior's mode; and its log prior.

        `likelihood` is (rows, classes): the chance of each row's label if the row were of each class.
        """
        n_terms = len(self.weights)
        guided = self._guided(terms)
        terms = _by_class(terms[:n_terms])
        likelihood = _by_class(likelihood)
        # A pair that the guide seldom confuses is held near 0, or a few wrong labels would pass for its overlap.
        overlap_precision = 0.1 + 3 / (guided @ guided.T + 0.3) if guided.size else np.zeros(self.overlap.shape)

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            stack = self._with(parameters)
            before = stack._probabilities(terms, guided)
            joint = before * likelihood
            p_label = joint.sum(axis=0)
            # The gradient by the scores: each class's probability before the label is seen, less that after.
            by_score = before - joint / p_label
            by_overlap = guided @ by_score.T
            if guided.size:
                by_overlap = (by_overlap + by_overlap.T) / 2
            by_weight = terms.reshape(n_terms, -1) @ by_score.ravel()
            gradient = np.concatenate([by_weight, by_score.sum(axis=1), by_overlap.ravel()])
            penalty, pull = stack._penalty(overlap_precision)
            return penalty - np.log(p_label).sum(dtype=float), gradient + pull

        start = np.concatenate([self.weights, self.bias, self.overlap.ravel()])
        bounds = Bounds(np.where(np.arange(len(start)) < n_terms, MIN_WEIGHT, -np.inf))
        options = {"maxiter": steps, "ftol": 1e-6}  # smaller gains are the rounding of float32
        stack = self._with(minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=options).x)
        return stack, -stack._penalty(overlap_precision)[0]

    def _guided(self, terms: np.ndarray) -> np.ndarray:
        """The guide's (classes, rows) probabilities. Without a guide they have no class."""
        return np.empty((0, terms.shape[1]), np.float32) if self.guide is None else self.guide(terms).T

    def _probabilities(self, terms: np.ndarray, guided: np.ndarray) -> np.ndarray:
        """(classes, rows), from (terms, classes, rows) scores."""
        scores = (self.weights.astype(np.float32) @ terms.reshape(len(terms), -1)).reshape(terms.shape[1:])
        scores += self.bias.astype(np.float32)[:, None]
        if guided.size:
            scores += self.overlap.astype(np.float32) @ guided
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=0)
        return scores

    def _with(self, parameters: np.ndarray) -> NoisyStack:
        """The stack whose weights, bias and overlap lie one after another in `parameters`."""
        bias_start = len(self.weights)
        overlap_start = bias_start + len(self.bias)
        overlap = parameters[overlap_start:].reshape(self.overlap.shape)
        return NoisyStack(parameters[:bias_start], parameters[bias_start:overlap_start], overlap, self.guide)

    def _penalty(self, overlap_precision: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log prior, and its gradient."""
        total = self.weights.sum()
        uneven = self.weights / total - 1 / len(self.weights)
        excess = np.log(total / SHARPNESS)
        on_weights = EVENNESS * uneven @ uneven + SHARPNESS_PRECISION * excess**2
        by_weight = (EVENNESS * (uneven - uneven @ self.weights / total) + SHARPNESS_PRECISION * excess) / total
        by_bias = BIAS_PRECISION * self.bias
        by_overlap = (overlap_precision * self.overlap).ravel()
        penalty = (on_weights + by_bias @ self.bias + by_overlap @ self.overlap.ravel()) / 2
        return penalty, np.concatenate([by_weight, by_bias, by_overlap])


def _by_class(values: np.ndarray) -> np.ndarray:
    """(..., classes, rows) from (..., rows, classes). It is no copy if they already lie so."""
    return np.ascontiguousarray(values.swapaxes(-1, -2), np.float32)
