"""What the checked rows say of all labels: calibrated probabilities, the noise rate and the error on true labels."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import gen_batches

from ..learners.base import logits_of
from .multinomial import Prior, fit_multinomial, folds_of
from .sample import Sample
from .true_classes import BATCH_ROWS, Clues, Guesses, guess_true_classes

PRIOR = Prior(mean=np.array([0.7, 0.8, -0.3, 0.0, 0.0]), precision=np.array([10.0, 10.0, 10.0, 1.0, 10.0]))
"""On the weights of a row's own guess, of its neighbours', and of the three `Clues.terms`. The neighbours take over
some of the predictions' part. On four sets with real noise, from a fifth to five times these precisions, and from 0.5
to 0.8 on the neighbours, moved F1 by 0.002."""
PRIOR_WITHOUT_NEIGHBOURS = Prior(mean=np.array([1.0, 0.0, 0.0, 0.0]), precision=np.array([10.0, 10.0, 1.0, 10.0]))
OWN_FLOOR = 1e-9
NEIGHBOURS_FLOOR = 0.01
"""Added to a probability before its logarithm. No class is ruled out because no neighbour has it."""


def conclude(
    clues: Clues, labels: np.ndarray, predicted: np.ndarray, checked: np.ndarray, sample: Sample, seed: Any
) -> tuple[np.ndarray, dict[str, Any]]:
    """The (rows, classes) probabilities of the true classes, and the fields of the `Diagnosis` that the sample gives.

    `labels`, `predicted` and `checked` are (rows,) class numbers. The last has -1 where a row was not checked.
    """
    every_row = np.arange(len(labels))
    rng = np.random.default_rng(seed)
    guesses = guess_true_classes(clues, checked, sample.checked, rng)
    probabilities = _stacked(clues, guesses, sample.checked, checked, rng)
    if not sample.is_enough:
        return probabilities, {}

    def share_that_is_untrue(classes: np.ndarray) -> tuple[float, tuple[float, float]]:
        found = np.where(checked >= 0, checked != classes, np.nan)
        return sample.share(1 - probabilities[every_row, classes], found)

    figures: dict[str, Any] = {}
    figures["noise_rate"], figures["noise_interval"] = share_that_is_untrue(labels)
    figures["true_error"], figures["true_error_interval"] = share_that_is_untrue(predicted)
    return probabilities, figures


def _stacked(
    clues: Clues, guesses: Guesses, rows: np.ndarray, checked: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(rows, classes): the guesses, stacked and so calibrated on the sampled `rows`, whose own are out of fold.

    Rows that the user chose may be those known to be wrong, so they stay out.
    """
    prior = PRIOR_WITHOUT_NEIGHBOURS if guesses.of_neighbours is None else PRIOR

    def terms(chosen: np.ndarray | slice) -> np.ndarray:
        found = [logits_of(guesses.own[chosen], OWN_FLOOR)]
        if guesses.of_neighbours is not None:
            found.append(logits_of(guesses.of_neighbours[chosen], NEIGHBOURS_FLOOR))
        return np.concatenate([found, clues.terms(chosen)], dtype=float)

    def weights_from(train: np.ndarray) -> np.ndarray:
        return fit_multinomial(terms(train), checked[train], prior)[0]

    probabilities = np.empty(guesses.own.shape)
    weights = weights_from(rows)
    for batch in gen_batches(len(checked), BATCH_ROWS):
        probabilities[batch] = softmax(np.tensordot(weights, terms(batch), 1), axis=1)
    for is_test in folds_of(len(rows), rng):
        scores = np.tensordot(weights_from(rows[~is_test]), terms(rows[is_test]), 1)
        probabilities[rows[is_test]] = softmax(scores, axis=1)
    return probabilities
