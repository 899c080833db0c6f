"""One opinion from the panel's many: a logarithmic pool, alone or behind a model of wrong labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from .folds import Split, at_most
from .models import class_sums

FITTED_CELLS = 200_000
"""The most rows times classes on which weights are fitted; there are only a dozen, and a bias for each class."""
EVENNESS, SHARPNESS, BIAS = 30.0, 0.1, 3.0
"""The precisions of the priors: on the members' shares about equal ones, on the weights' sum, and on the biases."""
PRIOR_ROWS, MOST_PRIOR_ROWS = 3, 30
"""Where each mistake has its own rate, a class is pulled towards the common one by so many rows for each label."""
HEAD_START = 3.0
"""The prior log odds of equal rates. Free rates also fit the pool's own mistakes, so they must earn their place."""
LEAST_SUSPICION = 0.2


@dataclass(frozen=True)
class Pool:
    """Class probabilities as the softmax of a weighted sum of the members' logits, plus a bias."""

    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        """(rows, classes) probabilities from (members, rows, classes) logits."""
        return softmax(np.tensordot(self.weights.astype(logits.dtype), logits, 1) + self.bias, axis=1)

    @classmethod
    def even(cls, members: int, classes: int) -> Self:
        return cls(np.full(members, 1.5 / members), np.zeros(classes))

    def refitted(self, logits: np.ndarray, likelihood: np.ndarray, steps: int) -> Pool:
        """The pool after some steps towards the posterior's mode, with no negative weight.

        `likelihood` is (rows, classes): the chance of each row's label if it were of each class.
        """
        m, flat = len(logits), logits.reshape(len(logits), -1)

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights, bias = parameters[:m], parameters[m:]
            scores = (weights @ flat).reshape(likelihood.shape) + bias
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            totals, evidence = odds.sum(axis=1), np.einsum("ij,ij->i", odds, likelihood)
            gap = odds * (1 / totals[:, None] - likelihood / evidence[:, None])
            total = weights.sum()
            uneven = weights / total - 1 / m
            penalty = (EVENNESS * uneven @ uneven + SHARPNESS * total**2 + BIAS * bias @ bias) / 2
            pull = EVENNESS * (uneven - uneven @ weights / total) / total + SHARPNESS * total
            gradient = np.r_[flat @ gap.ravel() + pull, gap.sum(axis=0) + BIAS * bias]
            return penalty - np.log(evidence / totals).sum(), gradient

        bounds = [(1e-4, None)] * m + [(None, None)] * len(self.bias)
        start = np.r_[self.weights, self.bias]
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": steps})
        return Pool(found.x[:m], found.x[m:])


def _fitted_rows(rows: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    return at_most(rows, max(FITTED_CELLS / classes, 20 * classes), rng)


def fit_pool(logits: np.ndarray, labels: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Pool:
    """The pool that best predicts the labels of some `rows`, as they are given."""
    members, _, classes = logits.shape
    rows = _fitted_rows(rows, classes, rng)
    likelihood = np.where(labels[rows, None] == np.arange(classes), 1.0, 1e-3 / classes)
    return Pool.even(members, classes).refitted(logits[:, rows].astype(float), likelihood, 30)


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
        n, classes = self.counts.sum(), len(self.counts)
        rate = (n - np.trace(self.counts) + 0.5) / (n + 10)
        common = np.where(np.eye(classes, dtype=bool), 1 - rate, rate / (classes - 1))
        counts = self.counts + self.prior_rows * common
        return np.maximum(counts.T[labels] - own, 1e-9) / (counts.sum(axis=1) - own)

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
        pulls = 1e12, min(PRIOR_ROWS * logits.shape[2], MOST_PRIOR_ROWS)
        fits = [_fit_hypothesis(logits, labels, prior_rows, rng) for prior_rows in pulls]
        shares = softmax(np.add([evidence for _, _, evidence in fits], [HEAD_START, 0]))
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
    logits: np.ndarray, labels: np.ndarray, prior_rows: float, rng: np.random.Generator
) -> tuple[_Hypothesis, np.ndarray, float]:
    """Alternate between the pool and the noise. Returns the rows' posterior too, and the labels' log-likelihood."""
    members, n, classes = logits.shape
    rows = _fitted_rows(np.arange(n), classes, rng)
    sample = logits[:, rows].astype(float)
    pool, likelihood = (
        Pool.even(members, classes),
        np.where(labels[:, None] == np.arange(classes), 0.95, 0.05 / classes),
    )
    for _ in range(8):
        pool = pool.refitted(sample, likelihood[rows], 10)
        hypothesis, true = _Hypothesis(pool, np.empty(0), prior_rows), pool(logits)
        for _ in range(6 if len(rows) == n else 2):
            hypothesis, likelihood = hypothesis.counted(true, labels, likelihood)
    joint = true * likelihood
    return hypothesis, _normalised(joint), float(np.log(joint.sum(axis=1)).sum())


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)


def suspicion_threshold(p_wrong: np.ndarray) -> float:
    """The cut that gives the greatest expected F1, which is half of that F1 (Lipton et al.)."""
    falling = np.sort(p_wrong)[::-1]
    best_f1 = np.max(2 * falling.cumsum() / (np.arange(1, len(falling) + 1) + falling.sum()))
    return max(LEAST_SUSPICION, float(best_f1) / 2)
