"""A model of wrong labels: the stack gives the true class, and a matrix of noise turns that into the label.

Between the public methods, arrays have the shape (classes, rows), which is how `noisy_stacking` lays them out.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from .groups import at_most
from .noisy_stacking import NoisyStack, terms_of

MAX_FITTED_CELLS = 200_000
"""The most rows times classes on which the stack is fitted. It has two dozen weights, and a bias for each class."""
PRIOR_ROWS = 3
MAX_PRIOR_ROWS = 30
"""Where each mistake has its own rate, a class is pulled towards the common one by so many rows for each label. In 24
tables, 1 ranked uniform flips worse, and 10 ranked one-way flips worse."""
PRIOR_WRONG = 2
PRIOR_SIZE = 20
"""Where the rows say little of the share of wrong labels, it is as if 2 of 20 further ones were wrong."""
MIN_EVIDENCE_RATIO = 3.0
"""Separate rates get half the weight if they predict held-out labels so many times better than a common rate."""
N_FOLDS = 5
MIN_SHARE = 0.01
"""Separate rates with a smaller share are not worth refining."""
N_ROUNDS = 8
N_REFINING_ROUNDS = 3


@dataclass(frozen=True)
class _Hypothesis:
    """A stack for the true class, and the expected (true class, label) counts from which its noise is estimated."""

    stack: NoisyStack
    counts: np.ndarray
    prior_rows: float

    def likelihood(self, labels: np.ndarray, own: np.ndarray | float = 0.0) -> np.ndarray:
        """(classes, rows): each label's chance under each true class, without the rows' `own` part of the counts."""
        n_classes = len(self.counts)
        is_right = np.eye(n_classes, dtype=bool)
        n_wrong = self.counts[~is_right].sum()
        rate = (n_wrong + PRIOR_WRONG) / (self.counts.sum() + PRIOR_SIZE)
        common = np.where(is_right, 1 - rate, rate / (n_classes - 1))
        if np.isinf(self.prior_rows):
            return _columns(common, labels)
        # The prior's mistakes are of the kinds that were seen, or of any kind while few were.
        prior_share = PRIOR_WRONG / (n_wrong + PRIOR_WRONG)
        prior = prior_share * np.where(is_right, 0, self.counts + PRIOR_WRONG / (n_classes * (n_classes - 1)))
        counts = self.counts + prior + self.prior_rows * common
        own_counts = own * _columns(np.where(is_right, 1, 1 + prior_share), labels)
        totals = counts.sum(axis=1, keepdims=True).astype(np.float32)
        return np.maximum(_columns(counts, labels) - own_counts, 1e-9) / (totals - own_counts)


class _Fit(NamedTuple):
    hypothesis: _Hypothesis
    likelihood: np.ndarray
    posterior: np.ndarray
    """Both are (classes, rows)."""
    log_prior: float


@dataclass(frozen=True)
class NoiseModel:
    """The stack gives the true class, and a matrix of noise turns that into the label (Dawid and Skene).

    Two hypotheses are fitted and averaged by their evidence: every mistake is equally likely, or each has its own rate.
    They are compared on the learners' logits alone. With the probabilities too, a stack can mimic mistakes that go one
    way, and so hide them. The probabilities only refine the separate rates afterwards.
    """

    hypotheses: tuple[_Hypothesis, ...]
    shares: np.ndarray

    @classmethod
    def fit(cls, logits: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[Self, np.ndarray]:
        """The model of (learners, rows, classes) logits, and the (rows, classes) posterior of each row's true class."""
        n_learners, n_rows, n_classes = logits.shape
        rows = at_most(np.arange(n_rows), max(MAX_FITTED_CELLS / n_classes, 20 * n_classes), rng)
        terms = terms_of(logits)
        table = _Table(terms, labels, rows, terms if len(rows) == n_rows else terms_of(logits[:, rows]))
        has_row_for_each_pair = n_classes**2 <= len(rows)
        guide = NoisyStack.of_given_labels(table.sample[:n_learners], labels[rows]) if has_row_for_each_pair else None
        start = NoisyStack.even(n_learners, n_classes, guide)
        likelihood = _columns(np.where(np.eye(n_classes), 0.95, 0.05 / n_classes), labels)
        prior_rows = min(PRIOR_ROWS * n_classes, MAX_PRIOR_ROWS)
        common = table.fit(start, likelihood, np.inf, N_ROUNDS)
        separate = table.fit(start, likelihood, prior_rows, N_ROUNDS)
        log_ratio = table.log_evidence(separate, common.likelihood) - table.log_evidence(common, common.likelihood)
        # The odds are squared, since even a small share of the wrong hypothesis reorders the rows.
        share = float(expit(2 * (log_ratio - np.log(MIN_EVIDENCE_RATIO))))
        if share >= MIN_SHARE:
            stack = separate.hypothesis.stack.with_probabilities()
            separate = table.fit(stack, separate.likelihood, prior_rows, N_REFINING_ROUNDS)
        posterior = (1 - share) * common.posterior + share * separate.posterior
        model = cls((common.hypothesis, separate.hypothesis), np.array([1 - share, share]))
        return model, np.ascontiguousarray(posterior.T, float)

    def posterior(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The same for new rows. A label of -1 tells nothing."""
        terms = terms_of(logits)
        total = np.zeros(terms.shape[1:])
        for share, hypothesis in zip(self.shares, self.hypotheses):
            likelihood = np.where(labels < 0, 1, hypothesis.likelihood(labels))
            total += share * _normalised(hypothesis.stack(terms).T * likelihood).T
        return total


class _Table(NamedTuple):
    """The terms and labels of all rows, and the `sample` of the terms in the `rows` that the stack is fitted on."""

    terms: np.ndarray
    labels: np.ndarray
    rows: np.ndarray
    sample: np.ndarray

    def fit(self, stack: NoisyStack, likelihood: np.ndarray, prior_rows: float, n_rounds: int) -> _Fit:
        """Alternate between the stack and the noise, from a start for each."""
        n_steps = 6 if len(self.rows) == len(self.labels) else 2
        for _ in range(n_rounds):
            stack, log_prior = stack.refitted(self.sample, likelihood.take(self.rows, axis=1).T, steps=10)
            true = stack(self.terms).T
            hypothesis, likelihood = _fit_noise(stack, true, self.labels, likelihood, prior_rows, n_steps)
        return _Fit(hypothesis, likelihood, _normalised(true * likelihood), log_prior)

    def log_evidence(self, fit: _Fit, start: np.ndarray) -> float:
        """How well a fit predicts the sample's labels, with each fold's noise fitted on the others from a `start`.

        Leaving out a row's own count is not enough. Two rows with the same mistake make each other look wrong, and
        with many classes such chance pairs would pass for a pattern.
        """
        stack = fit.hypothesis.stack
        true = stack(self.sample).T
        labels = self.labels[self.rows]
        start = start.take(self.rows, axis=1)
        total = fit.log_prior
        for fold in range(N_FOLDS):
            is_held = np.arange(len(labels)) % N_FOLDS == fold
            others = true.compress(~is_held, axis=1), labels[~is_held], start.compress(~is_held, axis=1)
            hypothesis = _fit_noise(stack, *others, fit.hypothesis.prior_rows, N_ROUNDS)[0]
            p_label = np.sum(true[:, is_held] * hypothesis.likelihood(labels[is_held]), axis=0)
            total += np.log(p_label).sum(dtype=float)
        return total


def _fit_noise(
    stack: NoisyStack, true: np.ndarray, labels: np.ndarray, likelihood: np.ndarray, prior_rows: float, n_steps: int
) -> tuple[_Hypothesis, np.ndarray]:
    """Steps of collapsed variational Bayes (CVB0), given the stack's `true` class: the noise, and its likelihood."""
    for _ in range(n_steps):
        posterior = _normalised(true * likelihood)
        counts = np.array([np.bincount(labels, of_class, len(true)) for of_class in posterior])
        hypothesis = _Hypothesis(stack, counts, prior_rows)
        likelihood = hypothesis.likelihood(labels, posterior)
    return hypothesis, likelihood


def _columns(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(classes, rows): for each row, its label's column of a (true class, label) matrix."""
    return matrix.astype(np.float32).take(labels, axis=1)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=0)
