"""A model of wrong labels: the stack gives the true class, and a matrix of noise turns that into the label."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from .groups import at_most, class_sums
from .noisy_stacking import NoisyStack, terms_of

MAX_FITTED_CELLS = 200_000
"""The most rows times classes on which the stack is fitted. It has two dozen weights, and a bias for each class."""
PRIOR_ROWS = 3
MAX_PRIOR_ROWS = 30
"""Where each mistake has its own rate, a class is pulled towards the common one by so many rows for each label."""
PRIOR_WRONG = 2
PRIOR_SIZE = 20
"""Where the rows say little of the share of wrong labels, it is as if 2 of 20 further ones were wrong."""
COMMON_RATE_ODDS = 3.0
"""The prior odds on one rate for all mistakes. The other hypothesis has more freedom, which flatters its fit."""
N_ROUNDS = 8


@dataclass(frozen=True)
class _Hypothesis:
    """A stack for the true class, and the expected (true class, label) counts from which its noise is estimated."""

    stack: NoisyStack
    counts: np.ndarray
    prior_rows: float

    def likelihood(self, labels: np.ndarray, own: np.ndarray | float = 0.0) -> np.ndarray:
        """(rows, classes): each label's chance under each true class, without the rows' `own` part of the counts."""
        n_classes = len(self.counts)
        is_right = np.eye(n_classes, dtype=bool)
        n_wrong = self.counts[~is_right].sum()
        rate = (n_wrong + PRIOR_WRONG) / (self.counts.sum() + PRIOR_SIZE)
        common = np.where(is_right, 1 - rate, rate / (n_classes - 1))
        # The prior's mistakes are of the kinds that were seen, or of any kind while few were.
        prior_share = PRIOR_WRONG / (n_wrong + PRIOR_WRONG)
        prior = prior_share * np.where(is_right, 0, self.counts + PRIOR_WRONG / (n_classes * (n_classes - 1)))
        counts = self.counts + prior + self.prior_rows * common
        own_counts = own * np.where(is_right, 1, 1 + prior_share)[labels]
        return np.maximum(counts.T[labels] - own_counts, 1e-9) / (counts.sum(axis=1) - own_counts)


class _Fit(NamedTuple):
    hypothesis: _Hypothesis
    posterior: np.ndarray
    """(rows, classes)."""
    log_evidence: float


@dataclass(frozen=True)
class NoiseModel:
    """The stack gives the true class, and a matrix of noise turns that into the label (Dawid and Skene).

    Two hypotheses are fitted and averaged by their evidence: every mistake is equally likely, or each has its own rate.
    """

    hypotheses: tuple[_Hypothesis, ...]
    shares: np.ndarray

    @classmethod
    def fit(cls, logits: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[Self, np.ndarray]:
        """The model of (learners, rows, classes) logits, and the (rows, classes) posterior of each row's true class."""
        terms = terms_of(logits)
        n_terms, n_rows, n_classes = terms.shape
        rows = at_most(np.arange(n_rows), max(MAX_FITTED_CELLS / n_classes, 20 * n_classes), rng)
        sample = terms[:, rows].astype(float)
        has_row_for_each_pair = n_classes**2 <= len(rows)
        guide = NoisyStack.of_given_labels(sample, labels[rows]) if has_row_for_each_pair else None
        start = NoisyStack.even(n_terms, n_classes, guide)
        common = _fit(start, terms, labels, rows, sample, prior_rows=1e12)
        separate = _fit(start, terms, labels, rows, sample, min(PRIOR_ROWS * n_classes, MAX_PRIOR_ROWS))
        shares = softmax([common.log_evidence + np.log(COMMON_RATE_ODDS), separate.log_evidence])
        posterior = shares[0] * common.posterior + shares[1] * separate.posterior
        return cls((common.hypothesis, separate.hypothesis), shares), posterior

    def posterior(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The same for new rows. A label of -1 tells nothing."""
        terms = terms_of(logits)
        total = np.zeros(terms.shape[1:])
        for share, hypothesis in zip(self.shares, self.hypotheses):
            likelihood = np.where(labels[:, None] < 0, 1, hypothesis.likelihood(labels))
            total += share * _normalised(hypothesis.stack(terms) * likelihood)
        return total


def _fit(
    stack: NoisyStack, terms: np.ndarray, labels: np.ndarray, rows: np.ndarray, sample: np.ndarray, prior_rows: float
) -> _Fit:
    """Alternate between the stack, on the `sample` of the terms in some `rows`, and the noise."""
    _, n_rows, n_classes = terms.shape
    likelihood = np.where(labels[:, None] == np.arange(n_classes), 0.95, 0.05 / n_classes)
    for _ in range(N_ROUNDS):
        stack, log_prior = stack.refitted(sample, likelihood[rows], steps=10)
        true = stack(terms)
        for _ in range(6 if len(rows) == n_rows else 2):  # steps of collapsed variational Bayes (CVB0)
            posterior = _normalised(true * likelihood)
            hypothesis = _Hypothesis(stack, class_sums(posterior, labels, n_classes).T, prior_rows)
            likelihood = hypothesis.likelihood(labels, posterior)
    joint = true * likelihood
    return _Fit(hypothesis, _normalised(joint), float(np.log(joint.sum(axis=1)).sum() + log_prior))


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)
