"""The model of wrong labels for very many classes, of which each row has a shortlist.

There are too few rows for a rate for each pair of classes. Mistakes have a rate for each *rank* instead: a wrong label
is the row's first rival of the true class, or its second, and so on. Those are confusions of similar classes. All
further classes share one rate, that of slips.

In a hard table, such rates explain right labels about as well as no noise does. So they count only if they pass a
likelihood-ratio test. Otherwise mistakes are taken to be rare slips.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtri

from .base_scores import BaseScores
from .groups import at_most
from .label_noise import PRIOR_SIZE
from .noisy_stacking import NoisyStack, terms_of
from .shortlists import columns_of, row_blocks, without_floor

MAX_FITTED_ROWS = 4000
N_ROUNDS = 8
N_STEPS = 8
FLOOR = 0.0003
"""Ten times as much doubled the suspects in a clean table of 200 classes, and changed little else."""
N_CONFUSED = 3
"""So many rivals have a rate of their own. With one for each listed class, a hard table's clean labels seem noisy."""
FIRST_RATE = 0.05
"""The share of wrong labels that the fit starts from: so many confusions, and as many slips."""
LEVEL = 0.001
RARE_RATES = (0.003, 0.01, 0.03)
"""The first stands for no noise. Each further one is tried as long as the fit improves."""


@dataclass(frozen=True)
class ShortlistNoise:
    """A stack for the column of the true class, and the rates of mistakes. They are fitted by EM."""

    stack: NoisyStack
    rates: np.ndarray
    """(listed + 1,): the chances that a label is right; that it is each listed rival; and that it is unlisted."""

    @classmethod
    def fit(cls, base: BaseScores, labels: np.ndarray, rng: np.random.Generator) -> ShortlistNoise:
        rows = at_most(np.arange(len(labels)), MAX_FITTED_ROWS, rng)
        sample = base.take(rows)
        assert sample.listed is not None
        n_listed = sample.listed.shape[1]
        terms = _terms(sample.values)
        column = columns_of(sample.listed, labels[rows])
        n_rivals = max(labels.max(), sample.listed.max(), n_listed)
        slips = np.r_[np.ones(n_listed - 1), n_rivals - n_listed + 1] / n_rivals
        by_rank, score_by_rank = cls._fit_by_rank(terms, column, slips)

        def of_slips(start: ShortlistNoise, rate: float) -> tuple[ShortlistNoise, float]:
            return cls(start.stack, np.r_[1 - rate, rate * slips])._refitted(terms, column, 2 * N_STEPS)

        best, best_score = of_slips(by_rank, RARE_RATES[0])
        if 2 * (score_by_rank - best_score) > chdtri(N_CONFUSED + 1, LEVEL):
            return by_rank
        for rate in RARE_RATES[1:]:
            model, score = of_slips(best, rate)
            if score < best_score:
                break
            best, best_score = model, score
        return best

    @classmethod
    def _fit_by_rank(cls, terms: np.ndarray, column: np.ndarray, slips: np.ndarray) -> tuple[Self, float]:
        """The model, and its log posterior. `slips` has the share of them that each kind of mistake gets."""
        n_listed = len(slips)
        kind = _kinds(n_listed)[column]
        rates = np.r_[1 - 2 * FIRST_RATE, FIRST_RATE * (slips + (np.arange(n_listed) < N_CONFUSED) / N_CONFUSED)]
        model = cls(NoisyStack.even(len(terms), n_listed + 1), rates)
        for _ in range(N_ROUNDS):
            model, score = model._refitted(terms, column, N_STEPS)
            joint = model.stack(terms) * model._likelihood(column)
            counts = np.bincount(kind.ravel(), (joint / joint.sum(axis=1, keepdims=True)).ravel(), n_listed + 1)
            counts[1 + N_CONFUSED :] = counts[1 + N_CONFUSED :].sum() * slips[N_CONFUSED:] / slips[N_CONFUSED:].sum()
            model = cls(model.stack, (counts + PRIOR_SIZE * rates) / (counts.sum() + PRIOR_SIZE))
        return model, score

    def _refitted(self, terms: np.ndarray, column: np.ndarray, n_steps: int) -> tuple[Self, float]:
        """The model with a better stack for the same rates; and its log posterior."""
        likelihood = self._likelihood(column)
        stack, log_prior = self.stack.refitted(terms, likelihood, n_steps)
        return replace(self, stack=stack), log_prior + np.log(np.sum(stack(terms) * likelihood, axis=1)).sum()

    def _likelihood(self, column: np.ndarray) -> np.ndarray:
        """(rows, listed + 1): the chance of a label in each row's `column`, if the true class is in each column."""
        return self.rates[_kinds(len(self.rates) - 1)][column]

    def posterior(self, base: BaseScores, labels: np.ndarray) -> np.ndarray:
        """(rows, listed + 1): where each row's true class is. A label of -1 tells nothing."""
        assert base.listed is not None
        posterior = np.empty(base.values.shape[1:], np.float32)
        for block in row_blocks(len(labels), base.values[:, 0].size):
            likelihood = self._likelihood(columns_of(base.listed[block], labels[block]))
            joint = self.stack(_terms(base.values[:, block])) * np.where(labels[block, None] < 0, 1, likelihood)
            posterior[block] = joint / joint.sum(axis=1, keepdims=True)
        return posterior


def _terms(scores: np.ndarray) -> np.ndarray:
    """In these, the last column is the total of the unlisted classes, which is large where a learner is unsure."""
    return terms_of(np.log(without_floor(scores) + FLOOR))


def _kinds(n_listed: int) -> np.ndarray:
    """(label's column, true column): the place in `rates`. An unlisted label of an unlisted class counts as right."""
    label, true = np.indices((n_listed + 1, n_listed + 1))
    rival = np.minimum(label + (label < true), n_listed - 1)
    return np.where(label == true, 0, np.where(label == n_listed, n_listed, rival))
