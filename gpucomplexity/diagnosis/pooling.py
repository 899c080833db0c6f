"""One opinion from the panel's many: a logarithmic pool, alone or behind a model of wrong labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import softmax

from .folds import Split, at_most
from .models import class_sums

FITTED_CELLS = 200_000
"""The most rows times classes on which weights are fitted; there are only a dozen, and a bias for each class."""
EVENNESS, SHARPNESS, BIAS = 30.0, 0.1, 3.0
"""The precisions of the priors: on the members' shares about equal ones, on the weights' sum, and on the biases."""
PRIOR_ROWS, MOST_PRIOR_ROWS = 3, 30
"""Where each mistake has its own rate, a class is pulled towards the common one by so many rows for each label."""
RATE_PRIOR = 2, 20
"""Where the rows say little of the share of wrong labels, it is as if 2 of 20 further ones were wrong."""
LEAST_SUSPICION, NEAR_CERTAINTY = 0.2, 0.9


@dataclass(frozen=True)
class Pool:
    """Class probabilities as the softmax of a weighted sum of the members' logits, plus a bias.

    Some pairs of classes overlap more than others, which one set of weights cannot express. With a `guide`, the bias
    therefore depends on the classes that this simpler pool sees in the row.
    """

    weights: np.ndarray
    bias: np.ndarray
    guide: Pool | None
    overlap: np.ndarray
    """(classes, classes), symmetric: what the guide's probability of one class adds to the other's score; or empty."""

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        """(rows, classes) probabilities from (members, rows, classes) logits."""
        bias = self.bias if self.guide is None else self.bias + self.guide(logits) @ self.overlap
        return softmax(np.tensordot(self.weights.astype(logits.dtype), logits, 1) + bias, axis=1)

    @classmethod
    def even(cls, members: int, classes: int, guide: Pool | None = None) -> Self:
        overlap = np.zeros((0 if guide is None else classes, classes))
        return cls(np.full(members, 1.5 / members), np.zeros(classes), guide, overlap)

    def refitted(self, logits: np.ndarray, likelihood: np.ndarray, steps: int) -> tuple[Pool, float]:
        """The pool after some steps towards the posterior's mode, with no negative weight; and its log prior.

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
        return Pool(weights, bias, self.guide, overlap), -penalty(weights, bias, overlap)[0]


