"""A model of wrong labels: the stack gives the true class, and a matrix of noise turns that into the label."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from .groups import class_sums
from .noisy_stacking import ClassifierStack, fit_classifier_stack, sample_for_fit

PRIOR_ROWS, MAX_PRIOR_ROWS = 3, 30
"""Where each mistake has its own rate, a class is pulled towards the common one by so many rows for each label."""
RATE_PRIOR = 2, 20
"""Where the rows say little of the share of wrong labels, it is as if 2 of 20 further ones were wrong."""


@dataclass(frozen=True)
class _Hypothesis:
    """A stack for the true class, and the expected (true class, label) counts from which its noise is estimated."""

    stack: ClassifierStack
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
        counts = class_sums(posterior, labels, posterior.shape[1]).T
        after = _Hypothesis(self.stack, counts, self.prior_rows)
        return after, after.likelihood(labels, posterior)


@dataclass(frozen=True)
class NoiseModel:
    """The stack gives the true class, and a matrix of noise turns that into the label (Dawid and Skene).

    Two hypotheses are fitted and averaged by their evidence: every mistake is equally likely, or each has its own rate.
    """

    hypotheses: tuple[_Hypothesis, ...]
    shares: np.ndarray

    @classmethod
    def fit(cls, logits: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[Self, np.ndarray]:
        """The model, and the (rows, classes) posterior of each row's true class."""
        learners, n, classes = logits.shape
        rows = sample_for_fit(np.arange(n), classes, rng)
        has_row_for_each_pair = classes**2 <= len(rows)
        start = ClassifierStack.even(
            learners, classes, fit_classifier_stack(logits, labels, rows, rng) if has_row_for_each_pair else None
        )
        pulls = 1e12, min(PRIOR_ROWS * classes, MAX_PRIOR_ROWS)
        fits = [_fit_hypothesis(start, logits, labels, rows, prior_rows) for prior_rows in pulls]
        shares = softmax([evidence for _, _, evidence in fits])
        posterior = sum(share * each for share, (_, each, _) in zip(shares, fits))
        return cls(tuple(hypothesis for hypothesis, _, _ in fits), shares), np.asarray(posterior)

    def posterior(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The same for new rows. A label of -1 tells nothing."""
        parts = (
            share * _normalised(each.stack(logits) * np.where(labels[:, None] < 0, 1, each.likelihood(labels)))
            for share, each in zip(self.shares, self.hypotheses)
        )
        return np.asarray(sum(parts))


def _fit_hypothesis(
    stack: ClassifierStack, logits: np.ndarray, labels: np.ndarray, rows: np.ndarray, prior_rows: float
) -> tuple[_Hypothesis, np.ndarray, float]:
    """Alternate between the stack, on some `rows`, and the noise. Returns the posterior too, and the log evidence."""
    _, n, classes = logits.shape
    sample = logits[:, rows].astype(float)
    likelihood = np.where(labels[:, None] == np.arange(classes), 0.95, 0.05 / classes)
    for _ in range(8):
        stack, log_prior = stack.refitted(sample, likelihood[rows], 10)
        hypothesis, true = _Hypothesis(stack, np.empty(0), prior_rows), stack(logits)
        for _ in range(6 if len(rows) == n else 2):
            hypothesis, likelihood = hypothesis.counted(true, labels, likelihood)
    joint = true * likelihood
    return hypothesis, _normalised(joint), float(np.log(joint.sum(axis=1)).sum() + log_prior)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)
