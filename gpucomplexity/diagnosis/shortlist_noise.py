"""The model of wrong labels for very many classes, of which each row has a shortlist.

There are too few rows for a rate for each pair of classes. Mistakes have a rate for each *rank* instead: a wrong label
is the row's first rival of the true class, or its second, and so on, or a class that the row does not list. The first
kinds are confusions of similar classes, and the last is a slip.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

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
FIRST_RATE = 0.05
"""The share of wrong labels that the fit starts from: so many that are listed, and as many that are not."""


@dataclass(frozen=True)
class ShortlistNoise:
    """A stack for the column of the true class, and the rates of mistakes. They are fitted by EM."""

    stack: NoisyStack
    rates: np.ndarray
    """(listed + 1,): the chances that a label is right; that it is each listed rival; and that it is unlisted."""

    @classmethod
    def fit(cls, base: BaseScores, labels: np.ndarray, rng: np.random.Generator) -> Self:
        rows = at_most(np.arange(len(labels)), MAX_FITTED_ROWS, rng)
        sample = base.take(rows)
        assert sample.listed is not None
        n_listed = sample.listed.shape[1]
        terms = _terms(sample.values)
        column = columns_of(sample.listed, labels[rows])
        kind = _kinds(n_listed)[column]
        rates = np.r_[1 - 2 * FIRST_RATE, np.full(n_listed - 1, FIRST_RATE / (n_listed - 1)), FIRST_RATE]
        model = cls(NoisyStack.even(len(terms), n_listed + 1), rates)
        for _ in range(N_ROUNDS):
            stack = model.stack.refitted(terms, model._likelihood(column), N_STEPS)[0]
            joint = stack(terms) * model._likelihood(column)
            counts = np.bincount(kind.ravel(), (joint / joint.sum(axis=1, keepdims=True)).ravel(), n_listed + 1)
            model = cls(stack, (counts + PRIOR_SIZE * rates) / (counts.sum() + PRIOR_SIZE))
        return model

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