def _fitted_rows(rows: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    return at_most(rows, max(FITTED_CELLS / classes, 20 * classes), rng)


def fit_pool(logits: np.ndarray, labels: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Pool:
    """The pool that best predicts the labels of some `rows`, as they are given."""
    members, _, classes = logits.shape
    rows = _fitted_rows(rows, classes, rng)
    likelihood = np.where(labels[rows, None] == np.arange(classes), 1.0, 1e-3 / classes)
    return Pool.even(members, classes).refitted(logits[:, rows].astype(float), likelihood, 30)[0]


def cross_pooled(logits: np.ndarray, labels: np.ndarray, splits: list[Split], rng: np.random.Generator) -> np.ndarray:
    """(rows, classes) probabilities, each from a pool that was fitted without its row."""
    pooled = np.empty(logits.shape[1:], np.float32)
    for train, test in splits:
        pooled[test] = fit_pool(logits, labels, train, rng)(logits[:, test])
    return pooled


@dataclass(frozen=True)
class _Hypothesis:
    """A pool for the true class, and the expected (true class, label) counts from which its noise is estimated."""

    pool: Pool
    counts: np.ndarray
    prior_rows: float

    def likelihood(self, labels: np.ndarray, own: np.ndarray | float = 0.0) -> np.ndarray:
        """(rows, classes): each label's chance under each true class, without the rows' `own` part of the counts."""
        classes, (more_wrong, more_rows) = len(self.counts), RATE_PRIOR
        is_right = np.eye(classes, dtype=bool)
        wrong = self.counts[~is_right].sum()
        rate = (wrong + more_wrong) / (self.counts.sum() + more_rows)
        # The prior's mistakes are of the kinds that were seen, or of any kind while few were.
        unseen = more_wrong / (wrong + more_wrong)
        prior = unseen * np.where(is_right, 0, self.counts + more_wrong / (classes * (classes - 1)))
        counts = self.counts + prior + self.prior_rows * np.where(is_right, 1 - rate, rate / (classes - 1))
        parts = np.where(is_right, 1, 1 + unseen).take(labels, axis=0)  # large, so the rest is done in place
        parts *= own
        found = counts.T.copy().take(labels, axis=0)
        found -= parts
        return np.divide(
            np.maximum(found, 1e-9, out=found), np.subtract(counts.sum(axis=1), parts, out=parts), out=found
        )

    def counted(self, true: np.ndarray, labels: np.ndarray, likelihood: np.ndarray) -> tuple[_Hypothesis, np.ndarray]:
        """A step of collapsed variational Bayes (CVB0): the new counts, and the new likelihood."""
        posterior = _normalised(true * likelihood)
        counts = class_sums(posterior, labels).T
        after = _Hypothesis(self.pool, counts, self.prior_rows)
        return after, after.likelihood(labels, posterior)


@dataclass(frozen=True)
class NoiseModel:
    """The pool gives the true class, and a matrix of noise turns that into the label (Dawid and Skene).

    Two hypotheses are fitted and averaged by their evidence: every mistake is equally likely, or each has its own rate.
    """

    hypotheses: tuple[_Hypothesis, ...]
    shares: np.ndarray

    @classmethod
    def fit(cls, logits: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[Self, np.ndarray]:
        """The model, and the (rows, classes) posterior of each row's true class."""
        members, n, classes = logits.shape
        rows = _fitted_rows(np.arange(n), classes, rng)
        has_row_for_each_pair = classes**2 <= len(rows)
        start = Pool.even(members, classes, fit_pool(logits, labels, rows, rng) if has_row_for_each_pair else None)
        pulls = 1e12, min(PRIOR_ROWS * classes, MOST_PRIOR_ROWS)
        fits = [_fit_hypothesis(start, logits, labels, rows, prior_rows) for prior_rows in pulls]
        shares = softmax([evidence for _, _, evidence in fits])
        posterior = sum(share * each for share, (_, each, _) in zip(shares, fits))
        return cls(tuple(hypothesis for hypothesis, _, _ in fits), shares), np.asarray(posterior)

    def posterior(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The same for new rows. A label of -1 tells nothing."""
        parts = (
            share * _normalised(each.pool(logits) * np.where(labels[:, None] < 0, 1, each.likelihood(labels)))
            for share, each in zip(self.shares, self.hypotheses)
        )
        return np.asarray(sum(parts))


def _fit_hypothesis(
    pool: Pool, logits: np.ndarray, labels: np.ndarray, rows: np.ndarray, prior_rows: float
) -> tuple[_Hypothesis, np.ndarray, float]:
    """Alternate between the pool, on some `rows`, and the noise. Returns the posterior too, and the log evidence."""
    _, n, classes = logits.shape
    sample = logits[:, rows].astype(float)
    likelihood = np.where(labels[:, None] == np.arange(classes), 0.95, 0.05 / classes)
    for _ in range(8):
        pool, log_prior = pool.refitted(sample, likelihood[rows], 10)
        hypothesis, true = _Hypothesis(pool, np.empty(0), prior_rows), pool(logits)
        for _ in range(6 if len(rows) == n else 2):
            hypothesis, likelihood = hypothesis.counted(true, labels, likelihood)
    joint = true * likelihood
    return hypothesis, _normalised(joint), float(np.log(joint.sum(axis=1)).sum() + log_prior)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)


def suspicion_thresholds(p_wrong: np.ndarray, is_recognised: np.ndarray) -> np.ndarray:
    """(classes,): the cut that gives the greatest expected F1, which is half of that F1 (Lipton et al.).

    In a class that is never recognised all labels look doubtful, so there it takes near certainty.
    """
    falling = np.sort(p_wrong)[::-1]
    best_f1 = np.max(2 * falling.cumsum() / (np.arange(1, len(falling) + 1) + falling.sum()))
    return np.where(is_recognised, max(LEAST_SUSPICION, best_f1 / 2), NEAR_CERTAINTY)
